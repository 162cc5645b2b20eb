"""A bundle as an Amaranth component, for designs that are written in Amaranth."""

import os

from treegate.hwgen.bundle.store import open_bundle
from treegate.hwgen.gateware.stream import StreamClassifier


def component(bundle: str | os.PathLike[str]) -> StreamClassifier:
    """The bundle's classifier in the `sync` domain, with `amaranth.lib.stream` ports.

    It is built anew from the model, with the bundle's fields and latency, so edits to the bundle's
    Verilog do not carry over.
    """
    design = open_bundle(bundle).design
    return StreamClassifier(design.interface, design.engine.component())

"""A bundle as an Amaranth component, for designs that are written in Amaranth."""

import os

from treegate.hwgen.bundle.store import open_bundle
from treegate.hwgen.gateware.stream import StreamClassifier
from treegate.hwgen.meter.gateware.detector import Detector


def component(
    bundle: str | os.PathLike[str], *, detector: bool = False
) -> StreamClassifier | Detector:
    """The bundle's classifier in the `sync` domain, with `amaranth.lib.stream` ports.

    It is built anew from the model, with the bundle's fields and latency, so edits to the bundle's
    Verilog do not carry over. With `detector`, it is the bundle's whole detector, for frames.
    """
    design = open_bundle(bundle).design
    if detector:
        if design.detector is None:
            raise ValueError(f"{bundle} has no detector, since it was not built from captures")
        return Detector(design.detector, design.interface, design.engine.component())
    return StreamClassifier(design.interface, design.engine.component())

"""A bundle as an Amaranth component, for designs that are written in Amaranth."""

import os

from treegate.hwgen.bundle.store import open_bundle
from treegate.hwgen.engines.memory.engine import MemoryCore
from treegate.hwgen.gateware.core import Core
from treegate.hwgen.gateware.stream import StreamClassifier
from treegate.hwgen.logic.network import map_logic, pipeline


def component(bundle: str | os.PathLike[str]) -> StreamClassifier:
    """The bundle's classifier in the `sync` domain, with `amaranth.lib.stream` ports.

    It is built anew from the model, with the bundle's fields and latency, so edits to the bundle's
    Verilog do not carry over.
    """
    design = open_bundle(bundle).design
    if design.interface.engine == "memory":
        return StreamClassifier(design.interface, MemoryCore(design.interface, design.layout))
    network = pipeline(map_logic(design.integer_model), design.interface.latency)
    return StreamClassifier(design.interface, Core(network))

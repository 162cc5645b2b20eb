"""The ports that every core has, and the AXI4-Lite port of a reloadable one."""

from collections.abc import Sequence

from amaranth.hdl import Module, Shape
from amaranth.lib.wiring import Component, In, Out, Signature

from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.registers import BUS, GENERATION_WIDTH

BUS_MEMBERS = {name: (In if way == "input" else Out)(width) for name, (way, width) in BUS.items()}


def core_signature(
    inputs: Sequence[Input], class_width: int, reloadable: bool = False
) -> Signature:
    """The ports of every core, whatever is inside it."""
    features = {i.port: In(Shape(i.width, i.signed)) for i in inputs}
    flags = {i.missing_port: In(1) for i in inputs if i.missing_port}
    verdict = {"out_valid": Out(1), "out_class": Out(class_width)}
    reload = {"out_generation": Out(GENERATION_WIDTH), **BUS_MEMBERS} if reloadable else {}
    return Signature({"in_valid": In(1), **features, **flags, **verdict, **reload})


def forward_bus(m: Module, outer: Component, inner: Component) -> None:
    """Connect a component's AXI4-Lite port to that of one inside it."""
    for name, (way, _) in BUS.items():
        outside, inside = getattr(outer, name), getattr(inner, name)
        m.d.comb += inside.eq(outside) if way == "input" else outside.eq(inside)

"""The AXI4-Lite port as members of a component."""

from amaranth.hdl import Module
from amaranth.lib.wiring import Component, In, Out

from treegate.hwgen.engines.memory.registers import BUS

BUS_MEMBERS = {name: (In if way == "input" else Out)(width) for name, (way, width) in BUS.items()}


def forward_bus(m: Module, outer: Component, inner: Component) -> None:
    for name, (way, _) in BUS.items():
        outside, inside = getattr(outer, name), getattr(inner, name)
        m.d.comb += inside.eq(outside) if way == "input" else outside.eq(inside)

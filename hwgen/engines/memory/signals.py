"""Named wires and registers."""

from amaranth.hdl import Module, Signal, Value

# How the names of the wires that synthesis is told to keep end.
KEPT = "_lut"


def lut(m: Module, value: Value, name: str) -> Value:
    """A wire whose bits are best made by LUTs of their own. Synthesis is told to keep it."""
    return wire(m, value, name + KEPT)


def wire(m: Module, value: Value, name: str) -> Value:
    """Amaranth writes an unnamed expression out again wherever a part of it is used."""
    signal = Signal(len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal


def delayed(m: Module, value: Value, clocks: int, name: str) -> Value:
    """`value` some clocks later, through registers that reset leaves alone."""
    for clock in range(1, clocks + 1):
        register = Signal(len(value), name=f"{name}_s{clock}", reset_less=True)
        m.d.sync += register.eq(value)
        value = register
    return value

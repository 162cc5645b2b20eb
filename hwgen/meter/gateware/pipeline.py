"""Small parts for pipelines that never stall.

Flip-flops are plentiful in an FPGA, and their enable, set and reset pins cost no LUT. So these
components register freely, and write "0 unless" as a register's reset where they can.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import batched
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory

# The bits that one clock adds or compares, with no carry chain.
_ADDED_BITS, _COMPARED_BITS = 8, 8
# No word is used that was read in the clock of its writing, so no logic need guard against that.
BLOCK_RAM: dict[str, str | int] = {
    "ram_style": "block",
    "no_rw_check": 1,
    "ramstyle": "no_rw_check",
}


def register(m: Module, name: str, value: Any, *, when: Any = None, zero: Any = None) -> Any:
    """`value` a clock later. It changes only `when` that holds, and is 0 after `zero` held."""
    held = Signal(value.shape(), name=name, reset_less=True)
    if when is None:
        m.d.sync += held.eq(value)
    else:
        with m.If(when):
            m.d.sync += held.eq(value)
    if zero is not None:
        with m.If(zero):
            m.d.sync += Value.cast(held).eq(0)
    return held


def flag(m: Module, name: str, value: Any) -> Signal:
    """`value` a clock later, in a register that reset clears."""
    held = Signal(len(value), name=name)
    m.d.sync += held.eq(value)
    return held


def wire(m: Module, name: str, value: Any) -> Any:
    """`value` under a name."""
    named = Signal(value.shape(), name=name)
    m.d.comb += named.eq(value)
    return named


class Line:
    """A value and its past: `line[n]` is what it was n clocks ago. Reset clears a line of flags."""

    def __init__(self, m: Module, name: str, value: Any, *, flags: bool = False) -> None:
        self._m, self._name, self._taps = m, name, [value]
        self._hold = flag if flags else register

    def __getitem__(self, clocks: int) -> Any:
        while len(self._taps) <= clocks:
            name = f"{self._name}_d{len(self._taps)}"
            self._taps.append(self._hold(self._m, name, self._taps[-1]))
        return self._taps[clocks]


class PacketLine:
    """The same for a value that matters only beside `valid`, which is set at most once in `spacing`
    clocks. A register then holds it for that long, in place of a register for each clock."""

    def __init__(self, m: Module, name: str, value: Any, valid: Line, spacing: int) -> None:
        self._m, self._name, self._taps = m, name, [value]
        self._valid, self._spacing = valid, spacing

    def __getitem__(self, clocks: int) -> Any:
        tap = -(-clocks // self._spacing)
        while len(self._taps) <= tap:
            loaded = (len(self._taps) - 1) * self._spacing
            when = self._valid[loaded] if self._spacing > 1 else None
            name = f"{self._name}_d{loaded + 1}"
            self._taps.append(register(self._m, name, self._taps[-1], when=when))
        return self._taps[tap]


def one_of(choices: Iterable[tuple[Value, Value]]) -> Value:
    """The value beside the one condition that holds, or 0 if none does."""
    masked = (value & condition.replicate(len(value)) for condition, value in choices)
    return reduce(or_, masked)


def pick(choices: Sequence[Value], index: Value) -> Value:
    """`choices[index]`, by multiplexers. There is a choice for every value of the index."""
    for bit in index:
        choices = [Mux(bit, odd, even) for even, odd in batched(choices, 2, strict=True)]
    return choices[0]


def count_of(run: Value, bits: int) -> Value:
    """How many bits of `run` are set, where those are its lowest ones. The count has `bits`."""
    # The count is n or more if `reaches[n]`. Bit k of a number is set in stretches of 2^k numbers.
    reaches = [Const(1), *run, *[Const(0)] * (1 << bits)]
    return Cat(
        Cat(
            reaches[start] & ~reaches[start + stretch]
            for start in range(stretch, len(run) + 1, 2 * stretch)
        ).any()
        for stretch in (1 << bit for bit in range(bits))
    )


def pieces(value: Value, bits: int) -> list[Value]:
    """`value` cut into so many bits, lowest first. The last may have fewer."""
    return [value[start : start + bits] for start in range(0, len(value), bits)]


def is_any(value: Value, constants: Iterable[int]) -> Value:
    return Cat(value == constant for constant in constants).any()


def number_at(data: Value, offset: int, size: int) -> Value:
    """The big-endian number in `size` bytes of a bus, whose lowest byte is the first."""
    return Cat(data[8 * at : 8 * at + 8] for at in reversed(range(offset, offset + size)))


def sum_latency(width: int) -> int:
    return -(-width // _ADDED_BITS)


def slow_sum(m: Module, name: str, one: Value, other: Value, carry: int = 0) -> Value:
    """The sum of two values of one width, and a bit more, after `sum_latency` clocks."""
    sums: list[Value] = []
    carried: Value = Const(carry, 1)
    for clock in range(sum_latency(len(one))):
        piece = slice(clock * _ADDED_BITS, (clock + 1) * _ADDED_BITS)
        terms = Line(m, f"{name}_terms{clock}", Cat(one[piece], other[piece]))[clock]
        width = len(terms) // 2
        total = (terms[:width] + terms[width:] + carried)[: width + 1]
        total = register(m, f"{name}_piece{clock}", total)
        sums.append(Line(m, f"{name}_sum{clock}", total[:-1])[sum_latency(len(one)) - clock - 1])
        carried = total[-1]
    return Cat(*sums, carried)


def is_above(one: Value, other: Value, if_equal: Any = 0) -> Value:
    """Whether `one` is above `other`. As a chain, it takes fewer LUTs than `>`."""
    above = Value.cast(if_equal)
    for mine, theirs in zip(one, other, strict=True):
        above = mine & ~theirs | (mine | ~theirs) & above
    return above


def above_latency(width: int) -> int:
    return -(-width // _COMPARED_BITS)


def slow_above(m: Module, name: str, one: Line, other: Line) -> Value:
    """Whether `one` is above `other`, after `above_latency` clocks."""
    above: Value = Const(0, 1)
    for clock in range(above_latency(len(one[0]))):
        mine, theirs = (pieces(line[clock], _COMPARED_BITS)[clock] for line in (one, other))
        above = register(m, f"{name}{clock}", is_above(mine, theirs, above))
    return above


def block_ram(m: Module, name: str, width: int, address_bits: int) -> tuple[Any, Any]:
    """A memory's write port, and its read port, which answers a clock later.

    Its contents start unknown, and so is a word that is read in the clock of its writing.
    """
    ram = memory.Memory(shape=width, depth=1 << address_bits, init=[], attrs=BLOCK_RAM)
    m.submodules[f"{name}_ram"] = ram
    write, read = ram.write_port(), ram.read_port()
    read.en.name, read.data.name = f"{name}_reading", f"{name}_read"
    return write, read

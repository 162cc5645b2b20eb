"""The half of the flow table that measures each flow: its progress, then its features."""

from collections.abc import Callable
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter.features import OTHER_END, TCP_FLAGS, Direction, Operator
from treegate.hwgen.meter.gateware.parser import PACKET
from treegate.hwgen.meter.gateware.pipeline import (
    Line,
    PacketLine,
    block_ram,
    count_of,
    pick,
    register,
    slow_sum,
    sum_latency,
)
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import Code, Slot

# Clocks from a read's address: to the word in a register, to its update, and to its writing.
_HELD, _UPDATING, _WRITTEN = 2, 3, 4


class State(wiring.Component):
    """Folds one packet every `plan.spacing` clocks into its flow's slot.

    - `tracked`, `known`, `slot`: what `Tags` gives. A packet that is not `known` starts afresh, and
      one that is not `tracked` changes no slot.
    - `in_valid`, `packet`, `descends`, `time`: in the same clock, the packet, its direction and
      its time.
    - `features`: `latency_of` clocks later, a value for each feature that the model cannot
      tell from the true one.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, slot = plan, plan.slot
        widths = {code.name: code.feature.bits(slot.settings) for code in slot.codes}
        super().__init__(
            {
                "tracked": In(1),
                "known": In(1),
                "slot": In(range(plan.slots)),
                "in_valid": In(1),
                "packet": In(PACKET),
                "descends": In(1),
                "time": In(slot.latest_bits),
                "features": Out(data.StructLayout(widths)),
            }
        )

    @staticmethod
    def latency_of(plan: Plan) -> int:
        return _progress_clocks(plan.slot) + _WRITTEN + 1

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        slot = self._plan.slot
        access = _Access(m, self._plan, self.tracked, self.slot, ~self.known)
        valid = Line(m, "valid", self.in_valid, flags=True)
        packet = PacketLine(m, "packet", self.packet, valid, self._plan.spacing)
        count, frozen, backward, iat = self._progress(m, access)

        # Each code takes the packet's operand, or its neutral one where the packet does not count.
        at = _progress_clocks(slot)
        done = at + _WRITTEN
        stored = [code for code in slot.codes if code.is_stored]
        operands = []
        for code in stored:
            feature = code.feature
            skipped = frozen[at + 1 - _WRITTEN]
            if feature.direction is not Direction.BOTH:
                goes_back = backward[at + 1 - _WRITTEN]
                skipped |= goes_back if feature.direction is Direction.FORWARD else ~goes_back
            if feature.field == "iat":
                skipped |= access.fresh[at + 1]
            if feature.operator is Operator.FIRST:
                skipped |= ~access.fresh[at + 1]
            field = iat if feature.field == "iat" else _field(packet[at], feature.field)
            operand = Signal(code.stored_bits, name=f"{code.name}_operand", reset_less=True)
            m.d.sync += operand.eq(register(m, f"{code.name}_code", _encode(m, code, field)))
            with m.If(register(m, f"{code.name}_skipped", skipped)):
                m.d.sync += operand.eq(_empty(code))
            operands.append(operand)

        layout = data.StructLayout({code.name: code.stored_bits for code in stored})

        def update(old: Value) -> Value:
            pairs = zip(stored, operands, strict=True)
            return Cat(_fold(code, layout(old)[code.name], operand) for code, operand in pairs)

        empty = Cat(Const(_empty(code), code.stored_bits) for code in stored)
        codes = layout(access.modify("codes", at, empty, update)[1])

        for code in slot.codes:
            if code.is_stored:
                value = _decode(code, codes[code.name])
            elif code.bounds == ():
                value = Const(0)
            elif code.name == "packets":
                value = count[done - _WRITTEN] + 1
            else:
                value = _key(packet[done], code.feature.field, backward[done - _WRITTEN])
            m.d.comb += self.features[code.name].eq(register(m, code.name, value))
        return m

    def _progress(self, m: Module, access: _Access) -> tuple[Line, Line, Line, Value]:
        """From `_WRITTEN` on: the count of earlier packets, whether this one is past the last that
        counts, and whether it goes backward. Then its IAT, when that is measured."""
        slot = self._plan.slot
        widths = {"count": slot.count_bits, "descends": slot.direction_bits}
        layout = data.StructLayout(widths | {"latest": slot.latest_bits})
        descends, time = Line(m, "descends", self.descends), Line(m, "time", self.time)

        def update(word: Value) -> Value:
            old, now = layout(word), time[_UPDATING]
            counted = (old.count + 1)[: slot.count_bits]
            count = Mux(old.count == slot.packets - 1, old.count, counted)
            latest = Mux(_is_before(now, old.latest), old.latest, now)
            first = Cat(Const(0, slot.count_bits), descends[_UPDATING][: slot.direction_bits], now)
            return Mux(access.fresh[_UPDATING], first, Cat(count, old.descends, latest))

        old, new = map(layout, access.modify("progress", 0, Const(0, layout.size), update))
        frozen = ~access.fresh[_WRITTEN] & (old.count == slot.packets - 1)
        backward = Cat(new.descends, 0)[0] ^ descends[_WRITTEN]
        iat: Value = Const(0, 0)
        if slot.latest_bits:
            elapsed = slow_sum(m, "elapsed", new.latest, ~old.latest, carry=1)[:-1]
            iat = register(m, "iat", saturate(elapsed, slot.settings.iat_bits))
        lines = Line(m, "count", new.count), Line(m, "frozen", frozen), Line(m, "back", backward)
        return *lines, iat


class _Access:
    """The slots that packets ask for, clock by clock, and memories with a word for each slot."""

    def __init__(self, m: Module, plan: Plan, tracked: Value, slot: Value, fresh: Value) -> None:
        self._m, self._address_bits = m, len(slot)
        self._tracked, self._slot = Line(m, "tracked", tracked, flags=True), Line(m, "slot", slot)
        self.fresh = Line(m, "fresh", fresh)
        # By distance: whether the packet so many clocks ahead writes the word that this one needs.
        self._follows = {
            distance: Line(
                m,
                f"follows{distance}",
                ~fresh & self._tracked[distance] & (self._slot[distance] == slot),
            )
            for distance in range(plan.spacing, _WRITTEN + 1)
        }

    def modify(
        self, name: str, start: int, empty: Value, update: Callable[[Value], Value]
    ) -> tuple[Value, Value]:
        """Read a word at clock `start`, `update` it `_UPDATING` clocks later, and write it back.

        A fresh packet finds `empty`. Gives the old word and the new, at `start + _WRITTEN`.
        """
        m = self._m
        if not len(empty):
            return empty, empty
        new = Signal(len(empty), name=f"{name}_new", reset_less=True)
        write, read = block_ram(m, name, len(empty), self._address_bits)
        m.d.comb += [
            read.addr.eq(self._slot[start]),
            write.addr.eq(self._slot[start + _WRITTEN]),
            write.en.eq(self._tracked[start + _WRITTEN]),
            write.data.eq(new),
        ]

        # The nearest packet ahead that writes this word has the latest value.
        word, written = register(m, f"{name}_held", read.data), Line(m, f"{name}_new", new)
        for distance in sorted(self._follows.keys() - {1}, reverse=True):
            word = Mux(self._follows[distance][start + _HELD], written[distance - 2], word)
        old: Any = Signal(len(empty), name=f"{name}_old", reset_less=True)
        m.d.sync += old.eq(word)
        with m.If(self.fresh[start + _HELD]):
            m.d.sync += old.eq(empty)
        if 1 in self._follows:
            old = Mux(self._follows[1][start + _UPDATING], new, old)
        m.d.sync += new.eq(update(old))
        return register(m, f"{name}_before", old), new


def _progress_clocks(slot: Slot) -> int:
    """The clocks until a packet's direction and IAT are known, when its codes are read."""
    return _WRITTEN + (sum_latency(slot.latest_bits) + 1 if slot.latest_bits else 0)


def saturate(value: Value, width: int) -> Value:
    """`value` in `width` bits, or all ones if it does not fit."""
    if len(value) <= width:
        return Cat(value, Const(0, width - len(value)))
    return value[:width] | value[width:].any().replicate(width)


def _is_before(time: Value, other: Value) -> Value:
    """Whether the wrapping difference is negative, found with no subtraction."""
    return time[-1] ^ other[-1] ^ (time[:-1] < other[:-1]) if len(time) else Const(0)


def _field(packet: Any, name: str) -> Value:
    if name == "one":
        return Const(1)
    return Value.cast(packet.flags[TCP_FLAGS.index(name)] if name in TCP_FLAGS else packet[name])


def _key(packet: Any, name: str, backward: Value) -> Value:
    """A field of the flow's key, as its first packet had it."""
    other = OTHER_END.get(name)
    return Value.cast(Mux(backward, packet[other], packet[name]) if other else packet[name])


def _empty(code: Code) -> int:
    return code.encode(code.feature.empty(code.settings))


def _encode(m: Module, code: Code, field: Value) -> Value:
    """The code of a packet's field, a clock later."""
    if not code.intervals:
        return Value.cast(register(m, f"{code.name}_field", saturate(field, code.stored_bits)))
    above = register(m, f"{code.name}_above", Cat(field > bound for bound in code.intervals))
    return count_of(above, code.stored_bits)


def _fold(code: Code, old: Value, operand: Value) -> Value:
    operator = code.feature.operator
    if operator is Operator.SUM:
        return saturate(old + operand, len(old))
    if operator is Operator.FIRST or (len(old) == 1 and operator is Operator.MAX):
        return old | operand
    return Mux(operand > old if operator is Operator.MAX else operand < old, operand, old)


def _decode(code: Code, stored: Value) -> Value:
    if not code.intervals:
        return stored
    values = code.stand_ins
    width = values[-1].bit_length()
    # A code past the last interval never occurs.
    rows = [Const(values[min(row, len(values) - 1)], width) for row in range(1 << len(stored))]
    return pick(rows, stored)

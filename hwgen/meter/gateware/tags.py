"""The half of the flow table that says which slot is whose."""

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter.gateware.pipeline import (
    Line,
    block_ram,
    flag,
    is_above,
    one_of,
    register,
    slow_sum,
    sum_latency,
    wire,
)
from treegate.hwgen.meter.hashing import WAYS
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import FINGERPRINT_BITS

_WAY_BITS = (WAYS - 1).bit_length()
# Clocks from a read's address: to the tag in a register, and to what it says of the packet.
_HELD, _COMPARED = 2, 3
# What one way's tag says of a packet. A slot that is not `alive` is free.
_FINDING = data.StructLayout({"alive": 1, "matches": 1, "established": 1})


@dataclass(frozen=True)
class _Window:
    """The stamps that are alive: from `oldest` to `newest`, perhaps through 0.

    It is so short that, above their `low_bits`, all its stamps equal one of its ends.
    """

    oldest: Value
    newest: Value
    low_bits: int

    def holds(self, stamp: Value) -> Value:
        if not len(stamp):
            return Const(1)
        low, high = slice(self.low_bits), slice(self.low_bits, None)
        near_oldest, near_newest = (stamp[high] == end[high] for end in (self.oldest, self.newest))
        too_old = near_oldest & is_above(self.oldest[low], stamp[low])
        too_new = near_newest & is_above(stamp[low], self.newest[low])
        return (near_oldest | near_newest) & ~too_old & ~too_new


class Tags(wiring.Component):
    """Finds or allots a slot for one packet every `plan.spacing` clocks, by the rules in `twin`.

    - `in_valid`, `rows`, `fingerprint`: a packet's hash.
    - `stamp`: the packet's time in ticks, `stamp_lead` clocks before the others.
    - `sweeping`: empties the slots at `rows`.
    - `tracked`, `known`, `slot`: `latency_of` clocks later, whether the packet has a slot, whether
      its flow had it before, and its number.

    A tag is written some clocks after it was read, so on a wide bus a packet can read a tag that an
    earlier packet is about to replace. What that packet would write is known long before whether it
    will. So the two are compared ahead of time, and only three bits a way wait for its decision.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._written = self.latency_of(plan) - 1
        self._forwards = plan.spacing <= self._written
        self.stamp_lead = sum_latency(plan.slot.stamp_bits)
        super().__init__(
            {
                "in_valid": In(1),
                "rows": In(data.ArrayLayout(plan.row_bits, WAYS)),
                "fingerprint": In(FINGERPRINT_BITS),
                "stamp": In(plan.slot.stamp_bits),
                "sweeping": In(1),
                "tracked": Out(1),
                "known": Out(1),
                "slot": Out(plan.row_bits + _WAY_BITS),
            }
        )

    @staticmethod
    def latency_of(plan: Plan) -> int:
        """Forwarding takes a clock of its own, which a narrow bus is spared."""
        plain = _COMPARED + 2
        return plain + (plan.spacing < plain)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, written = self._plan, self._written
        valid = Line(m, "valid", self.in_valid, flags=True)
        sweeping = Line(m, "sweeping", self.sweeping)
        rows = [Line(m, f"row{way}", row) for way, row in enumerate(self.rows)]
        fingerprint = Line(m, "fingerprint", self.fingerprint)
        stamp = Line(m, "stamp", Line(m, "early_stamp", self.stamp)[self.stamp_lead])
        window = self._window(m)
        chosen, known = Signal(WAYS, name="chosen"), Signal(name="was_known", reset_less=True)

        layout = {"fingerprint": FINGERPRINT_BITS, "stamp": len(self.stamp)}
        tag = data.StructLayout(layout | {"established": 1, "used": 1})
        new = Cat(fingerprint[written], stamp[written], known, ~sweeping[written])
        findings = []
        for way, row in enumerate(rows):
            write, read = block_ram(m, f"way{way}", tag.size, plan.row_bits)
            m.d.comb += [write.addr.eq(row[written]), write.data.eq(new), write.en.eq(chosen[way])]
            m.d.comb += read.addr.eq(row[0])
            old = tag(register(m, f"tag{way}", read.data))
            alive = old.used & window.holds(old.stamp)
            finding = Cat(alive, old.fingerprint == fingerprint[_HELD], old.established)
            findings.append(register(m, f"finding{way}", finding))

        if self._forwards:
            findings = self._forward(m, findings, rows, fingerprint, stamp, window, chosen, known)
        _choose(m, list(map(_FINDING, findings)), valid[written - 1], chosen, known)
        with m.If(sweeping[written - 1]):
            m.d.sync += chosen.eq(-1)

        numbers = (Cat(row[written], Const(way, _WAY_BITS)) for way, row in enumerate(rows))
        m.d.comb += [
            self.tracked.eq(flag(m, "has_slot", valid[written] & chosen.any())),
            self.known.eq(register(m, "had_slot", known)),
            self.slot.eq(register(m, "number", one_of(zip(chosen, numbers, strict=True)))),
        ]
        return m

    def _window(self, m: Module) -> _Window:
        """The stamps that are alive for a packet, at `_HELD`. Time may step back by a tick."""
        bits, ticks = len(self.stamp), self._plan.slot.idle_ticks
        if not bits:
            return _Window(self.stamp, self.stamp, 0)
        oldest = slow_sum(m, "oldest", self.stamp, Const(-ticks % (1 << bits), bits))
        newest = slow_sum(m, "newest", self.stamp, Const(1, bits))
        ends = Line(m, "window", Cat(oldest[:-1], newest[:-1]))[_HELD]
        return _Window(ends[:bits], ends[bits:], ticks.bit_length())

    def _forward(
        self,
        m: Module,
        findings: list[Value],
        rows: list[Line],
        fingerprint: Line,
        stamp: Line,
        window: _Window,
        chosen: Value,
        known: Value,
    ) -> list[Value]:
        """The findings a clock later, put right for each write that their reads came before."""
        past_chosen, past_known = Line(m, "chosen", chosen), Line(m, "known", known)

        def after(distance: int, findings: list[Value], late: int) -> list[Value]:
            """Allow for the packet `distance` clocks ahead, `late` clocks after `_COMPARED`."""
            ahead, ago = _HELD + distance, _COMPARED + late + distance - self._written
            pair = Cat(window.holds(stamp[ahead]), fingerprint[ahead] == fingerprint[_HELD])
            theirs = Cat(Line(m, f"pair{distance}", pair)[1 + late], past_known[ago])
            same_rows = Cat(row[ahead] == row[_HELD] for row in rows)
            replaced = Line(m, f"same_rows{distance}", same_rows)[1 + late] & past_chosen[ago]
            return [Mux(replaced[way], theirs, mine) for way, mine in enumerate(findings)]

        for distance in reversed(range(max(self._plan.spacing, 2), self._written + 1)):
            findings = after(distance, findings, late=0)
        findings = [register(m, f"forwarded{way}", found) for way, found in enumerate(findings)]
        return after(1, findings, late=1) if self._plan.spacing == 1 else findings


def _choose(m: Module, findings: list[Any], valid: Value, chosen: Signal, known: Signal) -> None:
    """The flow's own slot; else the first free one; else that whose turn it is, if it may go."""
    turn = Signal(WAYS, init=1)
    with m.If(valid):
        m.d.sync += turn.eq(turn.rotate_left(1))
    own = wire(m, "own", Cat(found.alive & found.matches for found in findings))
    alive = wire(m, "alive", Cat(found.alive for found in findings))
    choices = []
    for way, found in enumerate(findings):
        first_own = own[way] & ~Cat(0, own[:way]).any()
        first_free = ~alive[way] & Cat(1, alive[:way]).all()
        replaced = alive.all() & turn[way] & ~found.established
        choices.append(valid & (first_own | ~own.any() & (first_free | replaced)))
    m.d.sync += [chosen.eq(Cat(choices)), known.eq(own.any())]

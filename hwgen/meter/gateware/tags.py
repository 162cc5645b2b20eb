"""The half of the flow table that says which slot is whose."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter.gateware.pipeline import (
    Line,
    block_ram,
    is_above,
    one_of,
    pick,
    pieces,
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
_EQUATED_BITS = 3  # of each of two values, by one LUT

# Gives a named piece of a test, a clock later or at once.
type _Hold = Callable[[str, Value], Value]


@dataclass(frozen=True)
class _Window:
    """The stamps that are alive: from `oldest` to `newest`, perhaps through 0.

    It is so short that, above their `low_bits`, all its stamps equal one of its ends. It is `split`
    if the two ends differ there. That is None if they always do.
    """

    oldest: Value
    newest: Value
    split: Value | None
    low_bits: int

    def holds(self, stamp: Value, empty: Value, hold: _Hold) -> Value:
        """Whether a slot with this stamp is alive."""
        if not len(stamp):
            return ~hold("empty", empty)
        low, high = slice(self.low_bits), slice(self.low_bits, None)
        not_older = hold("not_older", Mux(empty, 0, ~is_above(self.oldest[low], stamp[low])))
        not_newer = hold("not_newer", Mux(empty, 0, ~is_above(stamp[low], self.newest[low])))
        from_oldest = not_older & _equal("near_oldest", stamp[high], self.oldest[high], hold)
        to_newest = not_newer & _equal("near_newest", stamp[high], self.newest[high], hold)
        if self.split is None:
            return from_oldest | to_newest
        return Mux(hold("split", self.split), from_oldest | to_newest, from_oldest & to_newest)


def _equal(name: str, one: Value, other: Value, hold: _Hold) -> Value:
    pairs = zip(pieces(one, _EQUATED_BITS), pieces(other, _EQUATED_BITS), strict=True)
    return hold(name, Cat(mine == theirs for mine, theirs in pairs)).all()


def _at_once(name: str, part: Value) -> Value:
    return part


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
        self._written = self.reach_of(plan)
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
    def reach_of(plan: Plan) -> int:
        """The clocks from a tag's reading to its writing: a packet that follows another by no more
        needs forwarding. That takes a clock of its own, which a narrow bus is spared."""
        plain = _COMPARED + 1
        return plain + (plan.spacing <= plain)

    @staticmethod
    def latency_of(plan: Plan) -> int:
        return Tags.reach_of(plan) + 2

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
        tag = data.StructLayout(layout | {"established": 1, "empty": 1})
        new = Cat(fingerprint[written], stamp[written], known, sweeping[written])
        findings = []
        for way, row in enumerate(rows):
            write, read = block_ram(m, f"way{way}", tag.size, plan.row_bits)
            m.d.comb += [write.addr.eq(row[written]), write.data.eq(new), write.en.eq(chosen[way])]
            m.d.comb += read.addr.eq(row[0])
            old = tag(register(m, f"tag{way}", read.data))
            findings.append(self._finding(m, way, old, fingerprint[_HELD], window))

        if self._forwards:
            findings = self._forward(m, findings, rows, fingerprint, stamp, window, chosen, known)
        _choose(m, list(map(_FINDING, findings)), valid[written - 1], chosen, known)
        with m.If(sweeping[written - 1]):
            m.d.sync += chosen.eq(-1)

        # The ways' rows share their bits, so a way's number picks its row with few LUTs.
        numbers = (Const(way, _WAY_BITS) for way in range(WAYS))
        its_way = register(m, "its_way", one_of(zip(chosen, numbers, strict=True)))
        its_row = pick([row[written + 1] for row in rows], its_way)
        m.d.comb += [
            self.tracked.eq(Line(m, "has_slot", valid[written] & chosen.any(), flags=True)[2]),
            self.known.eq(Line(m, "had_slot", known)[2]),
            self.slot.eq(register(m, "number", Cat(its_row, its_way))),
        ]
        return m

    def _finding(self, m: Module, way: int, tag: Any, fingerprint: Value, window: _Window) -> Value:
        """What a tag says of a packet, a clock later.

        With the register in the middle of the tests, each piece before it fills one LUT. Forwarding
        has no time to join the pieces, so there the register comes last.
        """

        def held(name: str, part: Value) -> Value:
            return Value.cast(register(m, f"{name}{way}", part))

        hold = _at_once if self._forwards else held
        finding = Cat(
            window.holds(tag.stamp, tag.empty, hold),
            _equal("matches", tag.fingerprint, fingerprint, hold),
            hold("established", tag.established),
        )
        return held("finding", finding) if self._forwards else wire(m, f"finding{way}", finding)

    def _window(self, m: Module) -> _Window:
        """The stamps that are alive for a packet, at `_HELD`. Time may step back by a tick."""
        bits, ticks = len(self.stamp), self._plan.slot.idle_ticks
        if not bits:
            return _Window(self.stamp, self.stamp, None, 0)
        oldest = slow_sum(m, "oldest", self.stamp, Const(-ticks % (1 << bits), bits))
        newest = slow_sum(m, "newest", self.stamp, Const(1, bits))
        ends = Line(m, "window", Cat(oldest[:-1], newest[:-1]))[_HELD]
        low_bits, split = ticks.bit_length(), None
        if ticks + 1 < 1 << low_bits:
            split = Line(m, "split", oldest[low_bits] ^ newest[low_bits])[_HELD]
        return _Window(ends[:bits], ends[bits:], split, low_bits)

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
            alive = window.holds(stamp[ahead], Const(0), _at_once)
            pair = Cat(alive, fingerprint[ahead] == fingerprint[_HELD])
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

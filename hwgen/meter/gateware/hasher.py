"""The flow hash of `meter.hashing` from its second step on, one round a clock."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter import hashing
from treegate.hwgen.meter.gateware.parser import FLOW
from treegate.hwgen.meter.gateware.pipeline import (
    Line,
    above_latency,
    flag,
    pieces,
    register,
    slow_above,
)
from treegate.hwgen.meter.hashing import END_BITS, HALF_END_BITS, KEY_BITS, WAYS, WORD_BITS
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import FINGERPRINT_BITS


class Hasher(wiring.Component):
    """Hashes one packet every `plan.spacing` clocks. `key` has `hashing.KEY_MASK` in it.

    - `in_valid`, `flow`: a packet's addresses, ports and protocol.
    - `rows`, `fingerprint`: those of `hashing.Hashes`, `latency_of` clocks later.
    - `descends`: the same, but `descends_lag` clocks after those.
    - `busy`: set from reset until a sweep is over, which takes a clock for each row. No packet may
      come meanwhile. Beside `sweeping`, the `rows` of every way run through all their values.

    Where packets are more than a clock apart, a packet's two ends take turns in one network.

    The sweep lets the table be emptied with no multiplexer on its addresses. The last step gets
    ends of 0, and takes in a count in such a way that each way's row is that count.
    """

    descends_lag = above_latency(HALF_END_BITS) - 1

    def __init__(self, plan: Plan) -> None:
        self._plan, self._row_bits = plan, plan.row_bits
        super().__init__(
            {
                "key": In(KEY_BITS),
                "in_valid": In(1),
                "flow": In(FLOW),
                "rows": Out(data.ArrayLayout(plan.row_bits, WAYS)),
                "fingerprint": Out(FINGERPRINT_BITS),
                "descends": Out(1),
                "busy": Out(1, init=1),
                "sweeping": Out(1),
            }
        )

    @staticmethod
    def latency_of(plan: Plan) -> int:
        return (plan.spacing > 1) + 1 + hashing.END_ROUNDS + 1

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        flow = self.flow
        if self._plan.spacing > 1:
            second, waiting = flag(m, "second", self.in_valid), register(m, "waiting", flow.dst)
            destination = self._mix(m, "end", Mux(second, _end(waiting), _end(flow.src)))
            source = register(m, "source", destination, zero=self.busy)
        else:
            source = self._mix(m, "source", _end(flow.src))
            destination = self._mix(m, "destination", _end(flow.dst))

        ends = (
            Line(m, "source", source[:HALF_END_BITS]),
            Line(m, "other", destination[:HALF_END_BITS]),
        )
        m.d.comb += self.descends.eq(slow_above(m, "descends", *ends))

        protocol = Line(m, "protocol", Cat(flow.protocol, flow.ipv6))[
            self.latency_of(self._plan) - 1
        ]
        taken_in = Cat(protocol, Const(0, FINGERPRINT_BITS - len(protocol)), self._sweep(m))
        digest = register(m, "digest", hashing.joined(source, destination) ^ taken_in)
        m.d.comb += self.fingerprint.eq(digest[:FINGERPRINT_BITS])
        above = digest[FINGERPRINT_BITS:]
        for way, row in enumerate(self.rows):
            m.d.comb += row.eq(Cat(above[tap] for tap in hashing.row_taps(way, self._row_bits)))
        return m

    def _mix(self, m: Module, name: str, end: Value) -> Value:
        """An end after the key and every round, each of which takes a clock. It is 0 in a sweep."""
        keyed = register(m, f"{name}_keyed", end ^ self.key[:END_BITS])
        right, left = pieces(keyed, HALF_END_BITS)
        for number in range(1, hashing.END_ROUNDS + 1):
            mixed = hashing.feistel(left, right, HALF_END_BITS)
            zero = self.busy if number == hashing.END_ROUNDS else None
            left = register(m, f"{name}_left{number}", right, zero=zero)
            right = register(m, f"{name}_right{number}", mixed, zero=zero)
        return Cat(right, left)

    def _sweep(self, m: Module) -> Value:
        """What the last step takes in: the count, repeated, and 0 once the sweep is over."""
        count = Signal(self._row_bits, name="swept")
        with m.If(self.busy):
            m.d.sync += [count.eq(count + 1), self.busy.eq(~count.all())]
        m.d.comb += self.sweeping.eq(Line(m, "sweeping", self.busy)[2])
        row = register(m, "swept_row", count)
        return Cat(row[bit % self._row_bits] for bit in range(WORD_BITS))


def _end(end: Any) -> Value:
    return Cat(end.port, end.plain | end.folded)

"""The flow hash of `meter.hashing`, one step a clock."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter import hashing
from treegate.hwgen.meter.gateware.parser import PACKET
from treegate.hwgen.meter.gateware.pipeline import Line, above_latency, register, slow_above
from treegate.hwgen.meter.hashing import KEY_BITS, PORT_BITS, WAYS, WORD_BITS
from treegate.hwgen.meter.slot import FINGERPRINT_BITS

_ORDERED = above_latency(WORD_BITS + PORT_BITS)  # clocks to tell which end is the lesser


class Hasher(wiring.Component):
    """Hashes one packet a clock, under `key`.

    - `rows`, `fingerprint`, `descends`: those of `hashing.Hashes`, `latency` clocks after `packet`.
    - `busy`: set from reset until a sweep is over, which takes a clock for each row. No packet may
      come meanwhile. Beside `sweeping`, the `rows` of every way run through all their values.

    The sweep lets the table be emptied with no multiplexer on its addresses. The last round gets
    words of 0, and takes in a count in such a way that each way's row is that count.
    """

    latency = _ORDERED + 1 + hashing.ROUNDS

    def __init__(self, row_bits: int) -> None:
        self._row_bits = row_bits
        super().__init__(
            {
                "key": In(KEY_BITS),
                "packet": In(PACKET),
                "rows": Out(data.ArrayLayout(row_bits, WAYS)),
                "fingerprint": Out(FINGERPRINT_BITS),
                "descends": Out(1),
                "busy": Out(1, init=1),
                "sweeping": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        packet = self.packet
        source = Line(m, "source", Cat(packet.src_port, packet.src))
        destination = Line(m, "destination", Cat(packet.dst_port, packet.dst))
        descends = slow_above(m, "descends", source, destination)
        m.d.comb += self.descends.eq(Line(m, "descends", descends)[self.latency - _ORDERED])

        both = source[_ORDERED] ^ destination[_ORDERED]
        lesser = Mux(descends, destination[_ORDERED], source[_ORDERED])
        left = (source[_ORDERED + 1] ^ destination[_ORDERED + 1])[:WORD_BITS]
        right = register(m, "right0", lesser[:WORD_BITS] ^ self.key[WORD_BITS:])
        protocol = Line(m, "protocol", Cat(packet.protocol, packet.ipv6, Const(0, WORD_BITS - 9)))
        networks = Line(m, "networks", Cat(both[WORD_BITS:], lesser[WORD_BITS:]))
        taken_in = {
            hashing.PROTOCOL_ROUND: protocol[_ORDERED + 1 + hashing.PROTOCOL_ROUND],
            hashing.NETWORKS_ROUND: networks[1 + hashing.NETWORKS_ROUND],
            hashing.KEY_ROUND: self.key[:WORD_BITS],
            hashing.ROUNDS - 1: self._sweep(m),
        }
        for number in range(hashing.ROUNDS):
            mixed = hashing.feistel(left, right)
            mixed = mixed ^ taken_in[number] if number in taken_in else mixed
            zero = self.busy if number == hashing.ROUNDS - 2 else None
            left = register(m, f"left{number + 1}", right, zero=zero)
            right = register(m, f"right{number + 1}", mixed, zero=zero)

        m.d.comb += self.fingerprint.eq(left[:FINGERPRINT_BITS])
        for way, row in enumerate(self.rows):
            m.d.comb += row.eq(Cat(right[tap] for tap in hashing.row_taps(way, self._row_bits)))
        return m

    def _sweep(self, m: Module) -> Value:
        """What the last round takes in: the count, repeated, and 0 once the sweep is over."""
        count = Signal(self._row_bits, name="swept")
        with m.If(self.busy):
            m.d.sync += [count.eq(count + 1), self.busy.eq(~count.all())]
        m.d.comb += self.sweeping.eq(Line(m, "sweeping", self.busy)[2])
        row = register(m, "swept_row", count)
        return Cat(row[bit % self._row_bits] for bit in range(WORD_BITS))

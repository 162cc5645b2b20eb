"""Where frames wait for their verdicts."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter.gateware.intake import beat_layout
from treegate.hwgen.meter.gateware.pipeline import block_ram, flag, register, wire
from treegate.hwgen.meter.plan import MAX_FRAME_BYTES

# Addresses come from shift registers with feedback, which need one LUT where a counter needs one
# for each bit. By width, the bits whose XNOR makes one run through every value but all ones.
FEEDBACK = {
    8: (7, 5, 4, 3),
    9: (8, 4),
    10: (9, 6),
    11: (10, 8),
    12: (11, 5, 3, 0),
    13: (12, 3, 2, 0),
    14: (13, 4, 2, 0),
}
_SPARE_BEATS = 8  # those in the queue's own registers, and those that it keeps free


class Queue(wiring.Component):
    """Holds each frame until it is judged, then sends it on with its verdict, or drops it.

    - `in_ready`: a register. It is low only after `shut`, or if the output has stalled.
    - `in_taken`, `in_beat`: a beat enters.
    - `arrives`: set for each beat that entered, in order, at most `wait` clocks later.
    - `releases`: with `arrives`, lets that beat and all before it go.
    - `judged`, `verdict`, `drop`: with a frame's first release, what to do with it.
    - `valid`, `ready`, `beat`, `user`: the output stream. `user` is the frame's verdict.

    A verdict is stored at the address of its frame's first beat, so it needs no queue of its own.
    """

    latency = 4

    def __init__(self, bus_bytes: int, verdict_bits: int, wait: int) -> None:
        self._address_bits = self.address_bits_of(bus_bytes, wait)
        super().__init__(
            {
                "shut": In(1),
                "in_ready": Out(1),
                "in_taken": In(1),
                "in_beat": In(beat_layout(bus_bytes)),
                "arrives": In(1),
                "releases": In(1),
                "judged": In(1),
                "verdict": In(verdict_bits),
                "drop": In(1),
                "valid": Out(1),
                "ready": In(1),
                "beat": Out(beat_layout(bus_bytes)),
                "user": Out(verdict_bits),
            }
        )

    @staticmethod
    def address_bits_of(bus_bytes: int, wait: int) -> int:
        """The queue holds 2 to this power beats: the longest frame, and what follows it closely."""
        return (MAX_FRAME_BYTES // bus_bytes + wait + _SPARE_BEATS).bit_length()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits, beat = self._address_bits, Value.cast(self.in_beat)
        store_beat, read_beat = block_ram(m, "beats", len(beat), bits)
        store_verdict, read_verdict = block_ram(m, "verdicts", len(self.verdict) + 1, bits)
        entering, arriving, unreleased, leaving = (
            Signal(bits, name=name) for name in ("entering", "arriving", "unreleased", "leaving")
        )

        # `in_ready` is a clock late, so it falls while there is still room for one more beat.
        with m.If(self.in_taken):
            m.d.sync += entering.eq(_next(entering))
        nearly_full = (_next(entering) == leaving) | (_next(_next(entering)) == leaving)
        m.d.sync += self.in_ready.eq(~nearly_full & ~self.shut)
        m.d.comb += [
            store_beat.en.eq(flag(m, "storing", self.in_taken)),
            store_beat.addr.eq(register(m, "store_at", entering)),
            store_beat.data.eq(register(m, "stored", beat)),
        ]

        with m.If(self.arrives):
            m.d.sync += arriving.eq(_next(arriving))
        with m.If(self.releases):
            m.d.sync += unreleased.eq(_next(arriving))
        m.d.comb += [
            store_verdict.en.eq(self.judged),
            store_verdict.addr.eq(unreleased),
            store_verdict.data.eq(Cat(self.verdict, self.drop)),
        ]

        # The memories' outputs and the registers after them advance together. A memory is slow, so
        # the first of those registers feeds no logic, and can lie beside it.
        reading, fetched, shown, dropping = Signal(), Signal(), Signal(), Signal()
        last = Signal(init=1)
        advance = wire(m, "advance", self.ready | ~shown | dropping)
        waiting = wire(m, "waiting", leaving != unreleased)
        for port in (read_beat, read_verdict):
            m.d.comb += [port.addr.eq(leaving), port.en.eq(advance)]
        with m.If(advance):
            m.d.sync += [reading.eq(waiting), fetched.eq(reading), shown.eq(fetched)]
            with m.If(waiting):
                m.d.sync += leaving.eq(_next(leaving))
        held_beat = register(m, "held_beat", read_beat.data, when=advance)
        held_verdict = register(m, "held_verdict", read_verdict.data, when=advance)
        moves = wire(m, "moves", advance & fetched)
        with m.If(moves):
            m.d.sync += last.eq(held_beat[-1])
        with m.If(moves & last):
            m.d.sync += dropping.eq(held_verdict[-1])
        m.d.comb += [
            self.valid.eq(shown & ~dropping),
            self.beat.eq(Cat(register(m, "octets", held_beat[:-1], when=moves), last)),
            self.user.eq(register(m, "marks", held_verdict[:-1], when=moves & last)),
        ]
        return m


def _next(address: Value) -> Value:
    return Cat(~Cat(address[bit] for bit in FEEDBACK[len(address)]).xor(), address[:-1])

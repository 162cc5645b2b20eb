"""The detector's registers on AXI4-Lite: its key, what it drops, and its counters."""

import math
from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter.gateware.pipeline import flag, one_of, pieces, register
from treegate.hwgen.meter.hashing import KEY_BITS
from treegate.hwgen.meter.plan import BUS, Register

_WORD_BITS, _WORD_BYTES = 32, 4
_STEP_BITS = 5  # with a carry, they are the inputs of one LUT
BUS_MEMBERS = {name: (In if way == "input" else Out)(width) for name, (way, width) in BUS.items()}


class Counters(wiring.Component):
    """Wrapping 32-bit counters. `spacings` has the fewest clocks between the events of each.

    - `events`: a bit for each counter.
    - `number`, `value`: one counter in each clock, in turn. It lacks at most its last `2 * places`
      clocks' events. Numbers past the last counter have the value 0.

    The counters go round a ring of registers, past one adder. Each has only a few bits of its own,
    which gather its events until its turn. So a counter costs about 7 LUTs, not 50.
    """

    def __init__(self, spacings: Sequence[int]) -> None:
        self._spacings, count = spacings, len(spacings)
        self.places = max(count, _WORD_BYTES + 1)
        ports = {"events": In(count), "number": Out(range(self.places)), "value": Out(_WORD_BITS)}
        super().__init__(ports)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        places = self.places
        turn = Signal(places, init=1)
        m.d.sync += turn.eq(turn.rotate_left(1))
        most = (math.ceil(places / spacing) for spacing in self._spacings)
        gathered = [Signal(range(count + 1), name=f"gathered{n}") for n, count in enumerate(most)]
        for count, event, its_turn in zip(gathered, self.events, turn, strict=False):
            m.d.sync += count.eq(Mux(its_turn, 0, count) + event)

        # Each of the ring's first steps adds to a few bits, or to as many as were gathered.
        step_bits = max(_STEP_BITS, math.ceil(_WORD_BITS / (places - 1)))
        ring = [Signal(_WORD_BITS, name=f"ring{place}") for place in range(places)]
        carry: Value = flag(m, "due", one_of(zip(turn, gathered, strict=False)))
        start = 0
        for place, (word, following) in enumerate(zip(ring, ring[1:] + ring[:1], strict=True)):
            end = min(start + max(step_bits, len(carry)), _WORD_BITS)
            total = (word[start:end] + carry)[: end - start + 1]
            m.d.sync += following.eq(Cat(word[:start], total[:-1], word[end:]))
            carry = flag(m, f"carry{place}", total[-1]) if end < _WORD_BITS else Const(0)
            start = end

        # A counter is in the ring's first place a clock after its turn, and here just before.
        m.d.sync += self.number.eq(Mux(turn[-1], 0, (self.number + 1)[:-1]))
        m.d.comb += self.value.eq(ring[-1])
        return m


class Control(wiring.Component):
    """The registers of `plan.Register`, on the AXI4-Lite port `s_axil_`. Reset clears them all.

    - `key`, `drops`: what was written; `drops` has a bit for each class.
    - `events`: a bit for each counter, in the order of their addresses. Frames may come in every
      clock, and the events of packets once in `spacing`.

    Writes honour their byte strobes. An address with no register reads 0, and ignores writes. Every
    answer is OKAY. Reading a counter takes up to a clock for each counter.
    """

    def __init__(self, classes: int, spacing: int = 1) -> None:
        counters = (Register.VERDICTS - Register.FRAMES) // _WORD_BYTES + classes
        self._counters = Counters([1] + [spacing] * (counters - 1))
        ports = {"key": Out(KEY_BITS), "drops": Out(classes), "events": In(counters)}
        super().__init__(BUS_MEMBERS | ports)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.counters = counters = self._counters
        m.d.comb += counters.events.eq(self.events)
        self._writes(m)
        self._reads(m, counters)
        return m

    def _writes(self, m: Module) -> None:
        taking, answering = self.s_axil_awready, self.s_axil_bvalid
        m.d.sync += taking.eq(self.s_axil_awvalid & self.s_axil_wvalid & ~taking & ~answering)
        m.d.sync += answering.eq(taking | answering & ~self.s_axil_bready)
        m.d.comb += [self.s_axil_wready.eq(taking), self.s_axil_bresp.eq(0)]

        # The address stands still from the clock before it is taken.
        for base, bits in ((Register.KEY_LOW, self.key), (Register.DROP, self.drops)):
            name = bits.name
            octets = []
            for number, word in enumerate(pieces(bits, _WORD_BITS)):
                is_it = _names(self.s_axil_awaddr, base + _WORD_BYTES * number)
                chosen = taking & register(m, f"writes_{name}{number}", is_it)
                for lane, piece in enumerate(pieces(word, 8)):
                    octets.append(Signal(len(piece), name=f"{name}{number}_byte{lane}"))
                    with m.If(chosen & self.s_axil_wstrb[lane]):
                        m.d.sync += octets[-1].eq(self.s_axil_wdata[8 * lane :][: len(piece)])
            m.d.comb += bits.eq(Cat(octets))

    def _reads(self, m: Module, counters: Counters) -> None:
        taking, answering = self.s_axil_arready, self.s_axil_rvalid
        m.d.comb += self.s_axil_rresp.eq(0)
        address = self.s_axil_araddr

        # An address is taken once its word has come round, and the answer is gathered meanwhile.
        number = (address[2:] - Register.FRAMES // _WORD_BYTES)[: len(address) - 2]
        is_counter = register(m, "reads_counter", number < counters.places)
        has_come = register(m, "has_come", number[: len(counters.number)] == counters.number)
        asked = flag(m, "asked", self.s_axil_arvalid & ~taking & ~answering)
        due = asked & ~taking & ~answering & (has_come | ~is_counter)
        m.d.sync += [taking.eq(due), answering.eq(taking | answering & ~self.s_axil_rready)]

        value = register(m, "counter", counters.value)
        drops = one_of(
            (_names(address, Register.DROP + _WORD_BYTES * n), Cat(word, Const(0, 32 - len(word))))
            for n, word in enumerate(pieces(self.drops, _WORD_BITS))
        )
        value = register(m, "counter_read", value, zero=~is_counter)
        m.d.comb += self.s_axil_rdata.eq(register(m, "answer", value | drops, when=taking))


def _names(address: Value, register_address: int) -> Value:
    """Whether a byte address lies in a register."""
    return address[2:] == register_address // _WORD_BYTES

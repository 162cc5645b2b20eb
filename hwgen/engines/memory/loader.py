"""The AXI4-Lite port that fills a reloadable core's spare bank, and swaps the banks."""

import zlib
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from treegate.hwgen.engines.memory.image import WORD, record_width, record_words
from treegate.hwgen.engines.memory.memory_map import MemoryMap, bits_for
from treegate.hwgen.engines.memory.multiplexer import Multiplexer
from treegate.hwgen.engines.memory.signals import delayed, lut, wire
from treegate.hwgen.gateware.signature import BUS_MEMBERS
from treegate.hwgen.model.registers import GENERATION_WIDTH, Register, Status

_BYTES = WORD // 8


class Loader(wiring.Component):
    """Takes one word of an image every four clocks at best.

    Ports:
        s_axil_*: AXI4-Lite, with the registers of `model.registers`. A write of only some of a
            word's bytes is not made, and is answered with SLVERR.
        store: a bit for each level, high for the one clock in which it is to take `node`.
        index, node: the address in the spare bank, and the word for it.
        generation: counts swaps; its low bit is the active bank.

    Reset abandons a load, and keeps the active model.

    A load may follow a swap at once. It spends at least as long on each level as a flow does, so it
    never catches up with the flows that are still in the old bank.
    """

    def __init__(self, memory_map: MemoryMap, fingerprint: int, checksum: int) -> None:
        self._memory_map, self._fingerprint, self._checksum = memory_map, fingerprint, checksum
        banks = {
            "store": Out(len(memory_map.levels)),
            "index": Out(bits_for(memory_map.levels[-1].size)),
            "node": Out(record_width(memory_map) - 1),
            "generation": Out(GENERATION_WIDTH),
        }
        super().__init__(BUS_MEMBERS | banks)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        record = Signal(max(record_width(self._memory_map), WORD), reset_less=True)
        word = record[:WORD]
        # The checksum takes a word in the four clocks from its pulse on: one bit for each.
        summing = Signal(_BYTES, name="summing_byte")
        begin, data, commit = self._writes(m, record, summing)
        status = Signal(range(len(Status)))
        at = {state: status == state for state in Status}

        earlier = Signal(_BYTES - 1, name="wrote_data_earlier")
        m.d.sync += earlier.eq(summing)
        m.d.comb += summing.eq(Cat(data, earlier))
        intact = _is_checksum(m, word, begin, summing)

        # Words gather into a record, which is stored in the clock after its last word.
        words = Signal(record_words(self._memory_map), init=1, name="word_of_record")
        level = Signal(len(self.store), init=1)
        storing, ends_level = Signal(name="storing"), record[0]
        with m.If(data & at[Status.WANTS_NODES]):
            m.d.sync += words.eq(words.rotate_left(1))
        is_whole = wire(m, data & at[Status.WANTS_NODES] & words[-1], "record_is_whole")
        m.d.sync += [storing.eq(is_whole), self.store.eq(Mux(is_whole, level, 0))]
        m.d.comb += self.node.eq(record[1:])
        with m.If(storing & ends_level):
            m.d.sync += [level.eq(level.rotate_left(1)), self.index.eq(0)]
        with m.Elif(storing):
            m.d.sync += self.index.eq(self.index + 1)
        with m.If(begin):
            m.d.sync += [words.eq(1), level.eq(1), self.index.eq(0)]

        # Only a commit straight after the last word of an intact image swaps the banks.
        swap = Signal(name="swap")
        m.d.comb += swap.eq(commit & at[Status.WANTS_COMMIT] & intact)
        loading = (status != Status.SWAPPED) & (status < Status.OTHER_CORE)
        steps = [
            (begin, Status.WANTS_FINGERPRINT),
            (data & at[Status.WANTS_FINGERPRINT] & (word == self._fingerprint), Status.WANTS_NODES),
            (data & at[Status.WANTS_FINGERPRINT], Status.OTHER_CORE),
            (storing & ends_level & level[-1], Status.WANTS_CHECKSUM),
            (data & at[Status.WANTS_CHECKSUM], Status.WANTS_COMMIT),
            (swap, Status.SWAPPED),
            ((data | commit) & at[Status.WANTS_COMMIT], Status.CORRUPT),
            (commit & loading | data & (at[Status.IDLE] | at[Status.SWAPPED]), Status.PARTIAL),
        ]
        changes = [
            (f"to_{then.name.lower()}", when, Const(then, len(status))) for when, then in steps
        ]
        m.d.sync += status.eq(_first(m, changes, status))

        generation = Signal(GENERATION_WIDTH, name="swaps", reset_less=True)
        model = Signal(WORD, init=self._checksum, reset_less=True)
        m.d.comb += self.generation.eq(generation)
        with m.If(swap):
            m.d.sync += [generation.eq(generation + 1), model.eq(word)]

        readable = Register.CORE, Register.MODEL, Register.GENERATION, Register.STATUS
        values = Const(self._fingerprint, WORD), model, generation, status
        self._reads(m, dict(zip(readable, values, strict=True)))
        return m

    def _writes(self, m: Module, record: Signal, summing: Value) -> list[Signal]:
        """A pulse for each of BEGIN, DATA and COMMIT, by which a DATA word is in `record`."""
        taking, answering = self.s_axil_awready, self.s_axil_bvalid
        # The next word may come as the last byte is summed, but a commit needs the result.
        must_wait = summing[1] | summing[2] & (self.s_axil_awaddr == Register.COMMIT)
        offered = self.s_axil_awvalid & self.s_axil_wvalid
        accepts = wire(m, offered & ~taking & ~answering & ~must_wait, "accepts")
        m.d.sync += taking.eq(accepts)
        m.d.sync += answering.eq(taking | answering & ~self.s_axil_bready)
        strobes, refused = self.s_axil_wstrb, Signal(name="write_refused")
        with m.If(taking):
            m.d.sync += refused.eq(strobes.any() & ~strobes.all())
        m.d.comb += [self.s_axil_wready.eq(taking), self.s_axil_bresp.eq(Cat(0, refused))]

        # The bus holds a write still until it is taken, so its address is decoded a clock before.
        takes, pulses = {}, []
        for register in (Register.BEGIN, Register.DATA, Register.COMMIT):
            takes[register] = Signal(name=f"takes_{register.name.lower()}")
            pulses.append(Signal(name=f"wrote_{register.name.lower()}"))
            m.d.sync += takes[register].eq(
                accepts & strobes.all() & (self.s_axil_awaddr == register)
            )
            m.d.sync += pulses[-1].eq(takes[register])
        with m.If(takes[Register.DATA]):
            m.d.sync += record.eq(Cat(self.s_axil_wdata, record))
        return pulses

    def _reads(self, m: Module, values: dict[Register, Value]) -> None:
        taking, answering = self.s_axil_arready, self.s_axil_rvalid
        m.d.sync += taking.eq(self.s_axil_arvalid & ~taking & ~answering)
        m.d.sync += answering.eq(taking | answering & ~self.s_axil_rready)
        m.d.comb += self.s_axil_rresp.eq(0)
        choices = [
            (
                f"reads_{register.name.lower()}",
                self.s_axil_araddr == register,
                Cat(value, Const(0, WORD - len(value))),
            )
            for register, value in values.items()
        ]
        with m.If(taking):
            m.d.sync += self.s_axil_rdata.eq(_first(m, choices, Const(0, WORD)))


def _is_checksum(m: Module, word: Value, begin: Value, summing: Value) -> Value:
    """Whether the last word was the CRC-32 of those between `begin` and it.

    It takes the byte of `word` that `summing` marks, since a whole word would need three times the
    LUTs. The answer is right from the second clock after that. Amaranth's own CRC processor gives
    Verilog that Verilator's lint rejects.
    """
    ones = (1 << WORD) - 1
    crc = Signal(WORD, name="crc", init=ones, reset_less=True)
    code = delayed(m, Cat(summing[0] | summing[2], summing[1] | summing[2]), 1, "crc_byte_number")
    octets = [word.word_select(number, 8) for number in range(_BYTES)]
    octet = Multiplexer(_BYTES, _BYTES).chosen(m, code, octets, "crc_byte")
    mixed = lut(m, crc[:8] ^ octet, "crc_xor_byte")
    # A step of a CRC is linear in its register XOR the byte, so zlib can say what each bit does.
    effects = [~zlib.crc32(bytes([1 << bit]), ones) for bit in range(8)]
    step = Cat(
        Cat(bit for bit, effect in zip(mixed, effects, strict=True) if effect >> place & 1).xor()
        for place in range(WORD)
    )
    with m.If(begin):
        m.d.sync += crc.eq(ones)
    with m.Elif(summing.any()):
        m.d.sync += crc.eq(step ^ crc[8:])

    # Any words that end in their own checksum leave the same residue as no words do.
    intact = Signal()
    m.d.sync += intact.eq(crc == ones ^ zlib.crc32(bytes(_BYTES)))
    return intact


def _first(m: Module, choices: list[tuple[str, Value, Value]], otherwise: Value) -> Value:
    """Of each name, condition and value, the first value whose condition holds. With multiplexers,
    Yosys would split the register behind it into single bits, with wires that linters object to."""
    for number, (name, condition, value) in reversed(list(enumerate(choices))):
        holds = Signal(name=f"case{number}_{name}")
        m.d.comb += holds.eq(condition)
        mask = holds.replicate(len(otherwise))
        otherwise = mask & value | ~mask & otherwise
    return otherwise

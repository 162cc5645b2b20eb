"""The AXI4-Lite port that fills a reloadable core's spare bank, and swaps the banks."""

import zlib
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from treegate.hwgen.engines.memory.image import WORD, record_width, record_words
from treegate.hwgen.engines.memory.memory_map import MemoryMap, bits_for
from treegate.hwgen.gateware.signature import BUS_MEMBERS
from treegate.hwgen.model.registers import GENERATION_WIDTH, Register, Status


class Loader(wiring.Component):
    """Takes one word of an image every three clocks at best.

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
        word, begin, data, commit = self._writes(m)
        status = Signal(range(len(Status)))
        at = {state: status == state for state in Status}

        intact = _is_checksum(m, word, begin, data)

        # Words gather into a record, which is stored in the clock after its last word.
        record = Signal(record_width(self._memory_map), reset_less=True)
        words = Signal(record_words(self._memory_map), init=1, name="word_of_record")
        level = Signal(len(self.store), init=1)
        storing, ends_level = Signal(name="storing"), record[0]
        with m.If(data):
            m.d.sync += record.eq(Cat(word, record))
        with m.If(data & at[Status.WANTS_NODES]):
            m.d.sync += words.eq(words.rotate_left(1))
        m.d.sync += storing.eq(data & at[Status.WANTS_NODES] & words[-1])
        m.d.comb += [self.node.eq(record[1:]), self.store.eq(Mux(storing, level, 0))]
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
        last_word = Signal(WORD, reset_less=True)
        model = Signal(WORD, init=self._checksum, reset_less=True)
        m.d.comb += self.generation.eq(generation)
        with m.If(data):
            m.d.sync += last_word.eq(word)
        with m.If(swap):
            m.d.sync += [generation.eq(generation + 1), model.eq(last_word)]

        readable = Register.CORE, Register.MODEL, Register.GENERATION, Register.STATUS
        values = Const(self._fingerprint, WORD), model, generation, status
        self._reads(m, dict(zip(readable, values, strict=True)))
        return m

    def _writes(self, m: Module) -> list[Signal]:
        """The word written, and a pulse for each of BEGIN, DATA and COMMIT."""
        taking, answering = self.s_axil_awready, self.s_axil_bvalid
        offered = self.s_axil_awvalid & self.s_axil_wvalid
        m.d.sync += taking.eq(offered & ~taking & ~answering)
        m.d.sync += answering.eq(taking | answering & ~self.s_axil_bready)
        strobes, refused = self.s_axil_wstrb, Signal(name="write_refused")
        with m.If(taking):
            m.d.sync += refused.eq(strobes.any() & ~strobes.all())
        m.d.comb += [self.s_axil_wready.eq(taking), self.s_axil_bresp.eq(Cat(0, refused))]

        word, pulses = Signal(WORD, name="word", reset_less=True), []
        m.d.sync += word.eq(self.s_axil_wdata)
        for register in (Register.BEGIN, Register.DATA, Register.COMMIT):
            pulses.append(pulse := Signal(name=f"wrote_{register.name.lower()}"))
            m.d.sync += pulse.eq(
                taking & self.s_axil_wstrb.all() & (self.s_axil_awaddr == register)
            )
        return [word, *pulses]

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


def _is_checksum(m: Module, word: Value, begin: Value, data: Value) -> Value:
    """Whether the latest word was the CRC-32 of those between `begin` and it.

    Amaranth's own CRC processor gives Verilog that Verilator's lint rejects.
    """
    ones = (1 << WORD) - 1
    # A step of a CRC is linear in its register XOR the word, so zlib can say what each bit does.
    effects = [~zlib.crc32((1 << bit).to_bytes(4, "little"), ones) for bit in range(WORD)]
    crc, mixed = Signal(WORD, name="crc", reset_less=True), Signal(WORD, name="crc_xor_word")
    step = Cat(
        Cat(bit for bit, effect in zip(mixed, effects, strict=True) if effect >> place & 1).xor()
        for place in range(WORD)
    )
    intact = Signal()
    m.d.comb += mixed.eq(crc ^ word)
    with m.If(begin):
        m.d.sync += crc.eq(ones)
    with m.Elif(data):
        m.d.sync += [crc.eq(step), intact.eq(mixed.all())]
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

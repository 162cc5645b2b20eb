"""The pipeline that walks a tree through its levels' memories."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring

from treegate.hwgen.engines.memory.image import load_image
from treegate.hwgen.engines.memory.loader import Loader
from treegate.hwgen.engines.memory.memory_map import Level, MemoryMap, bits_for
from treegate.hwgen.gateware.signature import core_signature, forward_bus
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.registers import GENERATION_WIDTH, checksum

# How the names of the memories that belong in block RAM start.
BLOCK = "block_level"
# Up to this many words cost less in LUTs than a block is worth.
_MOST_WORDS_IN_LOGIC = 8
# The bits of a key that are compared in the clock that selects it.
_CHUNK = 8


@dataclass(frozen=True)
class _Flow:
    """A flow at one clock, by feature: its key from bit `lowest` up, and its missing flag."""

    keys: dict[int, Value]
    lowest: dict[int, int]
    gaps: dict[int, Value]

    def bits_from(self, feature: int, bit: int) -> Value:
        return self.keys[feature][bit - self.lowest[feature] :]


class MemoryCore(wiring.Component):
    """Classifies one flow per clock, `memory_map.latency` clocks after it enters. It never stalls.

    In each level, one clock reads the node; one selects its feature's key; and the comparison
    then gives the next level's address. Block RAM's output is slow, so there a further clock
    only registers the node. The keys, which are most of the flip-flops, thus wait
    two or three clocks a level. The class then waits until the latency is three clocks a level,
    which stored bundles rely on.

    Ports:
        in_valid, one for each feature and missing flag: a flow, sampled on every clock.
        out_valid, out_class: its verdict.
        out_generation: if reloadable, the number of swaps before the flow entered.
        s_axil_*: if reloadable, the `Loader`'s bus.

    Reset clears only the valid flags and a load in progress.
    """

    def __init__(self, interface: Interface, memory_map: MemoryMap) -> None:
        self._memory_map, self._loader = memory_map, None
        if memory_map.capacity:
            image = load_image(interface, memory_map)
            self._loader = Loader(memory_map, interface.fingerprint, checksum(image))
        super().__init__(
            core_signature(memory_map.inputs, memory_map.class_width, bool(memory_map.capacity))
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        memory_map = self._memory_map

        # The valid flag travels beside its flow, and so does the bank that was active as it came.
        valid = Signal(memory_map.latency, name="valid_by_stage")
        m.d.sync += valid.eq(Cat(self.in_valid, valid[:-1]))
        m.d.comb += self.out_valid.eq(valid[-1])
        banks = self._banks(m, self._loader) if self._loader else Cat()

        flow = _Flow(
            keys={
                feature: _key(getattr(self, port.port), port, memory_map.key_widths[feature])
                for feature, port in enumerate(memory_map.inputs)
            },
            lowest=dict.fromkeys(range(len(memory_map.inputs)), 0),
            gaps={
                feature: getattr(self, port.missing_port)
                for feature, port in enumerate(memory_map.inputs)
                if port.missing_port
            },
        )
        index: Value = Cat()
        verdict: Value | None = None
        done: Value = Const(0, 1)
        age = 0  # the clocks since the flow came in, when `index` is known
        for number, level in enumerate(memory_map.levels):
            name = f"level{number}"
            address = Cat(banks[age : age + 1], index[: bits_for(level.size)])
            reading = 2 if self._in_block(level) else 1
            word = _delayed(m, self._read(m, number, address), reading, f"{name}_node")
            node = _fields(level, word)
            flow = self._carried(m, flow, number, reading + bool(number))
            goes_right = _goes_right(m, level, node, flow, name, in_chunks=bool(self._loader))
            left, right = (
                _delayed(m, node[side], 1, f"{name}_{side}") for side in ("left", "right")
            )
            child = _wire(m, Mux(goes_right, right, left), f"{name}_child")
            age += reading + 1

            # A flow that has reached its leaf carries its class past the remaining levels.
            index = child[: level.index_width]
            if verdict is None:
                verdict, done = index[: memory_map.class_width], child[-1]
            else:
                verdict = _delayed(m, verdict, reading + 1, f"{name}_verdict")
                done = _delayed(m, done, reading + 1, f"{name}_done")
                verdict = _wire(m, Mux(done, verdict, index[: len(verdict)]), f"{name}_class")
                done |= child[-1]

        assert verdict is not None
        m.d.comb += self.out_class.eq(_delayed(m, verdict, memory_map.latency - age, "verdict"))
        return m

    def _carried(self, m: Module, flow: _Flow, number: int, clocks: int) -> _Flow:
        """The flow some clocks later, with only the bits that a level from `number` on compares."""
        later = _Flow({}, _lowest_bits(self._memory_map.levels[number:]), {})
        for feature, lowest in later.lowest.items():
            name = f"level{number}_{self._memory_map.inputs[feature].port}"
            later.keys[feature] = _delayed(
                m, flow.bits_from(feature, lowest), clocks, f"{name}_key"
            )
            if feature in flow.gaps:
                later.gaps[feature] = _delayed(m, flow.gaps[feature], clocks, f"{name}_gap")
        return later

    def _in_block(self, level: Level) -> bool:
        return level.size * (2 if self._loader else 1) > _MOST_WORDS_IN_LOGIC

    def _banks(self, m: Module, loader: Loader) -> Value:
        """Wire the loader in; gives the bank of the flow in each stage, from the ports on."""
        m.submodules.loader = loader
        forward_bus(m, self, loader)
        active = loader.generation[0]
        banks = Signal(self._memory_map.latency - 1, name="bank_by_stage", reset_less=True)
        m.d.sync += banks.eq(Cat(active, banks[:-1]))

        # At most one swap is ever on its way down the pipeline.
        generation = Signal(GENERATION_WIDTH, name="verdict_generation", reset_less=True)
        with m.If(banks[-1] == active):
            m.d.sync += generation.eq(loader.generation)
        m.d.comb += self.out_generation.eq(generation)
        return Cat(active, banks)

    def _read(self, m: Module, number: int, address: Value) -> Value:
        """The word at an address of a level's memory, without a clock."""
        level, loader = self._memory_map.levels[number], self._loader
        if not len(address):
            return Const(level.words[0], level.width)
        words, depth = level.words, level.size
        if loader:  # the bank is an address's lowest bit
            words, depth = [half for word in words for half in (word, 0)], 2 * depth
        in_block = self._in_block(level)
        style = block_style(self._memory_map) if in_block else {}
        nodes = memory.Memory(shape=level.width, depth=depth, init=words, attrs=style)
        m.submodules[f"{BLOCK if in_block else 'logic_level'}{number}"] = nodes
        read = nodes.read_port(domain="comb")
        read.addr.name, read.data.name = f"level{number}_address", f"level{number}_word"
        m.d.comb += read.addr.eq(address)
        if loader:
            write = nodes.write_port()
            m.d.comb += [
                write.addr.eq(Cat(~loader.generation[0], loader.index)),
                write.data.eq(loader.node),
                write.en.eq(loader.store[number]),
            ]
        return read.data


def block_style(memory_map: MemoryMap) -> dict[str, str | int]:
    """The attributes that ask synthesis for block RAM: Vivado's and Yosys's, then Quartus's.

    Flows never read the bank that is being written, so no logic need guard against that.
    Quartus names only a family's own blocks; on other families it warns, and chooses for itself.
    """
    if memory_map.capacity:
        return {"ram_style": "block", "no_rw_check": 1, "ramstyle": "no_rw_check"}
    return {"rom_style": "block", "romstyle": "M10K"}


def _key(word: Value, port: Input, width: int) -> Value:
    """A port's word as an unsigned number that rises with the feature."""
    low, top = word[:-1], word[-1]
    if port.sign_magnitude:
        low = low ^ top.replicate(len(low))
    key = Cat(low, ~top if port.has_sign else top)
    return Cat(key[: width - 1], key[width - 1 :].any()) if width < len(key) else key


def _fields(level: Level, word: Value) -> dict[str, Value]:
    fields = {}
    for field, width in level.fields.items():
        fields[field], word = word[:width], word[width:]
    return fields


def _goes_right(
    m: Module, level: Level, node: dict[str, Value], flow: _Flow, name: str, in_chunks: bool
) -> Value:
    """A clock later, whether the flow fails the node's test."""
    compared = [flow.bits_from(feature, bits.start) for feature, bits in level.keys.items()]
    key, threshold = _selected(m, node["select"], compared, f"{name}_key"), node["threshold"]
    if in_chunks:
        goes_right = _above_in_chunks(m, key, threshold, name)
    else:
        key = _delayed(m, key, 1, f"{name}_selected")
        goes_right = key > _delayed(m, threshold, 1, f"{name}_threshold")
    if level.has_gaps:
        flags = [flow.gaps.get(feature, Const(0, 1)) for feature in level.keys]
        gap = _selected(m, node["select"], flags, f"{name}_gap")
        gap, gap_left = _delayed(m, Cat(gap, node["gap_left"]), 1, f"{name}_gap_and_left")
        goes_right = Mux(gap, ~gap_left, goes_right)
    return _wire(m, goes_right, f"{name}_goes_right")


def _above_in_chunks(m: Module, key: Value, threshold: Value, name: str) -> Value:
    """A clock later, `key > threshold`. Only two bits of each chunk need a register.

    It takes more LUTs than one comparison, so it pays only on a reloadable core's whole keys.
    """
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(key), _CHUNK)]
    is_above = _delayed(m, Cat(key[c] > threshold[c] for c in chunks), 1, f"{name}_above")
    so_far = is_above[0]
    if len(chunks) > 1:
        is_equal = _delayed(m, Cat(key[c] == threshold[c] for c in chunks[1:]), 1, f"{name}_equal")
        for above, equal in zip(is_above[1:], is_equal, strict=True):
            so_far = above | (equal & so_far)
    return so_far


def _lowest_bits(levels: Sequence[Level]) -> dict[int, int]:
    """For each feature that the levels test, the lowest bit of its key that they compare."""
    lowest: dict[int, int] = {}
    for feature, bits in (key for level in levels for key in level.keys.items()):
        lowest[feature] = min(bits.start, lowest.get(feature, bits.start))
    return lowest


def _selected(m: Module, select: Value, keys: list[Value], name: str) -> Value:
    """The key that `select` numbers, at the top of a word as wide as the first."""
    for bit in range(len(select)):
        for place in range(0, len(keys) - (1 << bit), 2 << bit):
            wide, narrow = keys[place], keys[place + (1 << bit)]
            top = Mux(select[bit], narrow, wide[-len(narrow) :])
            keys[place] = Cat(wide[: -len(narrow)], _wire(m, top, f"{name}_mux{bit}_{place}"))
    return _wire(m, keys[0], name)


def _wire(m: Module, value: Value, name: str) -> Value:
    """Amaranth writes an unnamed expression out again wherever a part of it is used."""
    wire = Signal(len(value), name=name)
    m.d.comb += wire.eq(value)
    return wire


def _delayed(m: Module, value: Value, clocks: int, name: str) -> Value:
    for clock in range(1, clocks + 1):
        register = Signal(len(value), name=f"{name}_s{clock}", reset_less=True)
        m.d.sync += register.eq(value)
        value = register
    return value

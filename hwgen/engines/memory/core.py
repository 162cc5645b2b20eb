"""The pipeline that walks a tree through its levels' memories."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring

from treegate.hwgen.engines.memory.comparator import Order, chunk_orders, is_above
from treegate.hwgen.engines.memory.image import load_image
from treegate.hwgen.engines.memory.loader import Loader
from treegate.hwgen.engines.memory.memory_map import Level, MemoryMap
from treegate.hwgen.engines.memory.signals import delayed, wire
from treegate.hwgen.engines.memory.slack import with_slack
from treegate.hwgen.gateware.signature import core_signature, forward_bus
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.registers import GENERATION_WIDTH, checksum

# How the names of the memories that belong in block RAM start.
BLOCK = "block_level"
# Up to this many words cost less in LUTs than a block is worth.
_MOST_WORDS_IN_LOGIC = 8


@dataclass(frozen=True)
class _Flow:
    """A flow at one clock, by feature: its key from bit `lowest` up, and its missing flag."""

    keys: dict[int, Value]
    lowest: dict[int, int]
    gaps: dict[int, Value]

    def bits_from(self, feature: int, bit: int) -> Value:
        return self.keys[feature][bit - self.lowest[feature] :]


class MemoryCore(wiring.Component):
    """Classifies one flow per clock, `interface.latency` clocks after it enters. It never stalls.

    The keys wait beside the flow and are most of the flip-flops, so a level takes only two clocks.
    In the first, the node's word comes out of its memory, which is slow. The parent has already
    named its feature, so that key is selected meanwhile, and then the two are compared in chunks.
    In the second, the chunks are joined and choose a child, which is the next level's address.
    A node that names its own feature takes a clock more.

    Ports:
        in_valid, one for each feature and missing flag: a flow, sampled on every clock.
        out_valid, out_class: its verdict.
        out_generation: if reloadable, the number of swaps before the flow entered.
        s_axil_*: if reloadable, the `Loader`'s bus.

    Reset clears only the valid flags and a load in progress.
    """

    def __init__(self, interface: Interface, memory_map: MemoryMap) -> None:
        self._memory_map, self._latency, self._loader = memory_map, interface.latency, None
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
        valid = Signal(self._latency, name="valid_by_stage")
        m.d.sync += valid.eq(Cat(with_slack(m, self.in_valid), valid[:-1]))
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
        flow, age = self._carried(m, flow, 0, 1), 1  # the clocks since the flow came in
        word = self._root(m, banks)
        select, arrival = Cat(), None
        for number, level in enumerate(memory_map.levels):
            name, node = f"level{number}", _fields(level, word)
            if level.has_own_select:
                select = node["select"]
            goes_right = self._goes_right(m, level, node, select, flow, name)
            child = _child(m, level, node, goes_right, arrival, name)
            onward = child
            if level.following and level.following.has_own_select:
                onward = Cat(child[: level.class_width], child[-1])
            arrival = delayed(m, onward, 1, f"{name}_child")
            age += 2
            if level.following is None:
                break

            base = delayed(m, node["base"], 1, f"{name}_base")
            address = Cat(banks[age - 1 : age], child[: level.index_width], base)
            word, select = self._read(m, number + 1, address), arrival[level.index_width :]
            wait = int(level.following.has_own_select)
            word = delayed(m, word, wait, f"level{number + 1}_waiting_node")
            arrival = delayed(m, arrival, wait, f"{name}_waiting_child")
            flow, age = self._carried(m, flow, number + 1, 2 + wait), age + wait

        # A stored bundle's latency may be longer.
        assert arrival is not None
        m.d.comb += self.out_class.eq(delayed(m, arrival, self._latency - age, "verdict"))
        return m

    def _goes_right(
        self, m: Module, level: Level, node: dict[str, Value], select: Value, flow: _Flow, name: str
    ) -> Value:
        """A clock later, whether the flow fails the node's test."""
        keys = [flow.bits_from(feature, bits.start) for feature, bits in level.keys.items()]
        key = level.multiplexer.chosen(m, select, keys, f"{name}_key")
        lut_size = self._memory_map.layout.lut_size
        orders = chunk_orders(m, key, node["threshold"], lut_size, name)
        if level.has_gaps:  # a gap overrules the key, like a chunk above it
            flags = [flow.gaps.get(feature, Const(0, 1)) for feature in level.keys]
            gap = level.multiplexer.chosen(m, select, flags, f"{name}_gap")
            orders.append(Order(gap & ~node["gap_left"], ~gap))
        return is_above(m, orders, lut_size, name)

    def _carried(self, m: Module, flow: _Flow, number: int, clocks: int) -> _Flow:
        """The flow some clocks later, with only the bits that a level from `number` on compares."""
        later = _Flow({}, _lowest_bits(self._memory_map.levels[number:]), {})
        for feature, lowest in later.lowest.items():
            name = f"level{number}_{self._memory_map.inputs[feature].port}"
            later.keys[feature] = delayed(m, flow.bits_from(feature, lowest), clocks, f"{name}_key")
            if feature in flow.gaps:
                later.gaps[feature] = delayed(m, flow.gaps[feature], clocks, f"{name}_gap")
        return later

    def _banks(self, m: Module, loader: Loader) -> Value:
        """Wire the loader in; gives the bank of the flow in each stage, from the ports on."""
        m.submodules.loader = loader
        forward_bus(m, self, loader)
        active = loader.generation[0]
        banks = Signal(self._latency - 1, name="bank_by_stage", reset_less=True)
        m.d.sync += banks.eq(Cat(active, banks[:-1]))

        # At most one swap is ever on its way down the pipeline.
        generation = Signal(GENERATION_WIDTH, name="verdict_generation", reset_less=True)
        with m.If(banks[-1] == active):
            m.d.sync += generation.eq(loader.generation)
        m.d.comb += self.out_generation.eq(generation)
        return Cat(active, banks)

    def _root(self, m: Module, banks: Value) -> Value:
        """The root's word for the flow that came in a clock ago. Registers hold its two banks."""
        level = self._memory_map.levels[0]
        if not self._loader:
            return Const(level.words[0], level.width)
        spare = Signal(level.width, name="level0_spare_node", reset_less=True)
        active = Signal(level.width, name="level0_node", init=level.words[0], reset_less=True)
        with m.If(self._loader.store[0]):
            m.d.sync += spare.eq(self._loader.node)
        with m.If(banks[0] != banks[1]):
            m.d.sync += active.eq(spare)
        return active

    def _read(self, m: Module, number: int, address: Value) -> Value:
        """A clock later, the word at an address of a level's memory."""
        level, loader, name = self._memory_map.levels[number], self._loader, f"level{number}"
        if not len(address):
            return Const(level.words[0], level.width)
        words, depth = level.words, level.size
        if loader:  # the bank is an address's lowest bit
            words, depth = [half for word in words for half in (word, 0)], 2 * depth
        in_block = bool(loader) or depth > _MOST_WORDS_IN_LOGIC
        style = block_style(self._memory_map) if in_block else {}
        nodes = memory.Memory(shape=level.width, depth=depth, init=words, attrs=style)
        m.submodules[f"{BLOCK if in_block else 'logic_level'}{number}"] = nodes
        read = nodes.read_port(domain="comb")
        read.addr.name, read.data.name = f"{name}_address", f"{name}_word"
        if loader:
            write = nodes.write_port()
            m.d.comb += [
                write.addr.eq(Cat(~loader.generation[0], loader.index)),
                write.data.eq(loader.node),
                write.en.eq(loader.store[number]),
            ]
        # A block's register is on its word. In logic, the narrower address takes it.
        m.d.comb += read.addr.eq(delayed(m, address, int(not in_block), f"{name}_address"))
        return delayed(m, read.data, int(in_block), f"{name}_node")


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


def _child(
    m: Module,
    level: Level,
    node: dict[str, Value],
    goes_right: Value,
    arrival: Value | None,
    name: str,
) -> Value:
    """A clock later, the child that the flow goes to. If its `arrival` was a class, it keeps that.

    What is not wanted is cleared as it is registered, which takes no LUT, and the rest is ORed.
    """
    width, sides = level.class_width, []
    for side in ("left", "right"):
        low, high = node[side][:width], node[side][width:]
        if arrival is not None:
            low = Mux(arrival[-1], 0, low)
        sides.append(
            Cat(
                delayed(m, low, 1, f"{name}_{side}_low"), delayed(m, high, 1, f"{name}_{side}_high")
            )
        )
    child = Mux(goes_right, sides[1], sides[0])
    if arrival is not None:
        kept = delayed(m, Mux(arrival[-1], arrival[:width], 0), 1, f"{name}_class")
        if level.following:
            between = Const(0, len(child) - width - 1)
            kept = Cat(kept, between, delayed(m, arrival[-1], 1, f"{name}_done"))
        child |= kept
    return wire(m, child, f"{name}_child")


def _lowest_bits(levels: Sequence[Level]) -> dict[int, int]:
    """For each feature that the levels test, the lowest bit of its key that they compare."""
    lowest: dict[int, int] = {}
    for feature, bits in (key for level in levels for key in level.keys.items()):
        lowest[feature] = min(bits.start, lowest.get(feature, bits.start))
    return lowest

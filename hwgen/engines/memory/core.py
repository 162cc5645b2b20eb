"""The pipeline that walks a tree through its levels' memories."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring

from treegate.hwgen.engines.memory.image import load_image
from treegate.hwgen.engines.memory.layout import CLOCKS_PER_LEVEL, Layout, Level, bits_for
from treegate.hwgen.engines.memory.loader import Loader
from treegate.hwgen.gateware.signature import core_signature, forward_bus
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.registers import GENERATION_WIDTH, checksum

# How the names of the memories that belong in block RAM start.
BLOCK = "block_level"
# Up to this many words cost less in LUTs than a block is worth.
_MOST_WORDS_IN_LOGIC = 8


class MemoryCore(wiring.Component):
    """Classifies one flow per clock, `layout.latency` clocks after it enters. It never stalls.

    A level takes three clocks: one reads the node, one only registers it, since a block RAM's
    output is slow, and one selects its feature. The comparison then gives the next level's address.
    A flow that has reached its leaf carries its class past the remaining levels.

    Ports: those of every core. If the layout has a capacity, also the `Loader`'s bus, and
    `out_generation`: the number of swaps before the flow entered. Reset clears only the valid flags
    and a load in progress.
    """

    def __init__(self, interface: Interface, layout: Layout) -> None:
        self._layout, self._loader = layout, None
        if layout.capacity:
            image = load_image(interface, layout)
            self._loader = Loader(layout, interface.fingerprint, checksum(image))
        super().__init__(core_signature(layout.inputs, layout.class_width, bool(layout.capacity)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        layout = self._layout

        # The valid flag travels beside its flow, and so does the bank that was active as it came.
        valid = Signal(layout.latency, name="valid_by_stage")
        m.d.sync += valid.eq(Cat(self.in_valid, valid[:-1]))
        m.d.comb += self.out_valid.eq(valid[-1])
        banks = self._banks(m, self._loader) if self._loader else Cat()

        keys, gaps = {}, {}
        for feature, port in enumerate(layout.inputs):
            key = _key(getattr(self, port.port), port, layout.key_widths[feature])
            keys[feature] = key, 0
            gaps[feature] = getattr(self, port.missing_port) if port.missing_port else None

        index: Value = Cat()
        verdict: Value | None = None
        done: Value = Const(0, 1)
        for number, level in enumerate(layout.levels):
            name, start = f"level{number}", CLOCKS_PER_LEVEL * number
            address = Cat(banks[start : start + 1], index[: bits_for(level.size)])
            node = _fields(m, level, self._read(m, number, address), name)

            # Only the bits that this level or a later one compares are carried on.
            clocks = CLOCKS_PER_LEVEL if number else CLOCKS_PER_LEVEL - 1
            needed = _lowest_bits(layout.levels[number:])
            for feature, lowest in needed.items():
                (key, held), port = keys[feature], layout.inputs[feature]
                key = _delayed(m, key[lowest - held :], clocks, f"{name}_{port.port}_key")
                keys[feature] = key, lowest
                if (gap := gaps[feature]) is not None:
                    gaps[feature] = _delayed(m, gap, clocks, f"{name}_{port.port}_gap")

            compared = [keys[f][0][bits.start - needed[f] :] for f, bits in level.keys.items()]
            key = _selected(m, node["select"], compared, f"{name}_selected")
            goes_left = key <= node["threshold"]
            if level.has_gaps:
                flags = [Const(0, 1) if (flag := gaps[f]) is None else flag for f in level.keys]
                gap = _selected(m, node["select"], flags, f"{name}_is_gap")
                goes_left = Mux(gap, node["gap_left"], goes_left)
            child = _wire(m, Mux(goes_left, node["left"], node["right"]), f"{name}_child")

            index = child[: level.index_width]
            if verdict is None:
                verdict, done = index[: layout.class_width], child[-1]
            else:
                verdict = _delayed(m, verdict, CLOCKS_PER_LEVEL, f"{name}_verdict")
                done = _delayed(m, done, CLOCKS_PER_LEVEL, f"{name}_done")
                verdict = _wire(m, Mux(done, verdict, index[: len(verdict)]), f"{name}_class")
                done |= child[-1]
                index = Cat(verdict, index[len(verdict) :])

        assert verdict is not None
        m.d.comb += self.out_class.eq(_delayed(m, verdict, 1, "verdict"))
        return m

    def _banks(self, m: Module, loader: Loader) -> Value:
        """Wire the loader in; gives the bank of the flow in each stage, from the ports on."""
        m.submodules.loader = loader
        forward_bus(m, self, loader)
        active = loader.generation[0]
        banks = Signal(self._layout.latency - 1, name="bank_by_stage", reset_less=True)
        m.d.sync += banks.eq(Cat(active, banks[:-1]))

        # At most one swap is ever on its way down the pipeline.
        generation = Signal(GENERATION_WIDTH, name="verdict_generation", reset_less=True)
        with m.If(banks[-1] == active):
            m.d.sync += generation.eq(loader.generation)
        m.d.comb += self.out_generation.eq(generation)
        return Cat(active, banks)

    def _read(self, m: Module, number: int, address: Value) -> Value:
        """The word at an address of a level's memory, without a clock."""
        level, loader = self._layout.levels[number], self._loader
        if not len(address):
            return Const(level.words[0], level.width)
        words, depth = level.words, level.size
        if loader:  # the bank is an address's lowest bit
            words, depth = [half for word in words for half in (word, 0)], 2 * depth
        in_block = depth > _MOST_WORDS_IN_LOGIC
        style = block_style(self._layout) if in_block else {}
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


def block_style(layout: Layout) -> dict[str, str | int]:
    """The attributes that ask synthesis for block RAM: Vivado's and Yosys's, then Quartus's.

    Flows never read the bank that is being written, so no logic need guard against that.
    Quartus names only a family's own blocks; on other families it warns, and chooses for itself.
    """
    if layout.capacity:
        return {"ram_style": "block", "no_rw_check": 1, "ramstyle": "no_rw_check"}
    return {"rom_style": "block", "romstyle": "M10K"}


def _key(word: Value, port: Input, width: int) -> Value:
    """A port's word as an unsigned number that rises with the feature."""
    low, top = word[:-1], word[-1]
    if port.sign_magnitude:
        low = low ^ top.replicate(len(low))
    key = Cat(low, ~top if port.has_sign else top)
    return Cat(key[: width - 1], key[width - 1 :].any()) if width < len(key) else key


def _fields(m: Module, level: Level, word: Value, name: str) -> dict[str, Value]:
    """A node's fields, each in the clock that uses it."""
    word = _delayed(m, word, CLOCKS_PER_LEVEL - 1, f"{name}_node")
    fields = {}
    for field, width in level.fields.items():
        fields[field], word = word[:width], word[width:]
        if width and field != "select":
            fields[field] = _delayed(m, fields[field], 1, f"{name}_{field}")
    return fields


def _lowest_bits(levels: Sequence[Level]) -> dict[int, int]:
    """For each feature that the levels test, the lowest bit of its key that they compare."""
    lowest: dict[int, int] = {}
    for feature, bits in (key for level in levels for key in level.keys.items()):
        lowest[feature] = min(bits.start, lowest.get(feature, bits.start))
    return lowest


def _selected(m: Module, select: Value, keys: list[Value], name: str) -> Value:
    """A clock later, the key that `select` numbers, at the top of a word as wide as the first."""
    for bit in range(len(select)):
        for place in range(0, len(keys) - (1 << bit), 2 << bit):
            wide, narrow = keys[place], keys[place + (1 << bit)]
            top = Mux(select[bit], narrow, wide[-len(narrow) :])
            keys[place] = Cat(wide[: -len(narrow)], _wire(m, top, f"{name}_mux{bit}_{place}"))
    return _delayed(m, keys[0], 1, name)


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

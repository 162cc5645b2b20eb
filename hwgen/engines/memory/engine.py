"""The memory engine behind the `Engine` protocol."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from treegate.hwgen.cost.synthesis import Area
from treegate.hwgen.cost.targets import Target
from treegate.hwgen.engines.base import Compiled, Engine
from treegate.hwgen.engines.memory.core import BLOCK, MemoryCore, block_style
from treegate.hwgen.engines.memory.image import load_image
from treegate.hwgen.engines.memory.memory_map import MemoryMap, latency_of, map_tree
from treegate.hwgen.engines.memory.signals import KEPT
from treegate.hwgen.gateware.listing import Part
from treegate.hwgen.gateware.verilog import core_verilog
from treegate.hwgen.model.capacity import MAX_LEVELS, CapacityError, Layout, with_room
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.integer import integer_model
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.quantize import Column, choose_inputs, thresholds_of
from treegate.hwgen.model.tree import Tree
from treegate.hwgen.options import Hardware

_BLOCK_MEMORY = re.compile(rf"^  (reg \[\d+:0\] {BLOCK}\d+ \[)", re.MULTILINE)
_KEPT_WIRE = re.compile(rf"^  (wire (?:\S+ )?\w+{KEPT}\b)", re.MULTILINE)
_WORD = re.compile(rf"^    {BLOCK}\d+\[(?P<address>\d+)\] = \d+'h\w+;\n", re.MULTILINE)
_WORDS_IN_PIECE = 32
_SLACK = (
    "A slow chain on which nothing depends, so synthesis deletes it. Until then it keeps Yosys\n"
    "from doubling the LUTs above for a speed that block RAM cannot use."
)


class MemoryEngine(Engine):
    """A single tree in block RAM, one memory for each level. Its cores can be reloadable."""

    max_latency = latency_of(MAX_LEVELS, Layout.FIRST)
    has_estimate = False
    unprovable = "`formal` cannot cover the memory engine"

    @classmethod
    def check_model(cls, trees: int, max_luts: int | None = None) -> None:
        if trees > 1:
            raise ValueError(f"the memory engine takes a single tree, not an ensemble of {trees}")
        if max_luts is not None:
            raise ValueError(
                "the memory engine keeps its tree in block RAM, so it takes no `max_luts`"
            )

    @classmethod
    def compile(
        cls, trees: Trees, classes: tuple[Label, ...], columns: Sequence[Column], hardware: Hardware
    ) -> Compiled:
        cls.check_model(len(trees))
        layout = Layout.for_luts(hardware.device.lut_size)
        if hardware.reloadable:
            memory_map = _with_room(trees[0], columns, hardware, layout)
        else:
            inputs = choose_inputs(columns, *trees)
            memory_map = map_tree(integer_model(trees[0], inputs), layout)
        outside = hardware.name, memory_map.inputs, classes, memory_map.latency, hardware.user_width
        interface = Interface(*outside, engine="memory", capacity=memory_map.capacity)
        return interface, _verilog(interface, memory_map)

    @cached_property
    def memory_map(self) -> MemoryMap:
        """Where the tree is kept; CapacityError if a reloadable core has no room for it."""
        for feature, port in enumerate(self.interface.inputs):
            for threshold in thresholds_of(feature, self.trees):
                if not port.can_test(threshold):
                    raise CapacityError(
                        f"the tree tests {port.feature!r} at {threshold:.10g}, but the core's "
                        f"{port} port holds {port.range_text} (`width`)"
                    )
        model = integer_model(self.trees[0], self.interface.inputs)
        # Layouts differ in nothing that shows outside a core with no image.
        return map_tree(model, self.interface.capacity or Layout.LUT6)

    def component(self) -> MemoryCore:
        return MemoryCore(self.interface, self.memory_map)

    def verilog(self) -> str:
        return _verilog(self.interface, self.memory_map)

    def estimate(self, lut_size: int) -> int:
        raise ValueError(
            "only the network engine has an estimate; count a memory core by synthesis"
        )

    def count(self, core: str, device: Target) -> Area:
        # Yosys takes half a second to spell out the contents of each Xilinx block RAM. They change
        # no count once the memories have been optimized, so from there on they are left out.
        if device.synthesis.startswith("synth_xilinx"):
            steps = (
                f"{device.synthesis} -top {self.interface.core_name} -run :map_memory",
                "setparam -set INIT 1'x a:rom_style=block a:ram_style=block",
                f"{device.synthesis} -run map_memory:",
            )
            device = replace(device, synthesis="; ".join(steps))
        return super().count(core, device)

    def black_box(self, core: str) -> str:
        return _WORD.sub("", core)  # Yosys takes minutes to read the words of a large core

    def figures(self) -> dict[str, int]:
        memory_map = self.memory_map
        sizes = {"levels": len(memory_map.levels), "nodes": memory_map.nodes}
        return sizes | {"memory_bits": memory_map.memory_bits}

    def summary(self) -> dict[str, str]:
        memory_map = self.memory_map
        return {
            "Memory": f"{memory_map.nodes:,} nodes in {memory_map.memory_bits:,} bits",
            "Capacity": str(
                memory_map.capacity or f"{len(memory_map.levels)} levels, not reloadable"
            ),
        }

    def data_sheet(self) -> str:
        return (
            "## Memory\n\n"
            "The tree is held in inferred block RAM, one memory for each level: "
            "{nodes:,} nodes in\n{levels} levels, {memory_bits:,} bits before rounding to whole "
            "blocks. The Verilog gives the\nmemories' contents at power-up, so the device must be "
            "one that initializes its RAM.\n\n"
        ).format_map(self.figures())

    def image(self) -> bytes:
        if not self.interface.capacity:
            return super().image()
        return load_image(self.interface, self.memory_map)


def _with_room(
    tree: Tree, columns: Sequence[Column], hardware: Hardware, layout: Layout
) -> MemoryMap:
    """A core with room for later trees."""
    for column in columns:
        if column.kind == "real" and isinstance(column.width, int):
            raise ValueError(
                f"a reloadable core takes {column.name!r} as float32, so it can be given no width"
            )
    model = integer_model(tree, choose_inputs(columns, tree, reloadable=True))
    sizes = [level.size for level in map_tree(model).levels]
    return map_tree(model, with_room(sizes, hardware.levels, hardware.level_nodes, layout))


def _verilog(interface: Interface, memory_map: MemoryMap) -> str:
    style = ", ".join(f"{name} = {value!r}" for name, value in block_style(memory_map).items())
    # Keys wait through long runs of registers, for which a shift register is a real saving.
    text = core_verilog(
        interface, MemoryCore(interface, memory_map), _part_of, keep_registers=False
    )
    text = _KEPT_WIRE.sub(r"  (* keep *) \1", _WORD.sub(_in_pieces, text))
    return _BLOCK_MEMORY.sub(r"  (* {} *)\n  \1".format(style.replace("'", '"')), text)


def _part_of(name: str) -> Part | None:
    if level := re.match(r"(?:block_|logic_)?level(\d+)", name):
        steps = "read the node, select its feature's key, compare, and go to a child"
        return Part(1 + int(level[1]), f"Level {level[1]}: {steps}.")
    if name.startswith(("loader", "s_axil")):
        return Part(-1, "The loader: the AXI4-Lite port, which fills the spare bank and swaps.")
    if name.startswith("slack"):
        return Part(MAX_LEVELS + 2, _SLACK)
    if name.endswith("_by_stage"):
        return Part(0, "What travels beside each flow.")
    return Part(MAX_LEVELS + 1, "The verdict.") if name.startswith(("out_", "verdict")) else None


def _in_pieces(word: re.Match[str]) -> str:
    """Yosys reads an `initial` block in a time that grows with the square of its length."""
    address = int(word["address"])
    starts_piece = address and not address % _WORDS_IN_PIECE
    return f"  end\n  initial begin\n{word[0]}" if starts_piece else word[0]

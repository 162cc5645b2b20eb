"""A tree as the Verilog of a memory-engine core: a new core, or one that is already built."""

import re
from collections.abc import Sequence

from treegate.hwgen.engines.memory.capacity import with_room
from treegate.hwgen.engines.memory.engine import BLOCK, MemoryCore, block_style
from treegate.hwgen.engines.memory.layout import CapacityError, Layout, lay_out
from treegate.hwgen.gateware.verilog import core_verilog
from treegate.hwgen.model.formats import Input, splits_numbers
from treegate.hwgen.model.integer import integer_model
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.quantize import Column, choose_inputs, thresholds_of
from treegate.hwgen.model.tree import Tree

_BLOCK_MEMORY = re.compile(rf"^  (reg \[\d+:0\] {BLOCK}\d+ \[)", re.MULTILINE)
_CONTENTS = re.compile(rf"^    {BLOCK}\d+\[([1-9]\d*)\] = ", re.MULTILINE)
_WORD = re.compile(rf"^    {BLOCK}\d+\[\d+\] = \d+'h\w+;\n", re.MULTILINE)
_WORDS_IN_PIECE = 32


def reloadable_layout(
    tree: Tree, columns: Sequence[Column], levels: int | None, level_nodes: int | None
) -> Layout:
    """A core with room for later trees. A real feature's port is float32, since the thresholds of
    a later tree would fall between the steps of a fixed-point one."""
    for column in columns:
        if column.kind == "real" and isinstance(column.width, int):
            raise ValueError(
                f"a reloadable core takes {column.name!r} as float32, so it can be given no width"
            )
    model = integer_model(tree, choose_inputs(columns, tree, widest_fixed=0))
    sizes = [level.size for level in lay_out(model).levels]
    return lay_out(model, with_room(sizes, levels, level_nodes))


def layout_within(tree: Tree, interface: Interface) -> Layout:
    """`tree` in a reloadable core that exists, whose features and classes it already has."""
    for feature, port in enumerate(interface.inputs):
        if port.kind == "integer":
            _check_range(port, list(filter(splits_numbers, thresholds_of(feature, [tree]))))
    return lay_out(integer_model(tree, interface.inputs), interface.capacity)


def memory_verilog(interface: Interface, layout: Layout) -> str:
    style = ", ".join(f"{name} = {value!r}" for name, value in block_style(layout).items())
    text = core_verilog(interface, MemoryCore(interface, layout))
    text = _CONTENTS.sub(_in_pieces, text)
    return _BLOCK_MEMORY.sub(r"  (* {} *)\n  \1".format(style.replace("'", '"')), text)


def without_contents(verilog: str) -> str:
    """A core with its block memories blank. Yosys takes minutes to read those of a large one."""
    return _WORD.sub("", verilog)


def _in_pieces(word: re.Match[str]) -> str:
    """Yosys reads an `initial` block in a time that grows with the square of its length."""
    return word[0] if int(word[1]) % _WORDS_IN_PIECE else f"  end\n  initial begin\n{word[0]}"


def _check_range(port: Input, thresholds: list[float]) -> None:
    """A value past the port's end is sent as that end, so a threshold out there would be missed."""
    low, high = port.levels
    for threshold in (*thresholds[:1], *thresholds[-1:]):
        if not low <= port.bound(threshold) < high:
            raise CapacityError(
                f"the tree tests {port.feature!r} at {threshold:.10g}, but the core's {port} port "
                f"holds {low:,} to {high:,} (--width)"
            )

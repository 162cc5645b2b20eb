"""A tree as one memory for each level, worked out before any gateware is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from treegate.hwgen.engines.memory.rebalance import Diagram, Levels, Node, Test
from treegate.hwgen.model.capacity import MAX_LEVELS, MAX_NODES, Capacity, CapacityError
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.tree import LEAF

CLOCKS_PER_LEVEL = 3
# Rebalancing may leave a tree with this many times its own tests: the first, unless only a later
# one brings it within the limit of levels.
_GROWTHS = (1.25, 2, 4, 8)


@dataclass(frozen=True)
class Level:
    """One level's memory, of `size` words to a bank, and the `nodes` that it starts with.

    `keys` are the features that it can test, widest first, each with the bits of its key that are
    compared. A child is an index of `index_width` bits, under a bit that makes it a class; the last
    level has only classes, and so no such bit.
    """

    size: int
    keys: Mapping[int, range]
    has_gaps: bool
    index_width: int
    is_last: bool
    nodes: Sequence[Node]

    @cached_property
    def fields(self) -> dict[str, int]:
        """The widths of a word's fields, lowest first."""
        return {
            "left": self.index_width + (not self.is_last),
            "right": self.index_width + (not self.is_last),
            "select": bits_for(len(self.keys)),
            "gap_left": int(self.has_gaps),
            "threshold": max(map(len, self.keys.values())),
        }

    @property
    def width(self) -> int:
        return sum(self.fields.values())

    @cached_property
    def words(self) -> list[int]:
        select = {feature: index for index, feature in enumerate(self.keys)}
        words, leaf = [], (not self.is_last) << self.index_width
        for (feature, last, gap_left), *children in self.nodes:
            # A narrow key is compared at the top of the word. The threshold has ones below it, so
            # the multiplexer may put anything there, and needs no input for those bits.
            bits = self.keys[feature]
            below = self.fields["threshold"] - len(bits)
            compared = min(last, (1 << bits.stop) - 1) >> bits.start
            threshold = ((compared + 1) << below) - 1
            left, right = (c if c >= 0 else ~c | leaf for c in children)
            word = 0
            values = threshold, gap_left, select[feature], right, left
            for value, width in zip(values, reversed(self.fields.values()), strict=True):
                word = word << width | value
            words.append(word)
        return words


@dataclass(frozen=True)
class MemoryMap:
    """A feature's *key* is its word in numeric order from 0, in `key_widths` bits. Where that is
    narrower than the port, the key's top bit stands for all the bits above every threshold."""

    inputs: tuple[Input, ...]
    class_width: int
    key_widths: tuple[int, ...]
    levels: tuple[Level, ...]
    capacity: Capacity | None

    @property
    def latency(self) -> int:
        return CLOCKS_PER_LEVEL * len(self.levels) + 1

    @property
    def nodes(self) -> int:
        return sum(len(level.nodes) for level in self.levels)

    @property
    def memory_bits(self) -> int:
        """Before rounding to whole blocks. A reloadable core has two banks."""
        return sum(level.size * level.width for level in self.levels) * (2 if self.capacity else 1)


def bits_for(choices: int) -> int:
    """The bits that number so many choices: none for a single one."""
    return (choices - 1).bit_length()


def map_tree(model: IntegerModel, capacity: Capacity | None = None) -> MemoryMap:
    """`model` in memories that just hold it, or else in those of a reloadable core."""
    return _fitted(model) if capacity is None else _in_capacity(model, capacity)


def _rebalanced(model: IntegerModel) -> Levels:
    diagram, tests = Diagram(model), sum(left != LEAF for left in model.left)
    for growth in _GROWTHS:
        rows = diagram.shallowest(most_nodes=min(growth * tests, MAX_NODES))
        if len(rows) <= MAX_LEVELS:
            return rows
    raise CapacityError(
        f"the tree has {len(rows):,} levels, and rebalancing does not bring it within the memory "
        f"engine's limit of {MAX_LEVELS}"
    )


def _fitted(model: IntegerModel) -> MemoryMap:
    rows = _rebalanced(model)
    highest = [0] * len(model.inputs)
    for feature, last, _ in (node.test for row in rows for node in row):
        if last < (1 << model.inputs[feature].width) - 1:  # else it only tests for a gap
            highest[feature] = max(highest[feature], last)
    widths = [min(p.width, h.bit_length() + 1) for p, h in zip(model.inputs, highest, strict=True)]

    keys = []
    for row in rows:
        # A key's low bits decide nothing where every threshold has ones.
        starts: dict[int, int] = {}
        for feature, last, _ in (node.test for node in row):
            low_ones = (last ^ (last + 1)).bit_length() - 1
            starts[feature] = min(low_ones, starts.get(feature, widths[feature] - 1))
        keys.append({feature: range(start, widths[feature]) for feature, start in starts.items()})
    levels = _levels(model, rows, list(map(len, rows)), keys)
    return MemoryMap(model.inputs, model.class_width, tuple(widths), levels, None)


def _in_capacity(model: IntegerModel, capacity: Capacity) -> MemoryMap:
    diagram = Diagram(model)
    rows = diagram.levels()
    if len(rows) > capacity.levels or max(map(len, rows)) > capacity.level_nodes:
        rows = diagram.shallowest(most_in_level=capacity.level_nodes)
    if (widest := max(map(len, rows))) > capacity.level_nodes:
        raise CapacityError(
            f"the tree has a level of {widest:,} nodes, but the core's levels hold "
            f"{capacity.level_nodes:,} (`level_nodes`)"
        )
    if len(rows) > capacity.levels:
        raise CapacityError(
            f"the tree needs {len(rows):,} levels even when rebalanced, but the core has "
            f"{capacity.levels} (`levels`)"
        )
    # An image has a node for every level, even one that no flow reaches.
    rows += [[Node(Test(0, 0, False), ~0, ~0)]] * (capacity.levels - len(rows))
    widths = tuple(port.width for port in model.inputs)
    keys = [dict(enumerate(map(range, widths)))] * capacity.levels
    levels = _levels(model, rows, capacity.sizes, keys)
    return MemoryMap(model.inputs, model.class_width, widths, levels, capacity)


def _levels(
    model: IntegerModel, rows: Levels, sizes: list[int], keys: list[dict[int, range]]
) -> tuple[Level, ...]:
    return tuple(
        Level(
            size,
            dict(sorted(tested.items(), key=lambda key: (-len(key[1]), key[0]))),
            any(model.inputs[feature].missing_port for feature in tested),
            max(model.class_width, bits_for(next_size or 1)),
            next_size == 0,
            row,
        )
        for row, size, next_size, tested in zip(rows, sizes, [*sizes[1:], 0], keys, strict=True)
    )

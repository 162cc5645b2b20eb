"""A tree as one memory for each level, worked out before any gateware is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise

from treegate.hwgen.engines.memory.multiplexer import Multiplexer
from treegate.hwgen.engines.memory.rebalance import Diagram, Levels, Node, Test
from treegate.hwgen.model.capacity import MAX_LEVELS, MAX_NODES, Capacity, CapacityError, Layout
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.tree import LEAF

# Rebalancing may leave a tree with this many times its own tests: the first, unless only a later
# one brings it within the limit of levels.
_GROWTHS = (1.25, 2, 4, 8)
# The keys in one chain of a multiplexer. Stored images rely on these.
_LONGEST_CHAIN = {Layout.FIRST: 4, Layout.LUT4: 10, Layout.LUT6: 4}


@dataclass(frozen=True)
class Level:
    """One level's memory, of `size` words to a bank, and the `nodes` that it starts with.

    `keys` are the features that it can test, widest first, each with the bits of its key that are
    compared. A node's *select* is the multiplexer's code for its feature.

    A child is a class, under a bit that says so; the last level has only classes, and so no such
    bit. Otherwise it is the low `index_width` bits of an address in the `following` level, and the
    word's `base` gives the rest. Above those bits is that node's select, unless its level
    `has_own_select`.
    """

    size: int
    keys: Mapping[int, range]
    has_gaps: bool
    nodes: Sequence[Node]
    multiplexer: Multiplexer
    has_own_select: bool
    class_width: int
    following: Level | None = field(repr=False)

    @property
    def index_width(self) -> int:
        if self.following is None:
            return 0
        address = bits_for(self.following.size)
        return address if self.following.has_own_select else min(address, 1)

    @cached_property
    def fields(self) -> dict[str, int]:
        """The widths of a word's fields, lowest first."""
        child, base = self.class_width, 0
        if following := self.following:
            select = 0 if following.has_own_select else following.multiplexer.lines
            child = max(child, self.index_width + select) + 1
            base = bits_for(following.size) - self.index_width
        return {
            "left": child,
            "right": child,
            "base": base,
            "select": self.multiplexer.lines if self.has_own_select else 0,
            "gap_left": int(self.has_gaps),
            "threshold": max(map(len, self.keys.values())),
        }

    @property
    def width(self) -> int:
        return sum(self.fields.values())

    @cached_property
    def selects(self) -> dict[int, int]:
        """Each feature's select."""
        return {feature: self.multiplexer.code(place) for place, feature in enumerate(self.keys)}

    @cached_property
    def words(self) -> list[int]:
        return list(map(self._word, self.nodes))

    def _word(self, node: Node) -> int:
        feature, last, gap_left = node.test
        # A narrow key is compared at the top of the word. The threshold has ones below it, so
        # the multiplexer may put anything there, and needs no input for those bits.
        bits = self.keys[feature]
        below = self.fields["threshold"] - len(bits)
        compared = min(last, (1 << bits.stop) - 1) >> bits.start
        values = {
            "left": self._child(node.left),
            "right": self._child(node.right),
            "base": max(node.left, node.right, 0) >> self.index_width,
            "select": self.selects[feature] if self.has_own_select else 0,
            "gap_left": gap_left,
            "threshold": ((compared + 1) << below) - 1,
        }
        word = 0
        for name, width in reversed(self.fields.items()):
            word = word << width | values[name]
        return word

    def _child(self, child: int) -> int:
        following = self.following
        if following is None:
            return ~child
        if child < 0:
            return ~child | 1 << self.fields["left"] - 1
        if following.has_own_select:
            return child
        select = following.selects[following.nodes[child].test.feature]
        return select << self.index_width | child % 2


@dataclass(frozen=True)
class MemoryMap:
    """A feature's *key* is its word in numeric order from 0, in `key_widths` bits. Where that is
    narrower than the port, the key's top bit stands for all the bits above every threshold."""

    inputs: tuple[Input, ...]
    class_width: int
    key_widths: tuple[int, ...]
    levels: tuple[Level, ...]
    layout: Layout
    capacity: Capacity | None

    @property
    def latency(self) -> int:
        return latency_of(len(self.levels), self.layout)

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


def latency_of(levels: int, layout: Layout) -> int:
    """The clocks from a flow to its verdict."""
    return (3 if layout == Layout.FIRST else 2) * levels + 1


def map_tree(model: IntegerModel, room: Capacity | Layout = Layout.LUT6) -> MemoryMap:
    """`model` in a reloadable core's memories, or else in some that just hold it."""
    return _in_capacity(model, room) if isinstance(room, Capacity) else _fitted(model, room)


def _placed(rows: Levels, layout: Layout) -> Levels:
    """The nodes in their places. Two tests with one parent must differ only in the lowest bit of
    their addresses, so a node that is shared is stored again for each other sibling."""
    if layout == Layout.FIRST:
        return rows
    placed, order = [], [0]
    for row, following in pairwise([*rows, []]):
        children = [frozenset(node[1:]) for node in row]
        pairs = dict.fromkeys(pair for pair in children if len(pair) == 2 and min(pair) >= 0)
        bases = {pair: 2 * number for number, pair in enumerate(pairs)}
        next_order = [child for pair in pairs for child in sorted(pair)]
        next_order += sorted(set(range(len(following))).difference(next_order))
        places = {child: place for place, child in enumerate(next_order)}
        moved = []
        for (test, left, right), pair in zip(row, children, strict=True):
            if pair in bases:
                moved.append(Node(test, bases[pair] + (left > right), bases[pair] + (right > left)))
            else:
                moved.append(Node(test, places.get(left, left), places.get(right, right)))
        placed.append([moved[number] for number in order])
        order = next_order
    return placed


def _rebalanced(model: IntegerModel) -> Levels:
    diagram, tests = Diagram(model), sum(left != LEAF for left in model.left)
    for growth in _GROWTHS:
        rows = diagram.shallowest(partial(_has_at_most, min(growth * tests, MAX_NODES)))
        if len(rows) <= MAX_LEVELS:
            return rows
    raise CapacityError(
        f"the tree has {len(rows):,} levels, and rebalancing does not bring it within the memory "
        f"engine's limit of {MAX_LEVELS}"
    )


def _has_at_most(nodes: float, rows: Levels) -> bool:
    return sum(map(len, rows)) <= nodes


def _fitted(model: IntegerModel, layout: Layout) -> MemoryMap:
    rows = _placed(_rebalanced(model), layout)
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
    levels = _levels(model, rows, list(map(len, rows)), keys, layout)
    return MemoryMap(model.inputs, model.class_width, tuple(widths), levels, layout, None)


def _in_capacity(model: IntegerModel, capacity: Capacity) -> MemoryMap:
    def is_narrow_enough(rows: Levels) -> bool:
        return max(map(len, _placed(rows, capacity.layout))) <= capacity.level_nodes

    diagram = Diagram(model)
    rows = diagram.levels()
    if len(rows) > capacity.levels or not is_narrow_enough(rows):
        rows = diagram.shallowest(is_narrow_enough)
    rows = _placed(rows, capacity.layout)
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
    levels = _levels(model, rows, capacity.sizes, keys, capacity.layout)
    return MemoryMap(model.inputs, model.class_width, widths, levels, capacity.layout, capacity)


def _levels(
    model: IntegerModel,
    rows: Levels,
    sizes: list[int],
    keys: list[dict[int, range]],
    layout: Layout,
) -> tuple[Level, ...]:
    levels: list[Level] = []
    for number, tested in reversed(list(enumerate(keys))):
        level = Level(
            size=sizes[number],
            keys=dict(sorted(tested.items(), key=lambda key: (-len(key[1]), key[0]))),
            has_gaps=any(model.inputs[feature].missing_port for feature in tested),
            nodes=rows[number],
            multiplexer=Multiplexer(len(tested), _LONGEST_CHAIN[layout]),
            has_own_select=number == 0 or layout == Layout.FIRST,
            class_width=model.class_width,
            following=levels[0] if levels else None,
        )
        levels.insert(0, level)
    return tuple(levels)

"""A tree as multiplexers: one reduced decision diagram for each bit of the class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from treegate.hwgen.logic.comparators import Comparators
from treegate.hwgen.logic.graph import FALSE, TRUE
from treegate.hwgen.logic.paths import Paths
from treegate.hwgen.logic.sets import Membership
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.tree import LEAF


class _Test(NamedTuple):
    feature: int
    bound: int
    missing_left: bool


class _Exit(NamedTuple):
    """A test on a path: flows that go left (or right, if not `on_left`) leave with `value`."""

    node: int
    on_left: bool
    value: int


def class_bits(
    paths: Paths,
    comparators: Sequence[Comparators | Membership],
    longest_run: int,
    model: IntegerModel,
    codes: Mapping[int, int],
) -> list[int]:
    """The signals that spell `codes[verdict]`, lowest bit first."""
    diagram = _Diagram(model, longest_run)
    roots = [
        diagram.root({verdict: code >> bit & 1 for verdict, code in codes.items()}, bit)
        for bit in range(max(max(codes.values()).bit_length(), 1))
    ]
    signals = [FALSE, TRUE]
    for (test, high, low), number in diagram.numbers.items():
        if isinstance(test, _Test):
            open_bits = diagram.open_bits[number]
            selects = comparators[test.feature].goes_right(test.bound, test.missing_left, open_bits)
        else:
            selects = [signals[test]]
        name = diagram.names[number]
        signals.append(paths.multiplexer(name, selects, signals[high], signals[low]))
    return [signals[root] for root in roots]


class _Diagram:
    """Numbered multiplexers with equal ones merged; 0 and 1 are the constants.

    The tests above a node leave only some low bits of its feature in doubt. A merged multiplexer
    may ignore just the bits that every node merged into it may, so it keeps the largest count.
    """

    def __init__(self, model: IntegerModel, longest_run: int) -> None:
        self._model, self._longest_run = model, longest_run
        self._open_bits, self._decided = what_paths_settle(model)
        self._size = [1] * len(model.left)
        for node in reversed(range(len(model.left))):
            if model.left[node] != LEAF:
                self._size[node] = self._size[model.left[node]] + self._size[model.right[node]]
        self._bit = 0
        self.numbers: dict[tuple[_Test | int, int, int], int] = {}
        self.open_bits = [0, 0]
        self.names = ["", ""]

    def root(self, value_of_class: Mapping[int, int], bit: int) -> int:
        self._bit = bit
        return self._subtree(0, value_of_class)

    def _subtree(self, node: int, value_of_class: Mapping[int, int]) -> int:
        """Walks down the larger side, so recursion is only as deep as log2 of the leaves."""
        model, exits = self._model, []
        while (left := model.left[node]) != LEAF:
            right = model.right[node]
            if node in self._decided:
                node = left if self._decided[node] else right
                continue
            on_left = self._size[left] < self._size[right]
            value = self._subtree(left if on_left else right, value_of_class)
            exits.append(_Exit(node, on_left, value))
            node = right if on_left else left
        return self._path(exits, value_of_class[model.verdict[node]])

    def _path(self, exits: list[_Exit], value: int) -> int:
        while exits and exits[-1].value == value:
            exits.pop()
        if len(exits) <= self._longest_run:
            for step in reversed(exits):
                value = self._step(step, step.value, value)
            return value
        early, late = exits[: len(exits) // 2], exits[len(exits) // 2 :]
        return self._mux(
            self._any(early),
            self._path(early[:-1], early[-1].value),
            self._path(late, value),
            f"node{early[0].node}_bit{self._bit}",
        )

    def _any(self, exits: list[_Exit]) -> int:
        if len(exits) == 1:
            return self._step(exits[0], TRUE, FALSE)
        early, late = self._any(exits[: len(exits) // 2]), self._any(exits[len(exits) // 2 :])
        return self._mux(early, TRUE, late, f"leaves_node{exits[0].node}_to_{exits[-1].node}")

    def _step(self, step: _Exit, leaving: int, staying: int) -> int:
        model, node = self._model, step.node
        flagged = model.inputs[model.feature[node]].missing_port is not None
        test = _Test(model.feature[node], model.bound[node], flagged and model.missing_left[node])
        high, low = (staying, leaving) if step.on_left else (leaving, staying)
        number = self._mux(test, high, low, f"node{node}_bit{self._bit}")
        if high != low:
            self.open_bits[number] = max(self.open_bits[number], self._open_bits[node])
        return number

    def _mux(self, select: _Test | int, high: int, low: int, name: str) -> int:
        if high == low:
            return high
        number = self.numbers.setdefault((select, high, low), len(self.names))
        if number == len(self.names):
            self.names.append(name)
            self.open_bits.append(0)
        return number


def what_paths_settle(model: IntegerModel) -> tuple[dict[int, int], dict[int, bool]]:
    """Each test's bits in doubt, and for tests that the path has decided, whether they pass."""
    open_bits, decided = {}, {}
    pending = [(0, tuple(source.ends for source in model.inputs))]
    while pending:
        node, ranges = pending.pop()
        if model.left[node] == LEAF:
            continue
        feature, bound = model.feature[node], model.bound[node]
        source, (low, high) = model.inputs[feature], ranges[feature]
        lowest = source.ends[0]
        if low <= bound < high:
            open_bits[node] = (low - lowest ^ high - lowest).bit_length()
        else:
            open_bits[node] = source.width
            if source.missing_port is None:
                decided[node] = bound >= high
        sides = (low, min(high, bound)), (max(low, bound + 1), high)
        for child, side in zip((model.left[node], model.right[node]), sides, strict=True):
            pending.append((child, (*ranges[:feature], side, *ranges[feature + 1 :])))
    return open_bits, decided

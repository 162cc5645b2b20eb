"""Trees of fewer levels that give the same verdict to every flow.

Any test can be lifted to the root: each side then holds what is left of the tree once that test's
outcome is known. Nodes that lie across the cut are copied, so levels are bought with nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

from treegate.hwgen.model.capacity import MAX_LEVELS
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.tree import LEAF

_CANDIDATES = 16
# The search settles for what it has after visiting this many nodes: some seconds' work.
_MOST_VISITS = 4_000_000


class Test(NamedTuple):
    """Passed by a port's words up to number `last`, in numeric order from 0, and perhaps a gap."""

    feature: int
    last: int
    gap_left: bool

    def implies(self, other: Test) -> bool:
        same = self.feature == other.feature
        return same and self.last <= other.last and self.gap_left <= other.gap_left


class Node(NamedTuple):
    """A child is a node's number, or `~verdict` for a leaf."""

    test: Test
    left: int
    right: int


# The children of a level's nodes are numbered within the next level.
Levels = list[list[Node]]


class Diagram:
    """A model in which equal subtrees are stored once, as are those that rebalancing makes."""

    def __init__(self, model: IntegerModel) -> None:
        self._numbers: dict[Node, int] = {}
        self._nodes: list[Node] = []
        # For each node and leaf: its height, the tests below it, and a bit for each feature tested.
        self._shape = {~verdict: (0, 0, 0) for verdict in range(model.classes)}
        self._lifted: dict[int, Node] = {}
        self._visits = 0
        self._root = self._read(model)

    def levels(self) -> Levels:
        """The model as it stands."""
        return self._by_level(self._root)

    def shallowest(self, fits: Callable[[Levels], bool]) -> Levels:
        """The fewest levels found that `fits` accepts, or else the model as it stands."""
        best = self.levels()
        low, high = 1, min(len(best) - 1, MAX_LEVELS)
        while low <= high:
            middle = (low + high) // 2
            root = self._within(self._root, middle)
            found = [] if root is None else self._by_level(root)
            if found and fits(found):
                best, high = found, len(found) - 1
            else:
                low = middle + 1
        return best

    def _read(self, model: IntegerModel) -> int:
        made = [~verdict for verdict in model.verdict]
        for node in reversed(range(len(made))):
            if model.left[node] == LEAF:
                continue
            port = model.inputs[model.feature[node]]
            (low, high), bound = port.ends, model.bound[node]
            left, right = made[model.left[node]], made[model.right[node]]
            gap_left = model.missing_left[node]
            if bound < low:  # no number goes left, so turn the test round
                bound, left, right, gap_left = high, right, left, not gap_left
            if bound >= high and (gap_left or not port.missing_port):
                right = left
            gap_left &= bool(port.missing_port)
            test = Test(model.feature[node], min(bound, high) - low, gap_left)
            made[node] = self._add(test, left, right)
        return made[0]

    def _add(self, test: Test, left: int, right: int) -> int:
        if left == right:
            return left
        node = Node(test, left, right)
        number = self._numbers.setdefault(node, len(self._nodes))
        if number == len(self._nodes):
            one, other = self._shape[left], self._shape[right]
            features = one[2] | other[2] | 1 << test.feature
            self._shape[number] = 1 + max(one[0], other[0]), 1 + one[1] + other[1], features
            self._nodes.append(node)
        return number

    def _within(self, node: int, levels: int) -> int | None:
        """An equal node of at most `levels` levels, if one is found."""
        if self._shape[node][0] <= levels:
            return node
        if levels == 1 or (node not in self._lifted and self._visits > _MOST_VISITS):
            return None
        if node not in self._lifted:
            test = self._evenest(node)
            self._lifted[node] = Node(test, *self._cut(node, test))
        test, left, right = self._lifted[node]
        one = self._within(left, levels - 1)
        other = None if one is None else self._within(right, levels - 1)
        return None if one is None or other is None else self._add(test, one, other)

    def _evenest(self, node: int) -> Test:
        """Of the tests on the longest path, one that halves the tree and copies little."""
        test, left, right = self._nodes[node]
        if 4 * min(self._shape[left][1], self._shape[right][1]) > self._shape[node][1]:
            return test
        path, step = [], node
        while step >= 0:
            test, left, right = self._nodes[step]
            path.append(test)
            step = max(left, right, key=self._shape.__getitem__)

        def unevenness(test: Test) -> int:
            known = len(self._nodes)
            score = sum((1 + self._shape[side][1]) ** 2 for side in self._cut(node, test))
            while len(self._nodes) > known:  # forget the nodes of this trial
                del self._numbers[self._nodes.pop()]
            return score

        return min(path[:: max(len(path) // _CANDIDATES, 1)], key=unevenness)

    def _cut(self, root: int, cut: Test) -> tuple[int, int]:
        """What is left of `root` for the flows that pass a test, and for those that fail it."""
        sides: dict[int, tuple[int, int]] = {}
        waiting = [root]  # a stack, since a chain can be too deep for recursion
        while waiting:
            node = waiting[-1]
            if node in sides or not self._shape[node][2] >> cut.feature & 1:
                sides.setdefault(waiting.pop(), (node, node))
                continue
            test, left, right = self._nodes[node]
            passers_go_left, failers_go_right = cut.implies(test), test.implies(cut)
            one = (left, left) if failers_go_right else sides.get(left)
            other = (right, right) if passers_go_left else sides.get(right)
            if one is None or other is None:
                waiting.append(left if one is None else right)
                continue
            sides[waiting.pop()] = (
                one[0] if passers_go_left else self._add(test, one[0], other[0]),
                other[1] if failers_go_right else self._add(test, one[1], other[1]),
            )
        self._visits += len(sides)
        return sides[root]

    def _by_level(self, root: int) -> Levels:
        if root < 0:
            return [[Node(Test(0, 0, False), root, root)]]
        levels, row = [], [root]
        while row:
            nodes = [self._nodes[number] for number in row]
            row = list(dict.fromkeys(child for node in nodes for child in node[1:] if child >= 0))
            place = {number: index for index, number in enumerate(row)}
            levels.append([Node(t, place.get(a, a), place.get(b, b)) for t, a, b in nodes])
        return levels

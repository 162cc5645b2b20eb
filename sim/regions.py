"""A tree as regions of input words: all that stimulus, proof and reports know of its shape.

Nothing here uses the compiler's bounds or logic. A word's *rank* is its place in numeric order,
from 0, and each node's last rank to go left is found by asking scikit-learn's own test.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.tree import LEAF, Tree


class Span(NamedTuple):
    """The ranks from `low` to `high`, if any, and perhaps a gap."""

    low: int
    high: int
    gap: bool


Region = tuple[Span, ...]
GAP = Span(1, 0, True)


class Regions:
    """At node n, ranks of input `feature[n]` up to `last_left[n]` go left; -1 means none."""

    def __init__(self, tree: Tree, inputs: tuple[Input, ...], lone: bool) -> None:
        self.inputs = inputs
        # What a leaf of an ensemble decides is not a class, but which scores are added.
        outcome = tree.verdict if lone else np.unique(tree.shares, axis=0, return_inverse=True)[1]
        self.left, self.right = tree.left.tolist(), tree.right.tolist()
        self.feature, self.verdict = tree.feature.tolist(), outcome.tolist()
        self.gap_left = tree.missing_left.tolist()
        self.everything = tuple(
            Span(0, (1 << i.width) - 1, bool(i.missing_port)) for i in self.inputs
        )
        self.last_left: dict[int, int] = {}
        for index, port in enumerate(self.inputs):
            nodes = tree.tests_of(index)
            thresholds, places = np.unique(tree.threshold[nodes], return_inverse=True)
            bounds = _last_ranks_left(port, thresholds)
            self.last_left.update(zip(nodes.tolist(), (bounds[p] for p in places), strict=True))

    def walk(self, node: int = 0, region: Region | None = None) -> Iterator[tuple[int, Region]]:
        """Each node from `node` down that a flow in `region` can reach, with those flows."""
        waiting = [(node, region or self.everything)]
        while waiting:
            node, region = waiting.pop()
            yield node, region
            if self.left[node] == LEAF:
                continue
            feature, last = self.feature[node], self.last_left[node]
            low, high, gap = region[feature]
            sides = [
                (self.left[node], Span(low, min(high, last), gap and self.gap_left[node])),
                (self.right[node], Span(max(low, last + 1), high, gap and not self.gap_left[node])),
            ]
            if self.left[self.right[node]] != LEAF:  # leaves first, for searches that stop early
                sides.reverse()
            for child, span in sides:
                if span.low <= span.high or span.gap:
                    waiting.append((child, narrowed(region, feature, span)))

    def leaves(self, node: int = 0, region: Region | None = None) -> Iterator[tuple[int, Region]]:
        return (found for found in self.walk(node, region) if self.left[found[0]] == LEAF)

    def thresholds(self) -> Iterator[tuple[int, Region]]:
        """The nodes at which flows can lie on both sides of the threshold."""
        for node, region in self.walk():
            if self.left[node] != LEAF:
                span = region[self.feature[node]]
                if span.low <= self.last_left[node] < span.high:
                    yield node, region


def regions_of(design: Design) -> list[Regions]:
    """One for each of the model's trees."""
    lone = len(design.trees) == 1
    return [Regions(tree, design.interface.inputs, lone) for tree in design.trees]


def narrowed(region: Region, feature: int, span: Span) -> Region:
    """The region with one feature's span replaced."""
    return (*region[:feature], span, *region[feature + 1 :])


def words_at(port: Input, ranks: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The port's word at each rank."""
    top = np.uint64(1 << port.width - 1)
    if port.sign_magnitude:
        return np.where(ranks >= top, ranks ^ top, ranks ^ np.uint64(0xFFFF_FFFF))
    return ranks ^ top if port.signed else ranks


def path(design: Design, row: NDArray[np.float64]) -> list[str]:
    """The tests that the model makes on a coded row, each as it came out."""
    if len(design.trees) == 1:
        return _path(design, design.trees[0], row)
    paths = (" and ".join(_path(design, tree, row)) for tree in design.trees)
    return [f"tree {number}: {steps}" for number, steps in enumerate(paths)]


def _path(design: Design, tree: Tree, row: NDArray[np.float64]) -> list[str]:
    node, steps = 0, []
    while tree.left[node] != LEAF:
        port = design.interface.inputs[tree.feature[node]]
        value, threshold = float(np.float32(row[tree.feature[node]])), float(tree.threshold[node])
        goes_left = tree.missing_left[node] if np.isnan(value) else value <= threshold
        outcome = f"{'<=' if goes_left else '>'} {port.plain_threshold(threshold):.10g}"
        steps.append(f"{port.feature} {'is missing' if np.isnan(value) else outcome}")
        node = tree.left[node] if goes_left else tree.right[node]
    return steps


def _last_ranks_left(port: Input, thresholds: NDArray[np.float64]) -> list[int]:
    def goes_left(ranks: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return port.decode(words_at(port, ranks)).astype(np.float32) <= thresholds

    ranks = np.zeros(len(thresholds), dtype=np.uint64)
    for bit in reversed(range(port.width)):
        higher = ranks | np.uint64(1 << bit)
        ranks = np.where(goes_left(higher), higher, ranks)
    return [r if left else -1 for r, left in zip(ranks.tolist(), goes_left(ranks), strict=True)]

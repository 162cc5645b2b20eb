"""Tests of whether a value is in a set, and how they become a tree of plain thresholds.

A set is cut into *runs* of neighbouring values that go the same way. Thresholds find a value's
run, and each run gets its own copy of the subtree below. The network engine merges those copies.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treegate.hwgen.model.formats import splits_numbers
from treegate.hwgen.model.tree import LEAF, MAX_NODES, Tree, rewritten


@dataclass(frozen=True)
class SetTest:
    """Values up to and including the first of the rising `cuts` go left if `starts_left`, and the
    side changes after each cut. A gap goes by its node's `missing_left`."""

    cuts: tuple[float, ...]
    starts_left: bool

    @classmethod
    def of_cells(cls, cuts: NDArray[np.float64], left: NDArray[np.bool_]) -> Self:
        """`left` gives the side of the values up to each of `cuts`, and then of those above."""
        return cls(tuple(cuts[left[:-1] != left[1:]].tolist()), bool(left[0]))

    @classmethod
    def of_codes(cls, left: NDArray[np.bool_]) -> Self:
        """`left` gives the side of the codes 0, 1, 2 and so on."""
        return cls.of_cells(np.arange(0.5, len(left) - 1, dtype=np.float64), left)

    @classmethod
    def of_values(cls, members: ArrayLike) -> Self:
        """Just these values go left."""
        cuts = cuts_around(members)
        return cls.of_cells(cuts, np.append(np.isin(cuts, members), False))

    @classmethod
    def of_threshold(cls, threshold: float) -> Self:
        return cls((threshold,), True) if splits_numbers(threshold) else cls((), threshold > 0)

    @property
    def threshold(self) -> float | None:
        """The threshold that makes the same test, if any does."""
        if not self.cuts:
            return math.inf if self.starts_left else -math.inf
        return self.cuts[0] if len(self.cuts) == 1 and self.starts_left else None

    def goes_left(self, values: NDArray[np.floating], missing_left: bool) -> NDArray[np.bool_]:
        like_the_start = np.searchsorted(self.cuts, values) % 2 == 0
        return np.where(np.isnan(values), missing_left, like_the_start == self.starts_left)


def cuts_around(values: ArrayLike) -> NDArray[np.float64]:
    """The rising cuts that part each of `values` from all other numbers."""
    points = np.asarray(values, dtype=np.float64)
    return np.union1d(np.nextafter(points, -np.inf), points)


class _Reach(NamedTuple):
    """The values of a feature that reach a node: numbers above `low` up to `high`, and a gap."""

    low: float
    high: float
    gap: bool


class OutgrownError(ValueError):
    """Sets of many runs, one below another, have multiplied past the nodes that were allowed."""


def lower_sets(
    tree: Tree, tests: Mapping[int, SetTest], gaps: Sequence[bool], most_nodes: int = MAX_NODES
) -> Tree:
    """A tree of thresholds that equals `tree` with `tests` in place of those nodes' thresholds.

    `gaps` says of each feature whether it can have one. Tests that their path settles are left out.
    """
    if not tests:
        return tree
    left, right, feature = tree.left.tolist(), tree.right.tolist(), tree.feature.tolist()
    missing_left = tree.missing_left.tolist()
    test_of = {n: SetTest.of_threshold(t) for n, t in enumerate(tree.threshold.tolist())}
    test_of |= tests

    # Each new node starts from an old one, with what can reach it and its part of the old weight.
    pending = [(0, tuple(_Reach(-math.inf, math.inf, gap) for gap in gaps), 1.0)]
    made = []
    for node, reach, part in pending:
        split = None
        while left[node] != LEAF and split is None:
            outcome = _next_step(test_of[node], missing_left[node], reach[feature[node]])
            if isinstance(outcome, bool):
                node = left[node] if outcome else right[node]
            else:
                split = outcome
        if split is None:
            made.append((node, LEAF, 0.0, False, part))
            continue
        made.append((node, len(pending), split.threshold, split.missing_left, part))
        at = feature[node]
        for side in split.sides(reach[at]):
            pending.append((node, (*reach[:at], side, *reach[at + 1 :]), part * split.part))
        if len(pending) > most_nodes:
            raise OutgrownError(
                f"as thresholds, the model's tests for sets pass the limit of {MAX_NODES:,} nodes"
            )
    return rewritten(tree, made)


class _Split(NamedTuple):
    """A threshold test. Each side is taken to get `part` of the flows that reach it."""

    threshold: float
    missing_left: bool
    part: float

    def sides(self, reach: _Reach) -> tuple[_Reach, _Reach]:
        return (
            _Reach(reach.low, min(self.threshold, reach.high), reach.gap and self.missing_left),
            _Reach(self.threshold, reach.high, reach.gap and not self.missing_left),
        )


def _next_step(test: SetTest, missing_left: bool, reach: _Reach) -> bool | _Split:
    """Whether all of `reach` goes left or right, or else the threshold to test first."""
    if reach.low >= reach.high:
        return missing_left
    first, last = bisect_right(test.cuts, reach.low), bisect_left(test.cuts, reach.high)
    middle = (first + last) // 2
    run_goes_left = (middle % 2 == 0) == test.starts_left
    if first < last:
        # The runs beside a cut go opposite ways, so a gap can always join one that goes its way.
        part = 1.0 if last - first == 1 else 0.5
        return _Split(test.cuts[middle], run_goes_left == missing_left, part)
    if reach.gap and missing_left != run_goes_left:
        return _Split(math.inf, False, 1.0)
    return run_goes_left


def order_codes(masks: NDArray[np.bool_]) -> NDArray[np.intp]:
    """An order of the columns of `masks`, one for each code, in which its rows have few runs.

    The last column stays last, as the last code stands for every unseen value.
    """
    natural = np.arange(masks.shape[1])
    if not len(masks):
        return natural
    patterns, pattern_of = np.unique(np.packbits(masks, axis=0).T, axis=0, return_inverse=True)
    # From the last code backwards, always to the most similar pattern that is left.
    place = np.zeros(len(patterns), dtype=np.intp)
    current, remaining = pattern_of[-1], np.arange(len(patterns))
    while (remaining := remaining[remaining != current]).size:
        distance = np.bitwise_count(patterns[remaining] ^ patterns[current]).sum(axis=1)
        current = remaining[distance.argmin()]
        place[current] = len(remaining) - len(patterns)
    nearest = np.argsort(place[pattern_of], kind="stable")
    return min(natural, nearest, key=lambda order: np.count_nonzero(np.diff(masks[:, order])))

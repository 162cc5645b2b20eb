"""Moving a tree's thresholds to the cheapest values that change no given row's verdict."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.fit.steps import coarsest_step, significant_bits, threshold_below
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.formats import (
    FLOAT32_MAX,
    float32_above,
    float32_at_or_below,
    splits_numbers,
)
from treegate.hwgen.model.tree import LEAF, Tree

_PASSES = 3
# Where no row lies on one side of a threshold, it may move that way by this share of itself.
_FREE_PLAY = 1 / 16


def snap(trees: Trees, values: NDArray[np.floating], whole: Sequence[bool]) -> Trees:
    """`trees` with each threshold just below a cheap step. `whole` marks the integer features.

    The first pass gives each test the coarsest step in its *leeway*, the stretch over which it
    can move. Later ones prefer a step that other tests use, since they then share one comparator.
    In an ensemble, each row keeps its scores.
    """
    rows = np.ascontiguousarray(values, dtype=np.float32)
    trees = tuple(replace(tree, threshold=tree.threshold.copy()) for tree in trees)
    steps: list[dict[int, float]] = [{} for _ in trees]
    users: list[Counter[float]] = [Counter() for _ in whole]
    for _ in range(_PASSES):
        in_use = [np.array(sorted(+counter)) for counter in users]
        for tree, chosen in zip(trees, steps, strict=True):
            for node, low, high in _leeways(tree, rows, by_scores=len(trees) > 1):
                feature = tree.feature[node]
                low, high = _bounded(low, high, float(tree.threshold[node]), whole[feature])
                step = coarsest_step(low, high)
                if node in chosen:
                    users[feature][chosen[node]] -= 1
                    inside = slice(*np.searchsorted(in_use[feature], [low, high], side="right"))
                    step = _shared(step, in_use[feature][inside], users[feature], whole[feature])
                chosen[node] = step
                users[feature][step] += 1
                tree.threshold[node] = threshold_below(np.array(step))
    return trees


def _leeways(
    tree: Tree, rows: NDArray[np.float32], by_scores: bool
) -> Iterator[tuple[int, float, float]]:
    """Each test and its leeway, from the root down. Rows follow the caller's moves."""
    outcome = np.unique(tree.shares, axis=0, return_inverse=True)[1] if by_scores else tree.verdict
    arrays = tree.left, tree.right, tree.feature, tree.threshold, tree.missing_left, outcome
    pending = [(0, np.arange(len(rows)))]
    while pending:
        node, here = pending.pop()
        if tree.left[node] == LEAF:
            continue
        if splits_numbers(tree.threshold[node]):
            yield node, *_leeway(*arrays, rows, here, node)
        values = rows[here, tree.feature[node]]
        below = values <= tree.threshold[node]
        goes_left = np.where(np.isnan(values), tree.missing_left[node], below)
        pending += [(tree.right[node], here[~goes_left]), (tree.left[node], here[goes_left])]


def _shared(own: float, others: NDArray[np.float64], users: Counter[float], whole: bool) -> float:
    """The cheapest and most used of the steps that others use, or failing that `own`."""
    bits = significant_bits(others, whole).tolist()
    ranked = [(b, -users[s], s) for b, s in zip(bits, others.tolist(), strict=True) if users[s]]
    return min(ranked)[2] if ranked else own


def _bounded(low: float, high: float, threshold: float, whole: bool) -> tuple[float, float]:
    play = abs(threshold) * _FREE_PLAY
    if low == -math.inf:
        low = float32_at_or_below(max(threshold - play, -FLOAT32_MAX))
    if high == math.inf:
        high = min(float32_above(threshold + play), FLOAT32_MAX)
    return (math.floor(low) + 0.0, math.ceil(high) + 0.0) if whole else (low, high)


@njit(cache=True)
def _leeway(
    left: NDArray[np.intp],
    right: NDArray[np.intp],
    feature: NDArray[np.intp],
    threshold: NDArray[np.float64],
    missing_left: NDArray[np.bool_],
    verdict: NDArray[np.intp],
    rows: NDArray[np.float32],
    here: NDArray[np.intp],
    node: int,
) -> tuple[float, float]:
    """The nearest values on each side of a test that must stay there; infinite if it has none.

    A row need not stay if both subtrees give it the same class. The outermost always stay.
    """
    low, high, lowest, highest = -np.inf, np.inf, np.inf, -np.inf
    for row in here:
        value = float(rows[row, feature[node]])
        if np.isnan(value):
            continue
        lowest, highest = min(lowest, value), max(highest, value)
        if not low < value < high:
            continue
        classes = []
        for at in (left[node], right[node]):
            while left[at] != LEAF:
                other = rows[row, feature[at]]
                goes_left = missing_left[at] if np.isnan(other) else other <= threshold[at]
                at = left[at] if goes_left else right[at]
            classes.append(verdict[at])
        if classes[0] != classes[1]:
            low, high = (value, high) if value <= threshold[node] else (low, value)
    if lowest <= threshold[node]:
        low = max(low, lowest)
    if highest > threshold[node]:
        high = min(high, highest)
    return low, high

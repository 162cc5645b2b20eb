"""What every importer gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treegate.hwgen.fit.snap import snap
from treegate.hwgen.model.ensemble import Trees, rounded
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.tree import LEAF, Tree, check_tree

# Fraction bits of an ensemble's leaf values.
_FEWEST_BITS, _FEWEST_CHEAP_BITS = 16, -4


@dataclass(frozen=True)
class Imported:
    """A class's score is its `base` plus its share in each tree's leaf.

    `predict` is the library's own, giving indices into `classes`. `tests_float64` says that the
    library compares a row's values as they are, not rounded to float32.
    """

    trees: Trees
    base: NDArray[np.float64]
    classes: NDArray[Any]
    features: int
    names: Sequence[str] | None
    predict: Callable[[NDArray[np.float64]], NDArray[np.intp]]
    last_wins_ties: bool = False
    tests_float64: bool = False

    def __post_init__(self) -> None:
        if not self.trees:
            raise ValueError("the model has no trees")
        for tree in self.trees:
            check_tree(tree, self.features, len(self.classes))

    def for_hardware(
        self,
        rows: NDArray[np.float64],
        wanted: NDArray[np.intp],
        whole: Sequence[bool],
        cheap: bool,
    ) -> Trees:
        """Trees that a core can equal, and that give `rows` their `wanted` classes.

        If `cheap`, thresholds and leaf values move as far as that allows.
        """
        trees, singles = self._on_float32(rows), rows.astype(np.float32)
        if len(trees) > 1 or self.base.any() or self.last_wins_ties:
            fewest_bits = _FEWEST_CHEAP_BITS if cheap else _FEWEST_BITS
            trees = rounded(trees, self.base, singles, wanted, fewest_bits, self.last_wins_ties)
        return snap(trees, singles, whole) if cheap else trees

    def _on_float32(self, rows: NDArray[np.float64]) -> Trees:
        """The trees with thresholds for rows that are rounded to float32, as the ports' are.

        One float32 stands for values on both sides of a float64 threshold. It goes the way that
        the values in `rows` which round to it went, and if there are none, its own way.
        """
        if not self.tests_float64:
            return self.trees
        trees = [replace(tree, threshold=tree.threshold.copy()) for tree in self.trees]
        for feature, column in enumerate(rows.T):
            values = np.unique(column[~np.isnan(column)])
            singles = values.astype(np.float32)
            for tree in trees if len(values) else ():
                nodes = tree.tests_of(feature)
                exact = tree.threshold[nodes]
                single = np.clip(exact, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)
                nearest = np.minimum(np.searchsorted(singles, single), len(values) - 1)
                below = np.nextafter(single, np.float32(-np.inf))
                moved = np.where(values[nearest] <= exact, single, below)
                tree.threshold[nodes] = np.where(singles[nearest] == single, moved, exact)
        return tuple(trees)


def boosted_tree(
    left: ArrayLike,
    right: ArrayLike,
    feature: ArrayLike,
    threshold: ArrayLike,
    missing_left: ArrayLike,
    value: ArrayLike,
    column: int,
    columns: int,
) -> Tree:
    """A tree that adds to one of `columns` margins. A lone margin is the second class's."""
    left, right = np.asarray(left, dtype=np.intp), np.asarray(right, dtype=np.intp)
    # Libraries number their nodes in their own ways, and may keep pruned ones.
    order = [0]
    for node in order:
        if left[node] != LEAF and len(order) <= len(left):
            order += [left[node], right[node]]
    number = np.zeros(len(left), dtype=np.intp)
    number[order] = np.arange(len(order))
    is_leaf = left[order] == LEAF
    shares = np.zeros((len(order), max(columns, 2)))
    shares[:, column + (columns == 1)] = np.asarray(value, dtype=np.float64)[order] * is_leaf
    return Tree(
        left=np.where(is_leaf, LEAF, number[left[order]]),
        right=np.where(is_leaf, LEAF, number[right[order]]),
        feature=np.asarray(feature, dtype=np.intp)[order],
        threshold=np.asarray(threshold, dtype=np.float64)[order],
        missing_left=np.asarray(missing_left, dtype=bool)[order],
        shares=shares,
        weight=np.ones(len(order)),
    )


def base_scores(margins: ArrayLike) -> NDArray[np.float64]:
    """Starting margins as a score for each class."""
    base = np.asarray(margins, dtype=np.float64).ravel()
    return np.append(0.0, base) if len(base) == 1 else base


def class_of(outputs: NDArray[np.floating]) -> NDArray[np.intp]:
    """The class that a booster's margins stand for."""
    outputs = outputs.reshape(len(outputs), -1)
    winner = outputs[:, 0] > 0 if outputs.shape[1] == 1 else outputs.argmax(axis=1)
    return np.asarray(winner, dtype=np.intp)


def unsupported(what: str) -> ValueError:
    return ValueError(f"the model uses {what}, which treegate does not support")

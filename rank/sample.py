"""Training rows in the one form that every selector reads: distinct, weighted, dealt to folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FOLDS = 4
LARGEST = float(np.finfo(np.float32).max)

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Codes = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct (features, class) rows in sorted order, so the input's order changes nothing."""

    values: NDArray[np.float32]
    """Row by feature, as a scikit-learn tree sees them. Gaps are NaN."""
    codes: Codes
    """Feature by row: each value's place among its column's values, a gap last."""
    y: Indices
    subclass: Indices
    """A finer class, from 0 up, such as the kind of attack. Without any, it is the class."""
    weight: Floats
    """How many flows each row stands for."""
    counts: Indices
    """Fold by row: how many times the row was observed."""
    seed: int

    @classmethod
    def group(
        cls,
        X: Floats,
        y: Indices,
        weight: Floats,
        seed: int,
        groups: Indices | None = None,
        subclass: Indices | None = None,
    ) -> Self:
        """Merge equal rows. `y` holds every class from 0 up, and every weight is positive.

        Rows with one number in `groups` go to one fold. Few groups leave the last folds empty.
        """
        with np.errstate(over="ignore"):
            values = X.astype(np.float32, order="F")
        values.clip(-LARGEST, LARGEST, out=values)
        finer = y if subclass is None else subclass * (y.max() + 1) + y
        keys = np.empty((len(y), 1 + X.shape[1]), dtype=">u4")
        keys[:, 0] = subclass = np.unique(finer, return_inverse=True)[1]
        keys[:, 1:] = np.transpose([_codes(column) for column in values.T])
        # Sorting each row as one string of bytes is far faster than `np.unique(axis=0)`.
        _, first, merged = np.unique(
            keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True
        )
        observed = _observations(y, weight)
        if groups is None or not np.ptp(groups):
            counts = _deal(sums(merged, observed).astype(np.intp), subclass[first], seed)
        else:
            places = _deal_groups(groups, y, seed) * len(first) + merged
            counts = sums(places, observed, FOLDS * len(first)).astype(np.intp).reshape(FOLDS, -1)
        return cls(
            values=values[first],
            codes=np.ascontiguousarray(keys[first, 1:].T, dtype=np.uint32),
            y=y[first],
            subclass=subclass[first],
            weight=sums(merged, weight),
            counts=counts,
            seed=seed,
        )

    @cached_property
    def classes(self) -> int:
        return int(self.y.max()) + 1

    @cached_property
    def count(self) -> Indices:
        """How many times each row was observed."""
        return np.asarray(self.counts.sum(axis=0))

    @cached_property
    def class_count(self) -> Floats:
        return sums(self.y, self.count)

    @cached_property
    def class_weight(self) -> Floats:
        return sums(self.y, self.weight)

    @cached_property
    def subclass_count(self) -> Floats:
        return sums(self.subclass, self.count)

    @cached_property
    def subclass_weight(self) -> Floats:
        return sums(self.subclass, self.weight)

    @cached_property
    def training_weights(self) -> Floats:
        """Fold by row: the weight in all other folds."""
        others = (np.delete(self.weights, fold, axis=0) for fold in range(FOLDS))
        return np.array([each.sum(axis=0) for each in others])

    @cached_property
    def weights(self) -> Floats:
        """Fold by row: each row's weight, shared out among the folds."""
        return np.asarray(self.counts * (self.weight / self.count))

    @cached_property
    def order(self) -> Codes:
        """Feature by place: the rows in that feature's order."""
        return np.argsort(self.codes, axis=1, kind="stable").astype(np.uint32)

    @cached_property
    def floor(self) -> Floats:
        """For each feature, a value below all others, for the models that take no gaps."""
        return np.asarray(np.nan_to_num(np.fmin.reduce(self.values)).astype(float) - 1)

    def fill(self, X: NDArray[np.floating]) -> Floats:
        """Replace the gaps in rows that have this sample's features."""
        return np.where(np.isnan(X), self.floor, X)

    @cached_property
    def filled(self) -> Floats:
        return self.fill(self.values)

    @cached_property
    def standardized(self) -> Floats:
        """`filled` with mean 0 and variance 1. A constant feature is all zeros."""
        # Subtracting a row first keeps a constant feature free of rounding errors.
        centred = self.filled - self.filled[0]
        centred -= np.average(centred, axis=0, weights=self.weight)
        spread = np.sqrt(np.average(centred**2, axis=0, weights=self.weight))
        return np.asarray(centred / np.where(spread > 0, spread, 1))

    @cached_property
    def correlation(self) -> Floats:
        """Pearson's r of each pair, rounded so that the number of threads cannot break a tie."""
        weighted = self.standardized.T * (self.weight / self.weight.sum())
        return np.asarray(np.round(weighted @ self.standardized, 9))

    def split(self, fold: int) -> tuple[Floats, Floats]:
        """Weights to fit on and to validate on. A class observed once is on both sides."""
        held, others = self.weights[fold], self.training_weights[fold]
        return np.where(sums(self.y, others)[self.y] > 0, others, held), held

    def draw(self, weight: Floats, limit: int, seed: int) -> Indices:
        """About `limit` rows or fewer, repeated in proportion to `weight`, of every class in it.

        For the models that take no weights. Where the weights count the flows and sum to
        `limit` at most, these are exactly the flows.
        """
        random = np.random.default_rng(seed)
        size = min(limit, self.count.sum() * weight.sum() / self.weight.sum())
        rows = np.lexsort((random.random(len(weight)), self.y))
        rows = rows[weight[rows] > 0]
        ends = np.floor(np.cumsum(weight[rows]) * (size / weight.sum()) + 0.5).astype(np.intp)
        drawn = np.repeat(rows, np.diff(ends, prepend=0))
        classes, first = np.unique(self.y[rows], return_index=True)
        return np.concatenate([drawn, rows[first[~np.isin(classes, self.y[drawn])]]])


def sums(index: NDArray[np.integer], weight: NDArray[np.number], size: int = 0) -> Floats:
    """The total weight at each index from 0 up: at least `size` totals."""
    return np.asarray(np.bincount(index, weight.astype(float, copy=False), size), dtype=float)


def _codes(values: NDArray[np.float32]) -> Codes:
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0].astype(np.uint32)


def _observations(y: Indices, weight: Floats) -> Floats:
    """How many flows were really observed for each row.

    Whole weights count equal flows, as everywhere in scikit-learn. Weights that only rescale
    whole classes do not: taking them as copies would put one flow on both sides of a split.
    """
    _, first = np.unique(y, return_index=True)
    counts_flows = (weight % 1 == 0).all() and (weight != weight[first][y]).any()
    return weight if counts_flows else np.ones_like(weight)


def _deal(count: Indices, y: Indices, seed: int) -> Indices:
    """Deal the observations to the folds like cards: class by class, shuffled in each."""
    rows = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    start = np.empty_like(count)
    start[rows] = np.cumsum(count[rows]) - count[rows]
    turn = (np.arange(FOLDS)[:, None] - start) % FOLDS
    return np.asarray(count // FOLDS + (turn < count % FOLDS))


def _deal_groups(groups: Indices, y: Indices, seed: int) -> Indices:
    """Each row's fold, when every group is one card, of its first row's class."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(_deal(np.ones_like(first), y[first], seed).argmax(axis=0)[group])

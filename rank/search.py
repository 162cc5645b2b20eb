"""Selectors that judge whole sets, by the trees that can be built on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from treegate.rank.base import Selector
from treegate.rank.table import Floats, Table
from treegate.rank.validation import merits, training_weights

# The accuracy that one input bit must buy: 0.03 points for a 32-bit counter.
BIT_COST = 1e-5
# How many candidates go into each fold of a race.
RUNNERS = (8, 4, 3, 2)
MOST_SUBSETS = 20_000


@dataclass(kw_only=True, repr=False, eq=False)
class SetSelector(Selector):
    """A selector that takes the set with fewer `bits` (one count a column) at equal accuracy."""

    bits: Sequence[int] | None = None

    def _costs(self, sets: Sequence[Sequence[int]]) -> Floats:
        bits = np.zeros(self.n_features_in_) if self.bits is None else np.asarray(self.bits)
        if bits.shape != (self.n_features_in_,):
            raise ValueError(f"bits has {bits.size} entries for {self.n_features_in_} features")
        return np.asarray(BIT_COST * bits[np.array(sets)].sum(axis=1))

    def _kept(self, order: list[int]) -> list[int]:
        return [column for column in order if column not in self.dropped_]


@dataclass(kw_only=True, repr=False, eq=False)
class ForwardSelector(SetSelector):
    """Adds the feature that helps the tree most, again and again.

    The candidates race: all are tried with trees fitted on one fold, and ever fewer of the best
    go through the folds of a cross-validation. `scores_` holds what each feature added to the
    merit, which is about the accuracy, or what it would have added in the last race.
    """

    def _refine(self, table: Table, order: list[int], size: int, required: int) -> list[int]:
        chosen = order[: size - 1]
        candidates = np.array(sorted(self._kept(order[size - 1 :])))
        sets = [[*chosen, candidate] for candidate in candidates]
        merit = _race(table, sets, self._costs(sets))
        self.scores_[candidates] = merit - self.scores_[chosen].sum()
        places = np.argsort(-merit, kind="stable")
        return list(dict.fromkeys(chosen + candidates[places].tolist() + order))


def _race(table: Table, sets: list[list[int]], costs: Floats) -> Floats:
    """The best set's merit; for each other, that less how far behind it was when it dropped out."""
    fits, helds = training_weights(table), table.weights
    shares = helds.sum(axis=1) / helds.sum()
    running, earned = np.arange(len(sets)), np.zeros(len(sets))
    standing = merits(table, sets, helds[:1], fits[:1]) / (1 - shares[0]) - costs
    rounds = [(running, standing)]
    for fold, runners in enumerate(RUNNERS):
        running = running[np.argsort(-standing[running], kind="stable")[:runners]]
        earned[running] += merits(table, [sets[at] for at in running], fits[[fold]], helds[[fold]])
        standing = earned / shares[: fold + 1].sum() - costs
        rounds.append((running, standing))
    winner = running[standing[running].argmax()]
    merit = np.empty(len(sets))
    for running, then in rounds:
        merit[running] = standing[winner] - (then[winner] - then[running])
    # One that dropped out level with the winner must not take its place.
    merit[winner] = np.nextafter(merit[winner], np.inf)
    return merit


@dataclass(kw_only=True, repr=False, eq=False)
class ExhaustiveSelector(SetSelector):
    """Cross-validates every subset up to size `k`; refuses more than `MOST_SUBSETS` of them.

    The best set of one size need not hold the best of a smaller size: see `sets_`.
    """

    def _search(self, table: Table, order: list[int], required: int) -> None:
        free = len(self._kept(order)) - required
        most = free if isinstance(self.k, str) else min(free, self.k - required)
        count = sum(math.comb(free, size) for size in range(1, most + 1))
        if count > MOST_SUBSETS:
            largest = "" if most == free else f" ({math.comb(free, most):,} of the full size)"
            raise ValueError(
                f"exhaustive search would try {count:,} subsets{largest} of {free} features, and "
                f"the limit is {MOST_SUBSETS:,}: choose a smaller k, or drop features"
            )
        super()._search(table, order, required)

    def _refine(self, table: Table, order: list[int], size: int, required: int) -> list[int]:
        free = sorted(self._kept(order[required:]))
        sets = [[*order[:required], *rest] for rest in combinations(free, size - required)]
        merit = merits(table, sets, training_weights(table), table.weights) - self._costs(sets)
        for members, value in zip(sets, merit, strict=True):
            self.scores_[members] = np.maximum(self.scores_[members], value)
        best = sets[int(merit.argmax())]
        return sorted(order, key=lambda column: column not in best)

"""Selectors that judge whole sets, by the trees that can be built on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from treegate.rank.base import Selector
from treegate.rank.plateau import next_feature
from treegate.rank.sample import Floats, Sample
from treegate.rank.validation import Curve, earnings, merit

# The accuracy that one input bit must buy: 0.03 points for a 32-bit counter.
BIT_COST = 1e-5
# How many candidates go into each fold of a race.
RUNNERS = (8, 4, 3, 2)
MOST_SUBSETS = 20_000


@dataclass(kw_only=True, repr=False, eq=False)
class SetSelector(Selector):
    """A selector that judges whole sets.

    Parameters:
        bits: One count a column. At equal accuracy, the set with fewer wins.
        class_weight: What a flow of each named class counts for when sets compete; others count 1.
    """

    bits: Sequence[float] | None = None
    class_weight: Mapping[Any, float] | None = None

    def _stakes(self) -> Floats:
        return np.array([(self.class_weight or {}).get(c, 1.0) for c in self.classes_.tolist()])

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
    Where the winner adds little, it looks for a pair of features or a rare class's: see `plateau`.
    """

    def _refine(self, curve: Curve, order: list[int], size: int, required: int) -> list[int]:
        chosen = order[: size - 1]
        candidates = np.array(sorted(self._kept(order[size - 1 :])))
        sets = [[*chosen, candidate] for candidate in candidates]
        merits = _race(curve.sample, sets, self._costs(sets), self._stakes())
        self.scores_[candidates] = merits - self.scores_[chosen].sum()
        best_first = candidates[np.argsort(-merits, kind="stable")].tolist()
        return list(
            dict.fromkeys([*chosen, next_feature(curve, chosen, best_first), *best_first, *order])
        )


def _race(sample: Sample, sets: list[list[int]], costs: Floats, stakes: Floats) -> Floats:
    """The best set's merit; for each other, that less how far behind it was when it dropped out."""
    fits, helds = sample.training_weights, sample.weights
    shares = helds.sum(axis=1) / helds.sum()
    heats = earnings(sample, sets, helds[:1], fits[:1], stakes)
    running, earned = np.arange(len(sets)), np.zeros_like(heats)
    standing = merit(heats) / (1 - shares[0]) - costs
    rounds = [(running, standing)]
    for fold, runners in enumerate(RUNNERS):
        running = running[np.argsort(-standing[running], kind="stable")[:runners]]
        racing = [sets[at] for at in running]
        earned[running] += earnings(sample, racing, fits[[fold]], helds[[fold]], stakes)
        standing = merit(earned) / shares[: fold + 1].sum() - costs
        rounds.append((running, standing))
    winner = running[standing[running].argmax()]
    merits = np.empty(len(sets))
    for running, then in rounds:
        merits[running] = standing[winner] - (then[winner] - then[running])
    # One that dropped out tied with the winner must not take its place.
    merits[winner] = np.nextafter(merits[winner], np.inf)
    return merits


@dataclass(kw_only=True, repr=False, eq=False)
class ExhaustiveSelector(SetSelector):
    """Cross-validates every subset up to size `k`; refuses more than `MOST_SUBSETS` of them.

    The best set of one size need not hold the best of a smaller size: see `sets_`.
    """

    def _search(self, sample: Sample, order: list[int], required: int) -> None:
        free = len(self._kept(order)) - required
        most = free if isinstance(self.k, str) else min(free, self.k - required)
        count = sum(math.comb(free, size) for size in range(1, most + 1))
        if count > MOST_SUBSETS:
            largest = "" if most == free else f" ({math.comb(free, most):,} of the full size)"
            raise ValueError(
                f"exhaustive search would try {count:,} subsets{largest} of {free} features, and "
                f"the limit is {MOST_SUBSETS:,}: choose a smaller k, or drop features"
            )
        super()._search(sample, order, required)

    def _refine(self, curve: Curve, order: list[int], size: int, required: int) -> list[int]:
        free = sorted(self._kept(order[required:]))
        sets = [[*order[:required], *rest] for rest in combinations(free, size - required)]
        sample = curve.sample
        earned = earnings(sample, sets, sample.training_weights, sample.weights, self._stakes())
        merits = merit(earned) - self._costs(sets)
        for members, value in zip(sets, merits, strict=True):
            self.scores_[members] = np.maximum(self.scores_[members], value)
        best = sets[int(merits.argmax())]
        return sorted(order, key=lambda column: column not in best)

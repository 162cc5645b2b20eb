"""Getting past a plateau, where no single feature adds much accuracy.

Two features may say nothing apart and much together. And the one feature that finds a rare class
adds next to no accuracy.
"""

from itertools import combinations

import numpy as np

from treegate.rank.sample import Indices, Sample, sums
from treegate.rank.trees import best_cut
from treegate.rank.validation import CLEAR_RECALL, Curve, trial

# A pair is taken if it gains this many times what the best single feature does, and so many
# standard errors.
_PAIR_LEAD, _PAIR_ERRORS = 10, 2
# Pairs are screened on so many flows, with features and classes in so many bins, among this many
# of the best features. Those that gain several times as much as any single one are validated.
_SCREENED_FLOWS, _BINS, _MOST_SCREENED, _SCREENED_LEAD = 5_000, 8, 100, 3
_MOST_VALIDATED = 3


def next_feature(curve: Curve, chosen: list[int], best_first: list[int]) -> int:
    """The candidate to add to `chosen`: the first, unless that leaves the search on a plateau."""
    sample, winner = curve.sample, best_first[0]
    guess = sample.class_weight.max() / sample.class_weight.sum()
    before = curve.outcome(chosen).accuracy if chosen else guess
    after = curve.outcome([*chosen, winner])
    worthwhile = _PAIR_LEAD * (after.accuracy - before)
    if len(best_first) == 1 or worthwhile >= 1 - before:
        return winner

    for pair in _promising_pairs(sample, chosen, best_first[:_MOST_SCREENED]):
        both = curve.outcome([*chosen, *pair])
        if both.accuracy - before > worthwhile and both.lead(before) > _PAIR_ERRORS:
            return max(pair, key=lambda one: curve.outcome([*chosen, one]).accuracy)

    if after.lead(before) <= 1:
        missing = curve.outcome(curve.all_features).clear_gains(after) > CLEAR_RECALL
        for one in _telling(sample, np.flatnonzero(missing), best_first[1:]):
            if curve.outcome([*chosen, one]).finds_more(after):
                return one
    return winner


def _promising_pairs(sample: Sample, chosen: list[int], candidates: list[int]) -> list[list[int]]:
    """The pairs in whose grid of bins the classes lie best apart, given the verdicts so far."""
    rows = sample.draw(sample.weight, _SCREENED_FLOWS, sample.seed)
    y, verdicts = _commonest(sample.y[rows]), np.zeros(len(rows), dtype=np.intp)
    if chosen:
        found = trial(sample, chosen, sample.weight[None])()
        verdicts = _commonest(found.labels[-1, 0, found.merged[rows]].astype(np.intp))
    bins = {one: _binned(sample.codes[one, rows].astype(np.intp)) for one in candidates}

    def purity(*features: int) -> float:
        """The chance that a flow has the class of another in its cell."""
        cell = verdicts
        for feature in features:
            cell = cell * _BINS + bins[feature]
        flat = np.bincount(cell * _BINS + y, minlength=(cell.max() + 1) * _BINS)
        counts = flat.reshape(-1, _BINS)
        sizes = counts @ np.ones(_BINS)
        alike = np.einsum("ij,ij->i", counts, counts - 1)
        return float((alike / np.maximum(sizes - 1, 1)).sum() / max(sizes[sizes > 1].sum(), 1))

    base = purity()
    bar = base + _SCREENED_LEAD * max(max(map(purity, candidates)) - base, 0)
    if bar >= 1:
        return []
    purities = {pair: purity(*pair) for pair in combinations(candidates, 2)}
    best = sorted(purities, key=purities.__getitem__, reverse=True)[:_MOST_VALIDATED]
    return [list(pair) for pair in best if purities[pair] > bar]


def _commonest(labels: Indices) -> Indices:
    """The labels numbered by frequency, with all rarer ones in the last bin."""
    places = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return np.minimum(places[labels], _BINS - 1)


def _binned(codes: Indices) -> Indices:
    """A bin for each value where they are few, or else for each equal share of the flows."""
    values, places = np.unique(codes, return_inverse=True)
    if len(values) <= _BINS:
        return places
    return np.searchsorted(np.sort(codes), codes) * _BINS // len(codes)


def _telling(sample: Sample, subclasses: Indices, candidates: list[int]) -> list[int]:
    """For each of a few subclasses, the candidate on which one cut best parts it from the rest."""
    found = []
    for subclass in subclasses[:_MOST_VALIDATED]:
        is_member = (sample.subclass == subclass).astype(np.intp)
        alike = sample.weight / sums(is_member, sample.weight)[is_member]
        purities = [
            best_cut(
                sample.order[one], sample.codes[one], is_member, alike, np.ones(2), np.zeros(2)
            )
            for one in candidates
        ]
        found.append(candidates[purities.index(max(purities))])
    return found

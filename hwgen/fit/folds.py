"""The training flows dealt to folds, and a tree's mistakes counted in each.

A *subclass* is a class as the user's file has it. Where all attacks were merged into one class,
each of them is still a subclass; otherwise the two are the same.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.fit.binning import Binning

type Floats = NDArray[np.float64]
type Numbers = NDArray[np.intp]
type Mask = NDArray[np.bool_]

FOLDS = 5
# With fewer flows than this there is none to spare, and the training flows stand in.
_FEWEST_TO_VALIDATE = 100
# The search visits at most this many distinct rows, and keeps so many flows of each subclass.
_MOST_ROWS, _FLOWS_KEPT_PER_SUBCLASS = 150_000, 2_000
_MOST_FLOWS_IN_A_ROW = 1 << 40


@dataclass(frozen=True, eq=False)
class Holdout:
    """The folds that a tree is fitted on, and those that validate it."""

    fitted: Mask
    held: Mask


EVERYTHING = Holdout(np.ones(FOLDS, dtype=bool), np.ones(FOLDS, dtype=bool))


@dataclass(frozen=True, eq=False)
class Tally:
    """Weights of flows: `by_subclass` is fold by subclass, and `benign` has one for each fold."""

    by_subclass: Floats
    benign: Floats


class Folds:
    """Deals the rows of a binning to the folds, each subclass evenly.

    Args:
        weights: Of the rows that were given to the binning.
        benign: The class that is no attack, if one is known.
        flows: For each given row, its flow's number from 0, where a flow has several rows. They
            fall in one fold, and a benign flow is a false alarm if any of them is flagged.
        groups: For each given row, the number of a larger unit that falls in one fold.

    Attributes:
        splits: Each fold held out in turn; or only `EVERYTHING`, where too little is given.
        totals: All flows.
        is_benign: For each row of the binning.
        flow_weight: The weight of one flow.
        searched_weight: The weight of one flow in the sample that the search visits.
    """

    def __init__(
        self,
        binning: Binning,
        weights: Floats,
        random: np.random.Generator,
        benign: int | None = None,
        flows: Numbers | None = None,
        groups: Numbers | None = None,
    ) -> None:
        problem, merged = binning.problem, binning.merged
        self._subclass = binning.subclass
        self.subclasses = int(self._subclass.max()) + 1
        self.is_benign = problem.labels == benign
        whole_flows = problem.weights if flows is None else np.bincount(flows, weights)
        self.flow_weight = min(1.0, float(whole_flows.min()))
        self._benign_flows: _BenignFlows | None = None

        units = groups if groups is not None and groups.any() else flows
        if units is None:
            self._held = self._deal_flows(problem.weights, random)
        else:
            fold = _deal_units(units, self._subclass[merged], random)
            places = fold * len(problem.weights) + merged
            self._held = _sums(places, weights, FOLDS * len(problem.weights)).reshape(FOLDS, -1)
            if flows is not None:
                given = self.is_benign[merged]
                self._benign_flows = _BenignFlows(
                    merged[given], flows[given], weights[given], fold[given]
                )

        self.totals = self.tally(np.ones(len(problem.weights), dtype=bool))
        filled = np.flatnonzero(self.totals.by_subclass.any(axis=1))
        self.splits = [Holdout(np.arange(FOLDS) != f, np.arange(FOLDS) == f) for f in filled]
        if problem.weights.sum() < _FEWEST_TO_VALIDATE * self.flow_weight or len(filled) < 2:
            self.splits = [EVERYTHING]

        self.is_sampled = len(problem.weights) > _MOST_ROWS
        self.searched_weight, self._thinning = self.flow_weight, np.ones(len(problem.weights))
        if self.is_sampled:
            self._thin(problem.weights, random)

    def weights(self, folds: Mask) -> Floats:
        """Each row's weight in these folds."""
        return np.asarray(self._held[folds].sum(axis=0))

    def searched(self, folds: Mask) -> Floats:
        """The same for the search, which visits only a sample of very many rows."""
        return self.weights(folds) * self._thinning

    def tally(self, marked: Mask) -> Tally:
        """The flows in the marked rows. A benign flow counts whole if any of its rows is marked."""
        rows = np.flatnonzero(marked)
        held, subclass = self._held[:, rows], self._subclass[rows]
        by_subclass = np.array([_sums(subclass, fold, self.subclasses) for fold in held])
        if self._benign_flows is not None:
            return Tally(by_subclass, self._benign_flows.with_any(marked))
        return Tally(by_subclass, held[:, self.is_benign[rows]].sum(axis=1))

    def _count(self, weights: Floats) -> NDArray[np.int64]:
        """How many flows each row stands for."""
        flows = np.round(weights / self.flow_weight)
        return np.clip(flows, 1, _MOST_FLOWS_IN_A_ROW).astype(np.int64)

    def _deal_flows(self, weights: Floats, random: np.random.Generator) -> Floats:
        """Fold by row: the weights, when each row's flows go to the folds apart from one another.

        Rows of one flow are dealt like cards, so that each fold gets its share of a rare subclass.
        """
        count = self._count(weights)
        dealt = random.multinomial(count, np.full(FOLDS, 1 / FOLDS)).T
        singles = np.flatnonzero(count == 1)
        dealt[:, singles] = np.arange(FOLDS)[:, None] == _cards(self._subclass[singles], random)
        return np.asarray(dealt * (weights / count))

    def _thin(self, weights: Floats, random: np.random.Generator) -> None:
        """Draw the sample that the search visits. It keeps rare subclasses whole."""
        count = self._count(weights)
        share = _MOST_ROWS / count.sum()
        for _ in range(10):  # a row of many flows takes up only one place
            share *= _MOST_ROWS / np.minimum(count * share, 1).sum()
        for_rare = _FLOWS_KEPT_PER_SUBCLASS / _sums(self._subclass, count, self.subclasses).clip(1)
        kept = np.minimum(np.maximum(for_rare, share), 1)[self._subclass]
        self._thinning = random.binomial(count, kept) / count / kept
        self.searched_weight = self.flow_weight / min(share, 1)


class _BenignFlows:
    """Benign flows of several rows each. The arguments hold one entry for each given row."""

    def __init__(self, row: Numbers, flow: Numbers, weights: Floats, fold: Numbers) -> None:
        _, first, self._flow = np.unique(flow, return_index=True, return_inverse=True)
        self._row, self._fold = row, fold[first]
        self._weight = _sums(self._flow, weights, len(first))

    def with_any(self, marked: Mask) -> Floats:
        """For each fold, the weight of the flows that have a marked row."""
        flows = np.unique(self._flow[marked[self._row]])
        return _sums(self._fold[flows], self._weight[flows], FOLDS)


def _deal_units(units: Numbers, subclass: Numbers, random: np.random.Generator) -> Numbers:
    """Each row's fold, the same for all rows of a unit."""
    first = np.unique(units, return_index=True)[1]
    return _cards(subclass[first], random)[units]


def _cards(subclass: Numbers, random: np.random.Generator) -> Numbers:
    """A fold for each item: they are shuffled within each subclass, and dealt in turn."""
    fold = np.empty(len(subclass), dtype=np.intp)
    fold[np.lexsort((random.random(len(subclass)), subclass))] = np.arange(len(subclass)) % FOLDS
    return fold


def _sums(index: Numbers, weights: NDArray[np.number], size: int) -> Floats:
    return np.bincount(index, weights.astype(np.float64, copy=False), size).astype(np.float64)

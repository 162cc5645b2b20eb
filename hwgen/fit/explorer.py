"""Trying trees at different LUT prices, and scoring each on flows that it was not fitted on.

The *emphasis* is what a mistake costs on a flow of each subclass.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.fit.binning import Binning
from treegate.hwgen.fit.committee import Committee
from treegate.hwgen.fit.decoys import make_decoys
from treegate.hwgen.fit.folds import EVERYTHING, Floats, Folds, Holdout, Mask, Tally
from treegate.hwgen.fit.kernels import Indices, Problem
from treegate.hwgen.fit.search import estimated_luts, trim

# The search eases off past this many distinct rows.
_FULL_EFFORT_ROWS = 25_000
# The ladder starts where a LUT costs this share of the flows, and ends where one pays for any test.
_HIGHEST_PRICE_SHARE, _LOWEST_PRICE = 0.1, 0.12
_PRICE_STEP, _RUNG_EFFORT = 1.6, 15
# It also ends once trees are this many times the best one's size, and some LUTs more.
_FRUITLESS_GROWTH, _FRUITLESS_LUTS = 2, 50
_MOST_LUTS = 20_000
# In flows. A tree would learn heavier decoys one by one.
_HEAVIEST_DECOY = 1.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A tree, or several, fitted on `split` at `price` errors per LUT.

    `luts` is an estimate, and `mistakes` are the flows of every fold that it gets wrong.
    """

    committee: Committee
    split: Holdout
    emphasis: Floats
    price: float
    luts: float
    mistakes: Tally

    @property
    def missed(self) -> Floats:
        """Each subclass's misjudged flows, among those that it was fitted on."""
        return np.asarray(self.mistakes.by_subclass[self.split.fitted].sum(axis=0))


class Explorer:
    """Fits and scores candidates. `worth` is the emphasis that the user asked for."""

    def __init__(
        self,
        binning: Binning,
        folds: Folds,
        worth: Floats,
        effort: float,
        random: np.random.Generator,
    ) -> None:
        self.binning, self.folds, self.worth, self._random = binning, folds, worth, random
        self.validation = folds.splits[0]
        searched_rows = int(np.count_nonzero(folds.searched(EVERYTHING.fitted)))
        self._effort = effort * min(1, _FULL_EFFORT_ROWS / searched_rows)
        self._decoys: dict[Holdout, NDArray[np.int32]] = {}
        self._decoy_weight = 0.0

    def add_decoys(self, tree: Candidate, flagged_weight: float) -> None:
        """Fit with decoys from now on, so heavy that `tree` flags this weight of them."""
        decoys = self._decoys_of(tree.split)
        if len(decoys):
            problem = self.binning.problem._replace(bins=decoys)
            verdicts = tree.committee.verdicts(problem, np.arange(len(decoys), dtype=np.int32))
            flagged = int(np.sum(verdicts != problem.labels[self.folds.is_benign][0]))
            heaviest = _HEAVIEST_DECOY * self.folds.searched_weight
            self._decoy_weight = min(flagged_weight / max(flagged, 1), heaviest)

    def fit(
        self, start: Committee, split: Holdout, emphasis: Floats, price: float, effort: float
    ) -> Candidate:
        """Improve `start`. To be validated, it must not have seen the flows that `split` holds."""
        problem = self._searched(split, emphasis)
        stressed = (emphasis > self.worth)[self.binning.subclass] & ~self.folds.is_benign
        wanted = np.unique(self.binning.problem.labels[stressed]).tolist()
        committee = start.improved(problem, price, effort * self._effort, self._random, wanted)
        return Candidate(committee, split, emphasis, price, *self._scored(committee))

    def trimmed(self, candidate: Candidate, luts: float) -> Candidate | None:
        """A single tree without its least useful tests, down to about `luts`; else None."""
        nodes, *others = candidate.committee.members
        if others or len(nodes) == 1:
            return None
        nodes = trim(
            self._searched(candidate.split, candidate.emphasis), nodes, candidate.luts - luts
        )
        committee = replace(candidate.committee, members=(nodes,))
        luts, mistakes = self._scored(committee)
        return replace(candidate, committee=committee, luts=luts, mistakes=mistakes)

    def _scored(self, committee: Committee) -> tuple[float, Tally]:
        """Its estimated LUTs and its mistakes."""
        problem = self.binning.problem
        mistakes = self.folds.tally(self.verdicts(committee) != problem.labels)
        return estimated_luts(problem, committee.nodes), mistakes

    def ladder(self, start: Committee) -> list[Candidate]:
        """Ever larger trees, until the size has doubled with no gain in validation."""
        price = self.flows(self.validation.fitted).sum() * _HIGHEST_PRICE_SHARE
        best = self.fit(start, self.validation, self.worth, price, 0)
        rungs = [best]
        while price > _LOWEST_PRICE * self.folds.searched_weight:
            price /= _PRICE_STEP
            last = self.fit(rungs[-1].committee, self.validation, self.worth, price, _RUNG_EFFORT)
            rungs.append(last)
            best = max(best, last, key=self.accuracy)
            fruitless = _FRUITLESS_GROWTH * best.luts + _FRUITLESS_LUTS
            if last.luts > min(fruitless, _MOST_LUTS) or not last.missed.any():
                break
        return rungs

    def flows(self, folds: Mask) -> Floats:
        """Each subclass's weight in these folds."""
        return np.asarray(self.folds.totals.by_subclass[folds].sum(axis=0))

    def recall(self, mistakes: Tally, folds: Mask) -> Floats:
        """Each subclass's, in these folds; NaN where it has no flow there."""
        flows = self.flows(folds)
        return np.asarray(
            1 - mistakes.by_subclass[folds].sum(axis=0) / np.where(flows, flows, np.nan)
        )

    def accuracy(self, candidate: Candidate) -> float:
        """In validation, with each subclass at its `worth`."""
        held = candidate.split.held
        missed = candidate.mistakes.by_subclass[held].sum(axis=0)
        return float(1 - missed @ self.worth / (self.flows(held) @ self.worth))

    def standard_error(self, candidate: Candidate) -> float:
        """Of `accuracy`, on as many flows as the search sees."""
        accuracy = self.accuracy(candidate)
        flows = self.flows(candidate.split.held) / self.folds.searched_weight
        effective_flows = (flows @ self.worth) ** 2 / (flows @ self.worth**2)
        return float(np.sqrt(max(accuracy * (1 - accuracy), 0) / effective_flows))

    def full_tree_recall(self) -> Floats:
        """Each subclass's validation recall with a fully grown tree.

        Its splits count all subclasses alike, or they would strew a rare one over many leaves
        before they came to the test that finds it. Its leaves go by the flows' true weights.
        """
        problem, weights = self.binning.problem, self.folds.searched(self.validation.fitted)
        rows = np.flatnonzero(weights)
        subclass, weights = self.binning.subclass[rows], weights[rows]
        alike = weights / np.bincount(subclass, weights)[subclass]
        tree = DecisionTreeClassifier(criterion="log_loss", random_state=0)
        with warnings.catch_warnings(action="ignore"):  # about many classes in few rows
            leaves = tree.fit(problem.bins[rows], subclass, alike).apply(problem.bins)
        shape = tree.tree_.node_count, problem.classes
        votes = csr_array((weights, (leaves[rows], problem.labels[rows])), shape)
        mistakes = self.folds.tally(votes.argmax(axis=1)[leaves] != problem.labels)
        return self.recall(mistakes, self.validation.held)

    def verdicts(self, committee: Committee) -> Indices:
        problem = self.binning.problem
        return committee.verdicts(problem, np.arange(len(problem.labels), dtype=np.int32))

    def weighted(self, weights: Floats, emphasis: Floats) -> Problem:
        return self.binning.problem._replace(weights=weights * emphasis[self.binning.subclass])

    def _searched(self, split: Holdout, emphasis: Floats) -> Problem:
        """The rows that the search visits, and any decoys."""
        problem = self.weighted(self.folds.searched(split.fitted), emphasis)
        if not self._decoy_weight:
            return problem
        rows, decoys = np.flatnonzero(problem.weights), self._decoys_of(split)
        benign = problem.labels[self.folds.is_benign][0]
        return problem._replace(
            bins=np.concatenate([problem.bins[rows], decoys]),
            labels=np.concatenate([problem.labels[rows], np.full(len(decoys), benign)]),
            weights=np.append(problem.weights[rows], np.full(len(decoys), self._decoy_weight)),
        )

    def _decoys_of(self, split: Holdout) -> NDArray[np.int32]:
        if split not in self._decoys:
            rows = np.flatnonzero(self.folds.searched(split.fitted) * self.folds.is_benign)
            self._decoys[split] = make_decoys(self.binning, rows, self._random)
        return self._decoys[split]

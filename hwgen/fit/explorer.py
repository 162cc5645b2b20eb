"""Trying trees at different LUT prices, and scoring each on rows that it was not fitted on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.fit.committee import Committee
from treegate.hwgen.fit.kernels import Problem
from treegate.hwgen.fit.search import all_rows, estimated_luts

_VALIDATION_SHARE = 0.2
# With fewer flows than this there is none to spare, and the training rows stand in.
_FEWEST_TO_VALIDATE = 100
# The search visits at most this many distinct rows, and eases off past the second number.
_MOST_ROWS, _FULL_EFFORT_ROWS = 150_000, 25_000
_FLOWS_KEPT_PER_CLASS = 2_000
# At this price a single flow pays for any test.
_LOWEST_PRICE = 0.12
_PRICE_STEP = 1.6
_MOST_LUTS = 20_000


@dataclass(frozen=True)
class Candidate:
    """A tree, or several, fitted at `price` errors per LUT.

    `missed` is each class's misjudged flows among those it was fitted on, and `recall` each
    class's recall in validation (NaN for a class with no flows there).
    """

    committee: Committee
    price: float
    luts: float
    missed: NDArray[np.float64]
    recall: NDArray[np.float64]


class Explorer:
    """Holds the rows in three weightings: `everything`, which is `fitting` plus `validation`."""

    def __init__(self, problem: Problem, effort: float, random: np.random.Generator) -> None:
        self.problem, self._random = problem, random
        self._flow = min(1.0, problem.weights.min())
        self.everything = problem.weights
        if len(problem.weights) > _MOST_ROWS:
            share = _share_that_fills(problem.weights / self._flow)
            by_class = _FLOWS_KEPT_PER_CLASS * self._flow / self.totals(problem.weights).clip(1e-12)
            kept = np.clip(by_class, share, 1)[problem.labels]
            self.everything = self._draw(problem.weights, kept) / kept
            self._flow /= share
        self.fitting = self.validation = self.everything
        if self.everything.sum() >= _FEWEST_TO_VALIDATE * self._flow:
            self.validation = self._draw(self.everything, np.array(_VALIDATION_SHARE))
            self.fitting = self.everything - self.validation
        self.validation_flows = self.totals(self.validation) / self._flow
        self._effort = effort * min(1, _FULL_EFFORT_ROWS / np.count_nonzero(self.everything))

    def fit(
        self,
        weights: NDArray[np.float64],
        class_weight: NDArray[np.float64],
        start: Committee,
        price: float,
        effort: float,
    ) -> Candidate:
        problem = self.weighted(weights, class_weight)
        committee = start.improved(problem, price, effort * self._effort, self._random)
        missed = self.totals(weights) - self._hits(committee, weights)
        recall = self.recall(committee, self.validation)
        return Candidate(committee, price, estimated_luts(problem, committee.nodes), missed, recall)

    def ladder(self, start: Committee, class_weight: NDArray[np.float64]) -> list[Candidate]:
        """Ever larger trees, until the size has tripled with no gain in validation."""
        price = self.fitting.sum() / 10
        rungs = [best := self.fit(self.fitting, class_weight, start, price, 0)]
        while price > _LOWEST_PRICE * self._flow:
            price /= _PRICE_STEP
            rungs.append(
                last := self.fit(self.fitting, class_weight, rungs[-1].committee, price, 15)
            )
            if self.accuracy(last, class_weight) > self.accuracy(best, class_weight):
                best = last
            if last.luts > min(3 * best.luts + 50, _MOST_LUTS) or not last.missed.any():
                break
        return rungs

    def accuracy(self, candidate: Candidate, class_weight: NDArray[np.float64]) -> float:
        """In validation, with the classes weighted."""
        shares = self.validation_flows * class_weight
        return float(np.nansum(candidate.recall * shares) / shares.sum())

    def standard_error(self, candidate: Candidate, class_weight: NDArray[np.float64]) -> float:
        accuracy, flows = self.accuracy(candidate, class_weight), self.validation_flows
        effective_flows = (flows @ class_weight) ** 2 / (flows @ class_weight**2)
        return float(np.sqrt(max(accuracy * (1 - accuracy), 0) / effective_flows))

    def full_tree_recall(self) -> NDArray[np.float64]:
        """Each class's validation recall with a fully grown tree."""
        bins, labels, rows = self.problem.bins, self.problem.labels, np.flatnonzero(self.fitting)
        tree = DecisionTreeClassifier(criterion="log_loss", random_state=0)
        tree.fit(bins[rows], labels[rows], self.fitting[rows])
        hits = self.totals(self.validation * (tree.predict(bins) == labels))
        return _ratio(hits, self.totals(self.validation))

    def recall(self, committee: Committee, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return _ratio(self._hits(committee, weights), self.totals(weights))

    def weighted(self, weights: NDArray[np.float64], class_weight: NDArray[np.float64]) -> Problem:
        return self.problem._replace(weights=weights * class_weight[self.problem.labels])

    def totals(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(self.problem.labels, weights, self.problem.classes).astype(np.float64)

    def _hits(self, committee: Committee, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        rows = all_rows(self.problem._replace(weights=weights))
        right = np.zeros(len(weights), dtype=bool)
        right[rows] = committee.verdicts(self.problem, rows) == self.problem.labels[rows]
        return self.totals(weights * right)

    def _draw(
        self, weights: NDArray[np.float64], share: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """A random share of the flows that each row stands for."""
        flows = np.clip(np.round(weights / self._flow), 1, 1 << 53).astype(np.int64)
        return np.asarray(weights * (self._random.binomial(flows, share) / flows))


def _share_that_fills(flows: NDArray[np.float64]) -> float:
    """The share of the flows to draw so that about `_MOST_ROWS` of the rows keep any."""
    share = _MOST_ROWS / flows.sum()
    for _ in range(10):
        share *= _MOST_ROWS / np.minimum(flows * share, 1).sum()
    return float(share)


def _ratio(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    return part / np.where(whole > 0, whole, np.nan)

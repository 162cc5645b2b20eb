"""Steering the search to what the user asked for: a budget, an accuracy or an operating point."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.fit.binning import Binning
from treegate.hwgen.fit.committee import Committee
from treegate.hwgen.fit.explorer import Candidate, Explorer
from treegate.hwgen.model.ensemble import Trees

log = logging.getLogger(__name__)

# A class that the full tree recalls this well may lose only so much recall by default.
WELL_DETECTED, RECALL_GIVEN_UP = 0.7, 0.2
_FEWEST_FLOWS_TO_JUDGE = 2
_BUDGET_ROUNDS, _FRUITLESS_ROUNDS = 5, 2


class GoalError(ValueError):
    """No tree reaches the goal on these flows and features. The message says what can be had."""


@dataclass(frozen=True)
class FalseAlarms:
    """At most `rate` of the flows of class `benign` may be taken for attacks."""

    benign: int
    rate: float


@dataclass(frozen=True)
class _Counted:
    candidate: Candidate
    trees: Trees
    luts: int

    def aim(self, budget: int) -> float:
        return self.candidate.luts * (budget + 0.4) / (self.luts + 0.4)


def _towards(aim: float, candidate: Candidate) -> float:
    """The change of price that brings a tree's size to `aim`."""
    return float(np.clip((candidate.luts + 0.1) / (aim + 0.1), 0.7, 1.4))


class Steering:
    """Each goal starts from one ladder of trees. Trees that a goal promises validation figures for
    are shipped as they were validated; the others are fitted again on all training rows.
    """

    def __init__(
        self,
        binning: Binning,
        explorer: Explorer,
        start: Committee,
        class_weight: NDArray[np.float64],
        alarms: FalseAlarms | None,
    ) -> None:
        self._binning, self._explorer, self._alarms = binning, explorer, alarms
        self._class_weight = class_weight
        self._emphasis = class_weight.copy()
        self._rows = explorer.fitting if alarms else explorer.everything
        self._ladder = explorer.ladder(start, class_weight)
        self._best = max(self._ladder, key=self._accuracy)

    def as_good_as_the_best(self) -> Trees:
        """The smallest tree within one standard error of the best in validation."""
        explorer = self._explorer
        bar = self._accuracy(self._best) - explorer.standard_error(self._best, self._class_weight)
        rung = next(rung for rung in self._ladder if self._accuracy(rung) >= bar)
        if self._alarms:
            pool = self._allowed(self._walk(rung, 24))
            return self._trees(min(pool, key=lambda c: self._loss(c) + rung.price * c.luts))

        # Rungs are far apart, so the price is that at which the ladder crosses the bar.
        around = [r for r in self._ladder if r.price >= rung.price][-2:]
        price = float(np.interp(bar, list(map(self._accuracy, around)), [r.price for r in around]))
        tree = self._fit(rung, price, effort=400)
        full = explorer.full_tree_recall()
        judged = (full >= WELL_DETECTED) & (explorer.validation_flows >= _FEWEST_FLOWS_TO_JUDGE)
        for _ in range(8):
            lost = judged & (explorer.recall(tree.committee, self._rows) < full - RECALL_GIVEN_UP)
            if not lost.any():
                break
            self._emphasis[lost] *= 3
            tree = self._fit(tree, price, effort=30)
        return self._trees(tree)

    def smallest_reaching(self, accuracy: float) -> Trees:
        self._rows = self._explorer.fitting
        start = next((r for r in self._ladder if self._accuracy(r) >= accuracy), self._best)
        pool = self._walk(start, 24, lambda c: 1.15 if self._accuracy(c) >= accuracy else 0.85)
        pool = self._allowed(self._ladder + pool)
        if reaching := [c for c in pool if self._accuracy(c) >= accuracy]:
            return self._trees(min(reaching, key=lambda c: c.luts))
        most = np.floor(max(map(self._accuracy, pool)) * 1e4) / 1e4
        raise GoalError(
            f"no tree reaches an accuracy of {accuracy} in validation; the best is {most}"
        )

    def best_within(self, budget: int, count_luts: Callable[[Trees], int]) -> Trees:
        """The tree with the fewest errors among those that `count_luts` finds within the budget."""
        counted: dict[bytes, _Counted] = {}

        def count(candidate: Candidate) -> _Counted:
            if (key := candidate.committee.nodes.tobytes()) not in counted:
                tree = self._trees(candidate)
                counted[key] = _Counted(candidate, tree, count_luts(tree))
                log.info("Fitting to %d LUTs: one tree takes %d", budget, counted[key].luts)
            return counted[key]

        # Each count corrects `aim`, the estimated size at which a tree should just fit.
        rungs = [r for r in self._ladder if r.price >= self._best.price and r.luts] or [self._best]
        last = min(rungs, key=lambda rung: abs(np.log((rung.luts + 1) / (budget + 1))))
        aim, pool, best, fruitless = count(last).aim(budget), [], None, 0
        for _ in range(_BUDGET_ROUNDS):
            pool += self._walk(last, 8, partial(_towards, aim))
            last, to_beat = pool[-1], self._loss(best.candidate) if best else np.inf
            hopeful = [c for c in pool if c.luts <= aim and self._loss(c) < to_beat]
            hopeful = [c for c in hopeful if c.committee.nodes.tobytes() not in counted]
            if hopeful := list(filter(self._is_allowed, hopeful)):
                entry = count(last := min(hopeful, key=self._loss))
                aim, best = entry.aim(budget), entry if entry.luts <= budget else best
                if best and best.candidate.price == self._best.price:
                    break  # a larger tree would be no better in validation
            elif best and (fruitless := fruitless + 1) == _FRUITLESS_ROUNDS:
                break

        # If nothing fits yet, go down the sizes until something does.
        smaller = sorted(self._allowed(pool + rungs), key=lambda c: c.luts)
        while best is None:
            entry = count(smaller[-1])
            if entry.luts <= budget:
                best = entry
            elif len(smaller) == 1:
                raise GoalError(f"no tree fits in {budget} LUTs; the smallest takes {entry.luts}")
            smaller = [c for c in smaller[:-1] if c.luts <= entry.aim(budget)] or smaller[:1]
        return best.trees

    def _walk(
        self, start: Candidate, steps: int, steer: Callable[[Candidate], float] = lambda _: 1.0
    ) -> list[Candidate]:
        """Keep improving a tree, with the price times `steer` and the false alarms on course."""
        found = [start]
        for _ in range(steps):
            last = found[-1]
            if self._alarms:
                excess = (self._alarm_rate(last) + 1e-9) / (self._alarms.rate + 1e-9)
                self._emphasis[self._alarms.benign] *= np.clip(1.05 * excess, 0.5, 4) ** 0.7
                # Scale down, not up: a benign flow that outweighs the price is learnt by heart.
                self._emphasis /= (self._emphasis / self._class_weight).max()
            found.append(self._fit(last, max(last.price * steer(last), self._best.price), 60))
        return found[1:]

    def _fit(self, start: Candidate, price: float, effort: float) -> Candidate:
        return self._explorer.fit(self._rows, self._emphasis, start.committee, price, effort)

    def _trees(self, candidate: Candidate) -> Trees:
        explorer, committee = self._explorer, candidate.committee
        problem = explorer.weighted(self._rows, self._emphasis)
        if self._rows is explorer.everything is not explorer.problem.weights:
            # The search saw a sample, so let all rows place the tests.
            problem = explorer.weighted(explorer.problem.weights, self._emphasis)
            committee = committee.improved(problem, candidate.price, 0, np.random.default_rng(0))
        trees = [self._binning.tree(problem, member) for member in committee.members]
        if len(trees) == 1:
            return (trees[0],)
        return tuple(
            replace(
                tree, shares=votes * (tree.verdict[:, np.newaxis] == np.arange(problem.classes))
            )
            for tree, votes in zip(trees, committee.votes, strict=True)
        )

    def _accuracy(self, candidate: Candidate) -> float:
        return self._explorer.accuracy(candidate, self._class_weight)

    def _loss(self, candidate: Candidate) -> float:
        """Weighted errors; at an operating point, the attacks missed."""
        if self._alarms:
            return float(candidate.missed[1 - self._alarms.benign])
        return float(candidate.missed @ self._class_weight)

    def _alarm_rate(self, candidate: Candidate) -> float:
        """In validation, plus a standard error, as the tree is picked from many by that figure."""
        assert self._alarms
        benign = self._alarms.benign
        rate = 1 - np.nan_to_num(candidate.recall[benign], nan=1.0)
        flows = max(self._explorer.validation_flows[benign], 1)
        return float(rate + np.sqrt(abs(rate * (1 - rate)) / flows))

    def _is_allowed(self, candidate: Candidate) -> bool:
        if self._best.committee.tests_anything and not candidate.committee.tests_anything:
            return False
        return not self._alarms or self._alarm_rate(candidate) <= self._alarms.rate

    def _allowed(self, pool: list[Candidate]) -> list[Candidate]:
        if allowed := list(filter(self._is_allowed, pool)):
            return allowed
        assert self._alarms
        lowest = min(self._alarm_rate(c) for c in pool + self._ladder if c.committee.tests_anything)
        raise GoalError(
            f"no tree that detects attacks keeps false alarms to {self._alarms.rate} in "
            f"validation; the lowest rate found is {lowest:.2g}"
        )

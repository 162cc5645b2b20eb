"""Steering the search to what the user asked for: a budget, an accuracy, or the best that pays."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from treegate.hwgen.fit.budget import Budget, Counts
from treegate.hwgen.fit.committee import Committee
from treegate.hwgen.fit.explorer import Candidate, Explorer
from treegate.hwgen.fit.folds import EVERYTHING, Mask
from treegate.hwgen.fit.limits import Dials, Limit, Trial, calibrate
from treegate.hwgen.fit.limits import GoalError as GoalError
from treegate.hwgen.fit.rare import RareClasses
from treegate.hwgen.model.ensemble import Trees

# Effort, in visits of each row: for a tree at a settled price, a step of a walk, and a rescue.
_FINAL_EFFORT, _STEP_EFFORT, _RESCUE_EFFORT = 400, 60, 30
_MOST_RESCUES = 8
# Steps of a walk: at an operating point, towards an accuracy, and in one round towards a budget.
_LIMIT_STEPS, _ACCURACY_STEPS, _BUDGET_STEPS = 4, 24, 8
# While no tree keeps the limits, a walk goes on for up to this many more steps.
_EXTRA_STEPS = 12
# Walks towards a budget: as a rule, and while the best tree turns out too large.
_BUDGET_ROUNDS, _MOST_BUDGET_ROUNDS = 4, 7
# A walk's factor on the price, once the accuracy is reached and while it is not.
_DEARER, _CHEAPER = 1.15, 0.85
# The least and the most that one step towards a budget multiplies the price by.
_PRICE_CHANGE = 0.7, 1.4
# A walk starts near its operating point, so it first moves the emphasis by only this factor.
_WALK_STRIDE = 1.4
# Added to estimates, so that a ratio with none is defined.
_ESTIMATE_PADDING = 0.1
# A tree is about another's size if it has at most this share more LUTs, and a few.
_FEW_MORE_SHARE, _FEW_MORE_LUTS = 0.1, 3


def _towards(aim: float, candidate: Candidate) -> float:
    """The change of price that brings a tree's size to `aim`."""
    excess = (candidate.luts + _ESTIMATE_PADDING) / (aim + _ESTIMATE_PADDING)
    return float(np.clip(excess, *_PRICE_CHANGE))


def _about_as_small(candidate: Candidate, other: Candidate) -> bool:
    return candidate.luts <= other.luts * (1 + _FEW_MORE_SHARE) + _FEW_MORE_LUTS


class Steering:
    """Reaches one goal from a ladder of trees, within any limits on mistakes.

    A tree for a least accuracy is shipped as it was validated. The others are fitted again on all
    training flows. `counted` marks the subclasses whose mistakes are to be few.

    Attributes:
        price: That of the tree that was given.
    """

    def __init__(
        self, explorer: Explorer, start: Committee, limits: Sequence[Limit], counted: Mask
    ) -> None:
        self._explorer, self._limits = explorer, limits
        self._stakes = explorer.worth * counted
        self._split, self._emphasis = EVERYTHING, explorer.worth
        self.ladder = explorer.ladder(start)
        self._best = max(self.ladder, key=explorer.accuracy)
        self.price = self._lowest_price = self._roomy(self._best).price
        self._rare = RareClasses(explorer, counted)
        self._trial: Trial | None = None
        self._dials = Dials((), np.ones(0), _WALK_STRIDE)

    def as_good_as_the_best(self) -> Trees:
        """The smallest tree within one standard error of the best in validation."""
        start = self._calibrated(self._roomy(self._good_enough()))
        if not self._limits:
            return self.trees(self._rescued(self._fit(start, start.price, _FINAL_EFFORT)))
        pool = self._allowed([start, *self._walk(start, _LIMIT_STEPS)])
        return self.trees(min(pool, key=lambda c: self.loss(c) + start.price * c.luts))

    def smallest_reaching(self, accuracy: float) -> Trees:
        """The smallest tree that has this accuracy in validation."""

        def reaches(candidate: Candidate) -> bool:
            return self._explorer.accuracy(candidate) >= accuracy

        def steer(candidate: Candidate) -> float:
            return _DEARER if reaches(candidate) else _CHEAPER

        self._split = self._explorer.validation
        start = next(filter(reaches, self.ladder), self._best)
        if self._limits:
            start = self._calibrated(self._roomy(self._good_enough()))
        pool = self._allowed(self.ladder + self._walk(start, _ACCURACY_STEPS, steer))
        if not any(map(reaches, pool)):
            most = np.floor(max(map(self._explorer.accuracy, pool)) * 1e4) / 1e4
            raise GoalError(
                f"no tree reaches an accuracy of {accuracy} in validation; the best is {most}"
            )
        smallest = min(filter(reaches, pool), key=lambda c: c.luts)
        if not self._rare.lost(smallest).any():
            return self.trees(smallest)
        rescued = self._rescued(smallest)
        self._emphasis = np.where(self._rare.lost(smallest), rescued.emphasis, self._emphasis)
        pool = [smallest, *filter(self.is_allowed, self._walk(rescued, _BUDGET_STEPS, steer))]
        pool = [c for c in pool if reaches(c) and _about_as_small(c, smallest)]
        return self.trees(min(pool, key=lambda c: (self._rare.lost(c).sum(), c.luts)))

    def best_within(self, luts: int, counts: Counts) -> Trees:
        """The tree with the least loss among those that are counted at `luts` or fewer."""
        rungs = [r for r in self.ladder if r.price >= self._best.price and r.luts] or [self._best]
        last = min(rungs, key=lambda rung: abs(np.log((rung.luts + 1) / (luts + 1))))
        self._rare.raise_prize(last)
        budget = Budget(luts, counts, self, last)
        last = self._calibrated(self._roomy(last) if budget.aim > self._best.luts else last)
        pool: list[Candidate] = []
        for round_ in range(_MOST_BUDGET_ROUNDS):
            pool += self._walk(last, _BUDGET_STEPS, lambda tree: _towards(budget.aim, tree))
            last = pool[-1]
            budget.offer(pool)
            # The first count shows how synthesis differs from the mapping. The later ones decide.
            is_last = round_ + 1 >= _BUDGET_ROUNDS
            # At the lowest price, a larger tree would be no better in validation.
            is_last |= last.price == self._lowest_price and last.luts < budget.aim
            if (is_last or round_ == 0) and budget.confirm() and is_last:
                break
        return self.trees(budget.best or self._any_within(luts, budget, pool + rungs))

    def _any_within(self, luts: int, budget: Budget, pool: list[Candidate]) -> Candidate:
        """Go down the sizes until a tree fits."""
        smaller = sorted(self._allowed(pool), key=lambda c: c.luts)
        while (counted := budget.count(tree := smaller[-1])) > luts:
            if len(smaller) == 1:
                kind = "tree that keeps the other goals" if self._limits else "tree"
                raise GoalError(f"no {kind} fits in {luts} LUTs; the smallest takes {counted}")
            aim = tree.luts * luts / counted
            smaller = [c for c in smaller[:-1] if c.luts <= aim] or smaller[:1]
        return tree

    def trimmed(self, candidate: Candidate, luts: float) -> Candidate | None:
        """A smaller tree, of about this estimated size; None if there is none."""
        return self._explorer.trimmed(candidate, luts)

    def _good_enough(self) -> Candidate:
        """The first rung within a standard error of the best.

        Rungs are far apart, so it is given the price at which the ladder crosses that bar.
        """
        accuracy = self._explorer.accuracy
        bar = accuracy(self._best) - self._explorer.standard_error(self._best)
        rung = next(rung for rung in self.ladder if accuracy(rung) >= bar)
        around = [r for r in self.ladder if r.price >= rung.price][-2:]
        price = np.interp(bar, list(map(accuracy, around)), [r.price for r in around])
        return replace(rung, price=float(price))

    def _roomy(self, rung: Candidate) -> Candidate:
        """Under limits, the lowest price at which trees are about this rung's size.

        The ladder may be flat over a wide range of prices, and a limit may need a few more tests.
        """
        roomier = [r for r in self.ladder if r.price < rung.price and _about_as_small(r, rung)]
        return roomier[-1] if roomier and self._limits else rung

    def _calibrated(self, rung: Candidate) -> Candidate:
        """Find the operating point near a rung, if there are limits. Gives a tree at that point."""
        if not self._limits:
            return rung
        self._trial = calibrate(self._explorer, self._limits, rung, self._stakes)
        self._dials = Dials(self._limits, self._trial.factors, _WALK_STRIDE)
        if self._trial.tree.price > rung.price:  # a larger tree would break a limit on new flows
            self._lowest_price = self._trial.tree.price
        return self._trial.tree

    def _walk(
        self, start: Candidate, steps: int, steer: Callable[[Candidate], float] = lambda _: 1.0
    ) -> list[Candidate]:
        """Keep improving a tree, with the price times `steer` and the limits on course."""
        found, last = list[Candidate](), start
        for step in range(steps + _EXTRA_STEPS):
            if step >= steps and not all(self._broken(each).any() for each in found):
                break
            self._emphasis = self._rare.prized(self._emphasis, last)
            price = max(last.price * steer(last), self._lowest_price)
            last = self._fit(last, price, _STEP_EFFORT)
            self._dials.turn(np.where(self._broken(last), 1.0, -1.0))
            found.append(last)
        return found

    def _rescued(self, tree: Candidate) -> Candidate:
        """Weigh up the subclasses that a tree has lost, whatever that costs, until it has them."""
        for _ in range(_MOST_RESCUES):
            if not self._rare.lost(tree).any():
                break
            emphasis = self._rare.boosted(tree.emphasis, tree)
            tree = self._explorer.fit(
                tree.committee, self._split, emphasis, tree.price, _RESCUE_EFFORT
            )
        return tree

    def _fit(self, start: Candidate, price: float, effort: float) -> Candidate:
        emphasis = self._dials.applied_to(self._emphasis)
        return self._explorer.fit(start.committee, self._split, emphasis, price, effort)

    def trees(self, candidate: Candidate, final: bool = True) -> Trees:
        """The candidate as trees on the features. Only `final` ones are worth a fit on all rows."""
        explorer, committee = self._explorer, candidate.committee
        weights = explorer.folds.weights(self._split.fitted)
        problem = explorer.weighted(weights, candidate.emphasis)
        self.price = candidate.price
        if final and explorer.folds.is_sampled and self._split is EVERYTHING and not self._limits:
            # The search saw a sample, so let all rows place the tests. That could break a limit.
            committee = committee.improved(problem, candidate.price, 0, np.random.default_rng(0))
        trees = [explorer.binning.tree(problem, member) for member in committee.members]
        if len(trees) == 1:
            return (trees[0],)
        return tuple(
            replace(
                tree, shares=votes * (tree.verdict[:, np.newaxis] == np.arange(problem.classes))
            )
            for tree, votes in zip(trees, committee.votes, strict=True)
        )

    def loss(self, candidate: Candidate) -> float:
        """The mistakes that count, and the prize of each subclass that is lost."""
        lost = np.count_nonzero(self._rare.lost(candidate))
        flows = self._explorer.flows
        share = flows(candidate.split.fitted).sum() / flows(EVERYTHING.fitted).sum()
        return float(candidate.missed @ self._stakes / share + lost * self._rare.prize)

    def _broken(self, candidate: Candidate) -> Mask:
        """The limits that a tree is not expected to keep on new flows."""
        if self._trial is None or candidate is self._trial.tree:
            return np.zeros(len(self._limits), dtype=bool)
        expected = self._trial.expected(candidate, self._limits, self._explorer.folds)
        return expected > self._trial.targets

    def is_allowed(self, candidate: Candidate) -> bool:
        """Whether it keeps the limits, and tests something if that is of any use."""
        is_useful = candidate.committee.tests_anything or not self._best.committee.tests_anything
        return is_useful and not self._broken(candidate).any()

    def _allowed(self, pool: list[Candidate]) -> list[Candidate]:
        """Failing all others, the trial's own tree: cross-validation vouches for it."""
        allowed = list(filter(self.is_allowed, pool))
        return allowed if allowed or self._trial is None else [self._trial.tree]

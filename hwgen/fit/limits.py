"""Limits on mistakes that must hold on new flows: a cap on false alarms, or a least recall.

A tree makes fewer mistakes on its own training flows than on new ones. That difference is its
*optimism*. Cross-validation finds a price and an emphasis at which the limits hold, and the
optimism there. A tree fitted on all flows is then held to its training rate plus that optimism.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treegate.hwgen.fit.committee import Committee
from treegate.hwgen.fit.explorer import Candidate, Explorer
from treegate.hwgen.fit.folds import Floats, Folds, Mask, Tally

log = logging.getLogger(__name__)

# Cross-validation must stay this many standard errors inside a limit. A rare class has too few
# flows to afford as wide a margin as the false alarms.
_ALARM_MARGIN, _RECALL_MARGIN = 3.0, 1.0
# Folds are held out until they hold this many of the mistakes that each limit allows.
_MISTAKES_ENOUGH = 1_000
_MOST_TRIALS, _TRIAL_EFFORT = 16, 8
# A fold's first tree is grown at these multiples of the price, as on the ladder.
_WARM_UP = (16, 4)
# The emphasis moves by this factor at first. The factor shrinks each time that it overshoots.
_FIRST_FACTOR, _FINEST_FACTOR = 3.0, 1.35
_MOST_EMPHASIS = 1e9
# Rates that differ by less than this are equal.
_ROUNDING = 1e-12
# Emphasis cures only mistakes on training flows. Once optimism takes this share of the mistakes
# allowed, the price rises by the factor, for a smaller tree that carries over better.
_MOST_OPTIMISM, _PRICE_RISE = 0.6, 1.4
# However small a tree is for its flows, it is given this share of a trial's optimism.
_LEAST_GROWTH = 0.8
# The decoys that the first tree flags weigh this many times the false alarms that it did not
# foresee, but no more than this share of the attacks.
_DECOYS_PER_SURPRISE, _MOST_DECOYS_PER_ATTACK = 30, 0.05


class GoalError(ValueError):
    """No tree reaches the goal on these flows and features. The message says what can be had."""


@dataclass(frozen=True, eq=False)
class Limit:
    """At most `rate` of the flows of the `members`, a mask of subclasses, may be misjudged.

    `name` says whose recall that is, and is None for the false alarms. To use up the rate, the
    members' emphasis may fall as low as `least_emphasis` times their worth.
    """

    members: Mask
    rate: float
    name: str | None = None
    least_emphasis: float = 1.0

    def weight(self, tally: Tally, folds: Mask) -> float:
        """The members' flows in a tally."""
        if self.name is None:
            return float(tally.benign[folds].sum())
        return float(tally.by_subclass[folds][:, self.members].sum())

    def share(self, mistakes: Tally, folds: Folds, among: Mask) -> float:
        """The share of the members' flows that are misjudged `among` some folds."""
        flows = self.weight(folds.totals, among)
        return self.weight(mistakes, among) / flows if flows else 0.0

    def target(self, flows: float) -> float:
        """The highest rate on so many flows that keeps its margin: Wilson's lower bound."""
        spread = (_ALARM_MARGIN if self.name is None else _RECALL_MARGIN) ** 2 / max(flows, 1)
        if self.rate == 1:
            return 1.0
        root = math.sqrt(spread * self.rate * (1 - self.rate) + spread**2 / 4)
        return max((self.rate + spread / 2 - root) / (1 + spread), 0)

    def shortfall(self, best: float) -> str:
        if self.name is None:
            return f"keeps false alarms to {self.rate:g} (the lowest found is {best:.2g})"
        return f"recalls {1 - self.rate:g} of {self.name} (the most found is {1 - best:.2g})"


def cap_allowing(rate: float, flows: float) -> float:
    """The lowest cap on false alarms that a tree with this `rate` meets, given the benign flows."""
    return rate + _ALARM_MARGIN * math.sqrt(max(rate * (1 - rate), 0) / max(flows, 1))


class Dials:
    """For each limit, the factor on its members' emphasis. It homes in on the least that holds."""

    def __init__(self, limits: Sequence[Limit], factors: Floats, stride: float) -> None:
        self._limits, self.factors = limits, factors
        self._lowest = np.array([limit.least_emphasis for limit in limits])
        self._strides = np.full(len(limits), stride)
        self._ways = np.zeros(len(limits))

    def applied_to(self, emphasis: Floats) -> Floats:
        for limit, factor in zip(self._limits, self.factors, strict=True):
            emphasis = np.where(limit.members, emphasis * factor, emphasis)
        return emphasis

    def turn(self, ways: Floats) -> None:
        """Raise (1), keep (0) or lower (-1) each factor."""
        ways = np.where((ways < 0) & (self.factors <= self._lowest), 0, ways)
        # Turning back halves the stride's logarithm, and going on lets it recover.
        strides = self._strides ** np.select(
            [ways * self._ways < 0, ways * self._ways > 0], [0.5, 1.2], 1
        )
        self._strides, self._ways = np.minimum(strides, _FIRST_FACTOR), ways
        self.factors = np.clip(self.factors * self._strides**ways, self._lowest, _MOST_EMPHASIS)

    @property
    def settled(self) -> bool:
        return bool(((self._ways == 0) | (self._strides < _FINEST_FACTOR)).all())


@dataclass(frozen=True, eq=False)
class Trial:
    """A cross-validation at one price and emphasis. Arrays hold one entry for each limit.

    `rates` are on held-out flows, `optimism` is how much lower they were in training, and
    `targets` is what they must keep to. `tree` is the first fold's.
    """

    tree: Candidate
    factors: Floats
    rates: Floats
    optimism: Floats
    targets: Floats
    loss: float
    luts_per_flow: float

    def expected(self, candidate: Candidate, limits: Sequence[Limit], folds: Folds) -> Floats:
        """The rates on new flows of a tree like this trial's.

        A tree's optimism grows with its LUTs for each flow that it was fitted on.
        """
        fitted = candidate.split.fitted
        training = [limit.share(candidate.mistakes, folds, fitted) for limit in limits]
        growth = max(_luts_per_flow(candidate, folds) / self.luts_per_flow, _LEAST_GROWTH)
        return np.asarray(training + self.optimism * growth)


def _luts_per_flow(tree: Candidate, folds: Folds) -> float:
    return float((tree.luts + 1) / folds.totals.by_subclass[tree.split.fitted].sum())


def calibrate(
    explorer: Explorer, limits: Sequence[Limit], start: Candidate, stakes: Floats
) -> Trial:
    """The trial that keeps the limits and loses least, at `stakes` for each subclass's mistake.

    `start` is a rung of the ladder. The price begins at its price, and may rise.
    """
    folds, dials = explorer.folds, Dials(limits, np.ones(len(limits)), _FIRST_FACTOR)
    trees, price, trials = _first_trees(explorer, limits, start), start.price, []
    is_alarm = np.array([limit.name is None for limit in limits])
    allowed = np.array([limit.rate for limit in limits])
    for number in range(_MOST_TRIALS):
        emphasis = dials.applied_to(explorer.worth)
        trees = [explorer.fit(t.committee, t.split, emphasis, price, _TRIAL_EFFORT) for t in trees]
        trial = _trial(trees, limits, folds, dials.factors, stakes)
        broken, training = trial.rates > trial.targets, trial.rates - trial.optimism
        ways = np.where(broken, 1.0, -1.0)
        if number == 0 and (is_alarm & broken).any():
            _add_decoys(explorer, trees[0], float(trial.optimism[is_alarm][0]))
        overfitted = trial.optimism > np.maximum(_MOST_OPTIMISM * trial.targets, training)
        if start.committee.tests_anything and not trees[0].committee.tests_anything:
            price /= _PRICE_RISE
        else:
            trials.append(trial)
            # The margin of a rare class is no reason to shrink the whole tree.
            too_large = broken & overfitted & (is_alarm | (trial.rates > allowed))
            if number and too_large.any():
                price *= _PRICE_RISE
                ways[too_large & (training <= (1 - _MOST_OPTIMISM) * trial.targets)] = 0
        dials.turn(ways)
        log.info("Looking for the operating point: %d tried", len(trials))
        if dials.settled and any((each.rates <= each.targets).all() for each in trials):
            break
    if not trials:
        raise GoalError("no tree that detects attacks keeps to `max_false_alarms` and `min_recall`")
    return _best_of(trials, limits)


def _out_of_reach(limits: Sequence[Limit], tried: Sequence[Floats], targets: Floats) -> GoalError:
    """The error for limits whose `targets` none of the `tried` rates keeps all at once."""
    best = np.min(tried, axis=0)
    hopeless = [limits[at].shortfall(best[at]) for at in np.flatnonzero(best > targets).tolist()]
    if hopeless:
        more = f", and {len(hopeless) - 3} more fall short" if len(hopeless) > 3 else ""
        return GoalError(f"in validation, no useful tree {' or '.join(hopeless[:3])}{more}")
    closest = min(tried, key=lambda rates: np.maximum(rates - targets, 0).sum())
    at = int(np.argmax(closest - targets))
    return GoalError(f"beside the other goals, no tree {limits[at].shortfall(closest[at])}")


def _add_decoys(explorer: Explorer, tree: Candidate, optimism: float) -> None:
    benign = explorer.folds.totals.benign[tree.split.fitted].sum()
    attacks = explorer.flows(tree.split.fitted).sum() - benign
    weight = min(_DECOYS_PER_SURPRISE * optimism * benign, _MOST_DECOYS_PER_ATTACK * attacks)
    explorer.add_decoys(tree, float(weight))


def _first_trees(explorer: Explorer, limits: Sequence[Limit], start: Candidate) -> list[Candidate]:
    """A tree like `start` for each fold that is needed, which has not seen that fold."""
    folds, trees = explorer.folds, [start]
    allowed = min(limit.rate * limit.weight(folds.totals, start.split.held) for limit in limits)
    for split in folds.splits[1:]:
        if len(trees) * allowed >= _MISTAKES_ENOUGH * folds.flow_weight:
            break
        committee = Committee.of_leaves(start.committee.kind, len(start.committee.members))
        for multiple in _WARM_UP:
            tree = explorer.fit(
                committee, split, explorer.worth, start.price * multiple, _TRIAL_EFFORT
            )
            committee = tree.committee
        trees.append(tree)
    return trees


def _trial(
    trees: list[Candidate], limits: Sequence[Limit], folds: Folds, factors: Floats, stakes: Floats
) -> Trial:
    held = np.any([tree.split.held for tree in trees], axis=0)
    flows = np.array([limit.weight(folds.totals, held) for limit in limits])
    missed = [sum(limit.weight(t.mistakes, t.split.held) for t in trees) for limit in limits]
    training = [
        np.mean([limit.share(t.mistakes, folds, t.split.fitted) for t in trees]) for limit in limits
    ]
    rates = missed / np.where(flows, flows, 1)
    targets = [limit.target(n / folds.flow_weight) for limit, n in zip(limits, flows, strict=True)]
    loss = sum(t.mistakes.by_subclass[t.split.held].sum(axis=0) @ stakes for t in trees)
    optimism = np.maximum(rates - training, 0)
    size = float(np.mean([_luts_per_flow(tree, folds) for tree in trees]))
    return Trial(trees[0], factors, rates, optimism, np.array(targets), float(loss), size)


def _best_of(trials: list[Trial], limits: Sequence[Limit]) -> Trial:
    """Where no trial keeps its margins, the one that comes closest while it keeps the limits."""
    rates = np.array([limit.rate for limit in limits])
    within = [trial for trial in trials if (trial.rates <= rates + _ROUNDING).all()]
    if not within:
        raise _out_of_reach(limits, [trial.rates for trial in trials], rates)
    is_alarm = np.array([limit.name is None for limit in limits])

    def shortfall(trial: Trial) -> tuple[float, int, float]:
        excess = np.maximum(trial.rates - trial.targets, 0)
        return excess[is_alarm].sum(), int(np.count_nonzero(excess)), trial.loss

    best = min(within, key=shortfall)
    if (best.rates > best.targets).any():
        log.warning("A goal is met only narrowly in validation, so new flows may miss it")
    return replace(best, targets=np.maximum(best.targets, best.rates) + _ROUNDING)

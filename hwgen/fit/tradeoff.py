"""What fewer false alarms would cost: quick fits with ever more weight on the benign flows."""

from dataclasses import dataclass

import numpy as np

from treegate.hwgen.fit.explorer import Candidate, Explorer
from treegate.hwgen.fit.folds import EVERYTHING
from treegate.hwgen.fit.limits import cap_allowing

_BENIGN_WEIGHTS = (1, 2, 4, 8, 16, 40, 100, 400)
_EFFORT = 3
# Past this weight the price rises with its root, or the tree would learn benign flows by heart.
_WEIGHT_AT_SAME_PRICE = 8


@dataclass(frozen=True)
class OperatingPoint:
    """One tree's figures in validation.

    `detection` is the share of attack flows that are flagged as any attack, and `cap` is the
    lowest `max_false_alarms` that would admit the tree.
    """

    false_alarms: float
    accuracy: float
    detection: float
    cap: float


def trade_off(
    explorer: Explorer, ladder: list[Candidate], price: float, benign: int
) -> tuple[OperatingPoint, ...]:
    """A tree like the one fitted at `price`, then others with ever fewer false alarms."""
    folds, binning, held = explorer.folds, explorer.binning, explorer.validation.held
    is_attack = binning.problem.labels != benign
    benign_flows, attack_flows = folds.totals.benign[held].sum(), folds.weights(held) * is_attack
    if explorer.validation is EVERYTHING or not benign_flows or not attack_flows.any():
        return ()
    is_benign = np.isin(np.arange(folds.subclasses), binning.subclass[~is_attack])
    tree = min(ladder, key=lambda rung: abs(np.log(rung.price / price)))
    points: list[OperatingPoint] = []
    for weight in _BENIGN_WEIGHTS:
        emphasis = explorer.worth * np.where(is_benign, weight, 1)
        raised = price * max(weight / _WEIGHT_AT_SAME_PRICE, 1) ** 0.5
        tree = explorer.fit(tree.committee, tree.split, emphasis, raised, _EFFORT)
        rate = float(tree.mistakes.benign[held].sum() / benign_flows)
        flagged = explorer.verdicts(tree.committee) != benign
        detection = float(attack_flows[flagged].sum() / attack_flows.sum())
        accuracy = 1 - tree.mistakes.by_subclass[held].sum() / explorer.flows(held).sum()
        if points and not detection:
            break
        if not points or rate < points[-1].false_alarms:
            cap = cap_allowing(rate, folds.totals.benign.sum() / folds.flow_weight)
            points.append(OperatingPoint(rate, float(accuracy), detection, cap))
        if not rate:
            break
    return tuple(points)

"""How well a tree does on a set of features, and how many features are enough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from treegate.rank import trees
from treegate.rank.jobs import run
from treegate.rank.table import FOLDS, Floats, Indices, Table, sums

# A rare class is worth more than its share of the flows: mean recall counts for this much.
RECALL_WORTH = 0.02
# A class clearly needs the features that raise its recall by this much, beyond any noise.
CLEAR_RECALL = 0.2
# A search for k ends once this many more features have changed nothing.
PATIENCE = 3


Trial = Callable[[], NDArray[np.int32]]


def _trial(table: Table, features: Sequence[int], fit: Floats) -> Trial:
    """`trees.predict` with only the columns that it needs, since they may cross a network."""
    columns = sorted(features)
    codes, order = table.codes[columns], table.order[columns]
    return partial(
        trees.predict, codes, order, table.y, fit, table.class_weight / table.class_count
    )


def merits(table: Table, sets: Sequence[Sequence[int]], fit: Floats, held: Floats) -> Floats:
    """For each set, its trees' accuracy on `held`, plus a little for the recall of rare classes.

    `fit` and `held` are weights, tree by row. Merits on different folds add up.
    """
    class_weight, class_count = table.class_weight, table.class_count
    # The recall of a class of a few flows is mostly luck, so it counts for less.
    recall = class_count / (class_count + 10) / class_weight / table.classes
    worth = held * (1 / class_weight.sum() + RECALL_WORTH * recall[table.y])
    return np.array(run(partial(_merit, _trial(table, s, fit), table.y, worth) for s in sets))


def _merit(trial: Trial, y: Indices, worth: Floats) -> float:
    return float(((trial() == y) * worth).sum() / 2)


def training_weights(table: Table) -> Floats:
    """Fold by row: the weight in all other folds."""
    return np.array([np.delete(table.weights, fold, axis=0).sum(axis=0) for fold in range(FOLDS)])


@dataclass(frozen=True, eq=False)
class Outcome:
    """A set's cross-validation. Each figure is the mean of a fully grown and a pruned tree."""

    accuracy: float
    recall: Floats
    auc: float
    """See `roc_auc`."""


def roc_auc(y: Indices, verdicts: NDArray[np.integer], weight: Floats | None = None) -> float:
    """The area under the ROC curve of hard verdicts: each class against the rest, averaged.

    That curve has one point, so the area is the mean of the recall and 1 less the false alarms.
    Classes count from 0. With only one in `y` there is nothing to tell apart, and it is 0.5.
    """
    weight = np.ones(len(y)) if weight is None else weight
    classes = int(max(y.max(), verdicts.max())) + 1
    actual, found = sums(y, weight, classes), sums(y, weight * (verdicts == y), classes)
    wrongly_claimed = sums(verdicts, weight, classes) - found
    present = actual > 0
    if present.sum() < 2:
        return 0.5
    recall = found[present] / actual[present]
    false_alarms = wrongly_claimed[present] / (actual.sum() - actual[present])
    return float(np.mean(recall + 1 - false_alarms) / 2)


def validate(table: Table, features: Sequence[int]) -> Outcome:
    jobs = (_trial(table, features, fit[None]) for fit in training_weights(table))
    verdicts = np.concatenate(run(jobs), axis=1)
    weights = np.broadcast_to(table.weights / 2, verdicts.shape)
    right = (weights * (verdicts == table.y)).sum(axis=(0, 1))
    actual, found = table.class_weight, sums(table.y, right)
    truth = np.broadcast_to(table.y, verdicts.shape)
    return Outcome(
        accuracy=float(min(found.sum() / actual.sum(), 1)),
        recall=np.minimum(found / actual, 1),
        auc=roc_auc(truth.ravel(), verdicts.ravel(), weights.ravel()),
    )


@dataclass
class Curve:
    """The outcomes of sets of growing size, and the smallest size that is as good as any."""

    table: Table
    all_features: Outcome
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    enough: int = 0
    settled: bool = False
    """Once true, `enough` stays, so that it does not depend on how far a search goes on."""

    def add(self, features: Sequence[int]) -> None:
        size = len(features)
        self.outcomes[size] = validate(self.table, features)
        if self.settled:
            return
        rivals = [*self.outcomes.values(), self.all_features]
        for k, outcome in self.outcomes.items():
            if not any(self._beats(rival, outcome) for rival in rivals):
                self.enough, self.settled = k, size >= k + PATIENCE
                return
        self.enough = max(self.outcomes, key=lambda k: self.outcomes[k].accuracy)

    def _beats(self, rival: Outcome, outcome: Outcome) -> bool:
        """By a standard error of accuracy, or clearly in some class's recall."""
        count, weight = self.table.class_count, self.table.class_weight
        # One hit and one miss are added, so that a recall of 0 or 1 is not taken as certain.
        both = (np.array([rival.recall, outcome.recall]) * count + 1) / (count + 2)
        gains = rival.recall - outcome.recall
        gains[np.abs(gains) < 3 * np.sqrt((both * (1 - both)).sum(axis=0) / count)] = 0
        # Two look-alike classes can trade recall: the sum shows that nothing was gained.
        if min(gains.max(), gains.sum()) > CLEAR_RECALL:
            return True
        rows = weight.sum() ** 2 / (weight**2 / count).sum()  # as many unweighted ones would tell
        variance = sum(each.accuracy * (1 - each.accuracy) for each in (rival, outcome)) / rows
        return bool(rival.accuracy - outcome.accuracy > np.sqrt(variance))

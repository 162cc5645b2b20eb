"""How well a tree does on a set of features, and how many features are enough.

Each figure is the mean of two neighbouring prunings of one tree, and of the best such pair. On
clean labels that is the full tree and a lightly pruned one. On noisy labels a harder pruning
wins, so that a feature is not blamed for the noise which a full tree would learn from it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from treegate.rank import trees
from treegate.rank.jobs import run
from treegate.rank.sample import Floats, Indices, Sample, sums

# A rare class is worth more than its share of the flows: mean recall counts for this much.
RECALL_WORTH = 0.02
# The recall of a class of this many flows is largely luck, and counts half.
_LUCKY_FLOWS = 10
# A class clearly needs features that raise its recall by this much, and so many standard errors.
CLEAR_RECALL, _CLEAR_ERRORS = 0.2, 3
# A class is rare if it has at most this share of the flows.
_RARE_SHARE = 0.02
# A search for k ends once this many more features have changed nothing.
PATIENCE = 3

type TreeJob = Callable[[], trees.Verdicts]


def trial(
    sample: Sample, features: Sequence[int], fit: Floats, stakes: Floats | float = 1.0
) -> TreeJob:
    """`trees.predict` with only the columns that it needs, since they may cross a network."""
    columns = sorted(features)
    codes, order = sample.codes[columns], sample.order[columns]
    scale = sample.class_weight / sample.class_count
    return partial(trees.predict, codes, order, sample.y, fit, scale, stakes)


def earnings(
    sample: Sample, sets: Sequence[Sequence[int]], fit: Floats, held: Floats, stakes: Floats
) -> Floats:
    """Set by 2 by pruning: what its trees earn on `held`, by accuracy and by mean recall.

    `fit` and `held` are weights, tree by row, and `stakes` is what each class's flows count for.
    Earnings on different folds add up, and `merit` makes one figure of them.
    """
    count = sample.subclass_count
    for_recall = RECALL_WORTH * count / (count + _LUCKY_FLOWS) / sample.subclass_weight / len(count)
    for_accuracy = stakes / (sample.class_weight @ stakes)
    worth = np.array([held * for_accuracy[sample.y], held * for_recall[sample.subclass]])
    return np.array(run(partial(_earn, trial(sample, s, fit, stakes), worth) for s in sets))


def _earn(trial: TreeJob, worth: Floats) -> Floats:
    labels, merged, y = trial()
    merged_worth = np.array([[sums(merged, tree) for tree in part] for part in worth])
    return np.asarray(np.einsum("ptr,wtr->wp", labels == y, merged_worth))


def merit(earned: Floats) -> Floats:
    """For each set, its accuracy plus a little for recall, each at its best pruning.

    A fit for LUTs does both at once: it prunes noise hard, and keeps rare classes.
    """
    return np.asarray(_in_pairs(earned).max(axis=-1).sum(axis=-1))


def _in_pairs(by_pruning: Floats) -> Floats:
    return (by_pruning[..., :-1] + by_pruning[..., 1:]) / 2


class Outcome:
    """A set's cross-validation.

    Attributes:
        accuracy: At the best pruning.
        auc: There too; see `roc_auc`.
    """

    def __init__(self, sample: Sample, features: Sequence[int]) -> None:
        self._sample, self._features = sample, features
        found = run(trial(sample, features, fit[None]) for fit in sample.training_weights)
        _, merged, y = found[0]
        labels = np.concatenate([fold.labels for fold in found], axis=1)
        held = np.array([sums(merged, fold) for fold in sample.weights])
        right = labels == y
        accuracies = _in_pairs(np.einsum("pfr,fr->p", right, held)) / held.sum()
        pair = slice(accuracies.argmax(), accuracies.argmax() + 2)
        self.accuracy = float(min(accuracies.max(), 1))
        truth, verdicts, weights = np.broadcast_arrays(y, labels[pair], held)
        self.auc = roc_auc(truth.ravel(), verdicts.ravel(), weights.ravel())
        self._recall = self._recall_of(right[pair].mean(axis=0)[:, merged])

    @cached_property
    def recall(self) -> Floats:
        """Each subclass's.

        A tree strews a rare one over many leaves before it comes to the test that finds it. So
        that also gets a second try, with a full tree whose splits count all subclasses alike.
        """
        sample, columns = self._sample, sorted(self._features)
        is_rare = sample.subclass_weight <= _RARE_SHARE * sample.weight.sum()
        if not is_rare.any():
            return self._recall
        rows = sample.codes[columns], sample.order[columns], sample.subclass
        alike = sample.subclass_weight / sample.count.sum()
        found = run(
            partial(trees.predict, *rows, fit[None], alike) for fit in sample.training_weights
        )
        class_of = sample.y[np.unique(sample.subclass, return_index=True)[1]]
        right = np.array([class_of[fold.labels[0, 0, fold.merged]] == sample.y for fold in found])
        return np.maximum(self._recall, self._recall_of(right) * is_rare)

    def _recall_of(self, right: NDArray[np.bool_ | np.float64]) -> Floats:
        sample = self._sample
        found = sums(sample.subclass, (sample.weights * right).sum(axis=0))
        return np.minimum(found / sample.subclass_weight, 1)

    def clear_gains(self, other: Outcome) -> Floats:
        """Each subclass's recall above the other's, or 0 where the difference may be noise."""
        count = self._sample.subclass_count
        # One hit and one miss are added, so that a recall of 0 or 1 is not taken as certain.
        both = (np.array([self.recall, other.recall]) * count + 1) / (count + 2)
        noise = _CLEAR_ERRORS * np.sqrt((both * (1 - both)).sum(axis=0) / count)
        gains = self.recall - other.recall
        return np.where(np.abs(gains) < noise, 0, gains)

    def finds_more(self, other: Outcome) -> bool:
        """Whether it clearly recalls some subclass better."""
        gains = self.clear_gains(other)
        # Two look-alike classes can trade recall: the sum shows that nothing was gained.
        return bool(min(gains.max(), gains.sum()) > CLEAR_RECALL)

    def lead(self, accuracy: float) -> float:
        """How far it is above another accuracy, in standard errors of the difference."""
        count, weight = self._sample.class_count, self._sample.class_weight
        rows = weight.sum() ** 2 / (weight**2 / count).sum()  # as many unweighted ones would tell
        variance = sum(each * (1 - each) for each in (self.accuracy, accuracy)) / rows
        return float((self.accuracy - accuracy) / max(np.sqrt(variance), np.finfo(float).eps))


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


@dataclass
class Curve:
    """The outcomes of sets of growing size, and the smallest size that is as good as any."""

    sample: Sample
    all_features: Sequence[int]
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    enough: int = 0
    settled: bool = False
    """Once true, `enough` stays, so that it does not depend on how far a search goes on."""
    _known: dict[frozenset[int], Outcome] = field(default_factory=dict)

    def outcome(self, features: Sequence[int]) -> Outcome:
        key = frozenset(features)
        if key not in self._known:
            self._known[key] = Outcome(self.sample, features)
        return self._known[key]

    def add(self, features: Sequence[int]) -> None:
        size = len(features)
        self.outcomes[size] = self.outcome(features)
        if self.settled:
            return
        for k, outcome in self.outcomes.items():
            # A smaller set is no rival: a larger one that trails it may still hold a rare class.
            rivals = [each for other, each in self.outcomes.items() if other > k]
            rivals.append(self.outcome(self.all_features))
            trails = any(rival.lead(outcome.accuracy) > 1 for rival in rivals)
            if not trails and not any(rival.finds_more(outcome) for rival in rivals):
                self.enough, self.settled = k, size >= k + PATIENCE
                return
        self.enough = max(self.outcomes, key=lambda k: self.outcomes[k].accuracy)

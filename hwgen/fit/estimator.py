"""A scikit-learn classifier whose tree pays for its hardware."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from treegate.hwgen.compile import Hardware, core_luts, mapped_luts
from treegate.hwgen.fit.binning import bin_rows
from treegate.hwgen.fit.budget import Counts
from treegate.hwgen.fit.committee import USUAL_SIZE, Committee, Kind
from treegate.hwgen.fit.explorer import Explorer
from treegate.hwgen.fit.folds import Folds
from treegate.hwgen.fit.goals import GoalError, Steering
from treegate.hwgen.fit.limits import Limit
from treegate.hwgen.fit.tradeoff import trade_off
from treegate.hwgen.model.ensemble import Trees, model_of
from treegate.hwgen.model.quantize import Column, describe_values

MOST_TREES = 100
# With two classes, a loose cap on false alarms is used up: benign flows may weigh this little.
_LEAST_BENIGN_WEIGHT = 1e-3

type Recall = float | Mapping[Any, float]


class LutTreeClassifier(ClassifierMixin, BaseEstimator):
    """A decision tree that minimizes its errors plus a price for each LUT.

    With no goal it is the smallest tree that validation cannot tell from the best, and that keeps
    the classes which a fully grown tree detects well. A goal that is out of reach raises
    `GoalError`, a `ValueError`.

    Args:
        model: One `"tree"`, or a `"forest"` or `"boosted"` trees that vote.
        trees: How many vote; by default 3 in a forest and 5 boosted.
        max_luts: Give the most accurate tree whose core synthesis finds within this many LUTs.
        min_accuracy: Give the smallest tree that reaches this accuracy in validation.
        max_false_alarms: Flag at most this share of new benign flows. With two classes, detect as
            much as that allows; with more, be as accurate.
        min_recall: Recall at least this share of every class's new flows. A mapping gives the
            share for each class or subclass that it names.
        benign: The label of flows that are no attack; by default the first class.
        class_weight: `"balanced"`, or a weight for each label.
        effort: Scales how long the search runs.
        count_luts: What `max_luts` limits. By default, the LUTs on xc7 of the core that
            `generate` makes with `width="data"`.
        map_luts: A quick count that is close to that one, or to a multiple of it, by which many
            trees are sifted. By default, the LUTs in treegate's own mapping of that core.
        steps: For each feature, the only values that may be the first to go right at a test, or
            None for any.
        widths: For each feature, the bits of its port, or None for as many as the data needs. The
            wider a port, the more its first test must gain.

    Attributes:
        model_: The result, a plain `DecisionTreeClassifier` or `RandomForestClassifier`.
        trade_off_: With `benign` and no `max_false_alarms`: the `OperatingPoint` of a tree like
            this one, then those of trees with ever fewer false alarms. Otherwise it is empty.
    """

    def __init__(
        self,
        *,
        model: Kind = "tree",
        trees: int | None = None,
        max_luts: int | None = None,
        min_accuracy: float | None = None,
        max_false_alarms: float | None = None,
        min_recall: Recall | None = None,
        benign: Any = None,
        class_weight: str | dict[Any, float] | None = None,
        effort: float = 1.0,
        count_luts: Callable[[Trees], int] | None = None,
        map_luts: Callable[[Trees], int] | None = None,
        steps: Sequence[ArrayLike | None] | None = None,
        widths: Sequence[int | None] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.trees = trees
        self.max_luts = max_luts
        self.min_accuracy = min_accuracy
        self.max_false_alarms = max_false_alarms
        self.min_recall = min_recall
        self.benign = benign
        self.class_weight = class_weight
        self.effort = effort
        self.count_luts = count_luts
        self.map_luts = map_luts
        self.steps = steps
        self.widths = widths
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        subclasses: ArrayLike | None = None,
        flows: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the tree. A weight counts as that many flows. The keywords take a value a row.

        Args:
            subclasses: Finer classes, such as the kinds of attack where `y` says only "attack".
                Rare ones are kept, and `min_recall` applies to each.
            flows: The flow that each row is a part of. A flow's rows stay on one side of
                validation, and a benign flow is a false alarm if any of them is flagged.
            groups: Larger units, such as networks, that stay on one side of validation.
        """
        check_goals(self.max_luts, self.min_accuracy, self.max_false_alarms, self.min_recall)
        start = starting_committee(self.model, self.trees)
        rows, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        check_consistent_length(rows, subclasses, flows, groups)
        for name, given in ("steps", self.steps), ("widths", self.widths):
            if given is not None and len(given) != self.n_features_in_:
                raise ValueError(
                    f"`{name}` has {len(given)} entries for {self.n_features_in_} features"
                )
        weights = _check_sample_weight(
            sample_weight, rows, ensure_non_negative=True, dtype=np.float64
        )
        self.classes_, codes = np.unique(labels, return_inverse=True)
        with np.errstate(divide="ignore"):
            class_weight = compute_class_weight(
                self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
            )
        class_weight = np.nan_to_num(class_weight, posinf=1.0)
        used = weights > 0
        rows, codes, weights = rows[used], codes[used], weights[used]
        kinds = _Subclasses(self.classes_, codes, subclasses, used)
        benign = self._benign()
        limits = self._limits(kinds, benign)

        random = np.random.default_rng(check_random_state(self.random_state).randint(1 << 31))
        binning = bin_rows(
            rows, codes, weights, len(self.classes_), kinds.of_rows, self.steps, self.widths
        )
        units = (None if each is None else _numbered(each, used)[0] for each in (flows, groups))
        has_benign = self.benign is not None or self.max_false_alarms is not None
        folds = Folds(binning, weights, random, benign if has_benign else None, *units)
        explorer = Explorer(binning, folds, class_weight[kinds.label], self.effort, random)
        # With two classes and a cap, only the attacks that are missed count.
        counted = (kinds.label != benign) | (not self._uses_up_the_cap)
        steering = Steering(explorer, start, limits, counted)
        self.model_ = model_of(self._steer(steering, rows), self.classes_, self.n_features_in_)
        self.trade_off_ = (
            trade_off(explorer, steering.ladder, steering.price, benign)
            if self.benign is not None and self.max_false_alarms is None
            else ()
        )
        if hasattr(self, "feature_names_in_"):
            self.model_.feature_names_in_ = self.feature_names_in_
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A score for each row and each of `classes_`. The highest is the verdict."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")
        members = getattr(self.model_, "estimators_", [self.model_])
        votes = np.sum([member.tree_.predict(rows) for member in members], axis=0)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's label, as the core would give it."""
        verdicts = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[verdicts])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _steer(self, steering: Steering, rows: NDArray[np.float32]) -> Trees:
        @cache
        def columns() -> list[Column]:
            return [describe_values(f"x{n}", values, "data") for n, values in enumerate(rows.T)]

        counts = Counts(
            self.map_luts or (lambda trees: mapped_luts(trees, columns(), Hardware())),
            self.count_luts or (lambda trees: core_luts(trees, columns(), Hardware())),
        )
        if self.min_accuracy is not None:
            trees = steering.smallest_reaching(self.min_accuracy)
            if self.max_luts is not None and (luts := counts.counted(trees)) > self.max_luts:
                raise GoalError(
                    f"an accuracy of {self.min_accuracy} takes {luts} LUTs, not {self.max_luts}"
                )
            return trees
        if self.max_luts is not None:
            return steering.best_within(self.max_luts, counts)
        return steering.as_good_as_the_best()

    @property
    def _uses_up_the_cap(self) -> bool:
        return self.max_false_alarms is not None and len(self.classes_) == 2

    def _benign(self) -> int:
        classes = self.classes_.tolist()
        if self.benign is not None and self.benign not in classes:
            raise ValueError(f"`benign` must be one of {classes}, not {self.benign!r}")
        return 0 if self.benign is None else int(classes.index(self.benign))

    def _limits(self, kinds: _Subclasses, benign: int) -> list[Limit]:
        limits, recalls = [], self.min_recall
        if self.max_false_alarms is not None:
            least = _LEAST_BENIGN_WEIGHT if self._uses_up_the_cap else 1.0
            limits.append(Limit(kinds.label == benign, self.max_false_alarms, None, least))
        if recalls is not None and not isinstance(recalls, Mapping):
            recalls = dict.fromkeys(kinds.names, recalls)
        for name, recall in (recalls or {}).items():
            members = kinds.members(name)
            limits.append(Limit(members, 1 - recall, kinds.spelled(members)))
        return limits


class _Subclasses:
    """The subclasses of the `used` rows. One that occurs in two classes counts as two.

    Attributes:
        of_rows: Each row's subclass.
        names: Each subclass's name.
        label: Each subclass's class, as an index.
    """

    def __init__(
        self,
        classes: NDArray[Any],
        labels: NDArray[np.intp],
        given: ArrayLike | None,
        used: NDArray[np.bool_],
    ) -> None:
        self._classes = classes.tolist()
        numbers, names = (labels, self._classes) if given is None else _numbered(given, used)
        pairs, self.of_rows = np.unique(numbers * len(classes) + labels, return_inverse=True)
        self.label = pairs % len(classes)
        self.names = [names[number] for number in pairs // len(classes)]

    def members(self, name: Any) -> NDArray[np.bool_]:
        """The subclass of this name, or else those of the class."""
        if name in self.names:
            return np.array([each == name for each in self.names])
        if name in self._classes:
            return np.asarray(self.label == self._classes.index(name))
        raise ValueError(f"`min_recall` names {name!r}, which is not among {self.names}")

    def spelled(self, members: NDArray[np.bool_]) -> str:
        first, *others = (repr(self.names[at]) for at in np.flatnonzero(members))
        return f"{first} and {len(others)} more together" if others else first


def _numbered(values: ArrayLike, used: NDArray[np.bool_]) -> tuple[NDArray[np.intp], list[Any]]:
    """A number from 0 for each used value, and the values that the numbers stand for."""
    numbers, names = pd.Series(values)[used].factorize(sort=True, use_na_sentinel=False)
    return numbers, names.tolist()


def starting_committee(model: Kind, trees: int | None) -> Committee:
    if model not in USUAL_SIZE:
        raise ValueError(f"the model must be one of {', '.join(USUAL_SIZE)}, not {model!r}")
    if trees is not None and (model == "tree" or not 2 <= trees <= MOST_TREES):
        raise ValueError(f"`trees` takes 2 to {MOST_TREES}, for a forest or a boosted model")
    return Committee.of_leaves(model, trees or USUAL_SIZE[model])


def check_goals(
    max_luts: int | None,
    min_accuracy: float | None,
    max_false_alarms: float | None,
    min_recall: Recall | None = None,
) -> None:
    """Refuse a goal that no data could give a meaning."""
    if max_luts is not None and max_luts < 0:
        raise ValueError(f"a LUT budget cannot be negative, as {max_luts} is")
    recalls = min_recall.values() if isinstance(min_recall, Mapping) else [min_recall]
    rates = [("an accuracy", min_accuracy), ("a false-alarm rate", max_false_alarms)]
    for name, rate in rates + [("a recall", recall) for recall in recalls]:
        if rate is not None and not 0 <= rate <= 1:
            raise ValueError(f"{name} must be between 0 and 1, not {rate}")

"""A scikit-learn classifier whose tree pays for its hardware."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from treegate.hwgen.compile import Hardware, core_luts
from treegate.hwgen.fit.binning import bin_rows
from treegate.hwgen.fit.committee import USUAL_SIZE, Committee, Kind
from treegate.hwgen.fit.explorer import Explorer
from treegate.hwgen.fit.goals import FalseAlarms, GoalError, Steering
from treegate.hwgen.model.ensemble import Trees, model_of
from treegate.hwgen.model.quantize import describe_values

MOST_TREES = 100


class LutTreeClassifier(ClassifierMixin, BaseEstimator):
    """A decision tree that minimizes its errors plus a price for each LUT.

    With no goal it is the smallest tree that validation cannot tell from the best, and that keeps
    the classes which a fully grown tree detects well. A fifth of the rows serves for validation.

    Args:
        model: One `"tree"`, or a `"forest"` or `"boosted"` trees that vote.
        trees: How many vote; by default 3 in a forest and 5 boosted.
        max_luts: Give the most accurate tree whose core synthesis finds within this many LUTs.
        min_accuracy: Give the smallest tree that reaches this accuracy in validation.
        max_false_alarms: For two classes, detect as much as this false-alarm rate allows.
        benign: The label of flows that are no attack; by default the first class.
        class_weight: `"balanced"`, or a weight for each label.
        effort: Scales how long the search runs.
        count_luts: What `max_luts` limits. By default, the LUTs on xc7 of the core that
            `generate` makes with `width="data"`.

    Attributes:
        model_: The result, a plain `DecisionTreeClassifier` or `RandomForestClassifier`.
    """

    def __init__(
        self,
        *,
        model: Kind = "tree",
        trees: int | None = None,
        max_luts: int | None = None,
        min_accuracy: float | None = None,
        max_false_alarms: float | None = None,
        benign: Any = None,
        class_weight: str | dict[Any, float] | None = None,
        effort: float = 1.0,
        count_luts: Callable[[Trees], int] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.trees = trees
        self.max_luts = max_luts
        self.min_accuracy = min_accuracy
        self.max_false_alarms = max_false_alarms
        self.benign = benign
        self.class_weight = class_weight
        self.effort = effort
        self.count_luts = count_luts
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the tree. A weight counts as that many flows."""
        check_goals(self.max_luts, self.min_accuracy, self.max_false_alarms)
        start = starting_committee(self.model, self.trees)
        rows, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        weights = _check_sample_weight(
            sample_weight, rows, ensure_non_negative=True, dtype=np.float64
        )
        self.classes_, codes = np.unique(labels, return_inverse=True)
        with np.errstate(divide="ignore"):
            class_weight = compute_class_weight(
                self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
            )
        class_weight = np.nan_to_num(class_weight, posinf=1.0)
        rows, codes, weights = rows[weights > 0], codes[weights > 0], weights[weights > 0]

        random = np.random.default_rng(check_random_state(self.random_state).randint(1 << 31))
        binning = bin_rows(rows, codes, weights, len(self.classes_))
        explorer = Explorer(binning.problem, self.effort, random)
        steering = Steering(binning, explorer, start, class_weight, self._false_alarms())
        self.model_ = model_of(self._steer(steering, rows), self.classes_, self.n_features_in_)
        if hasattr(self, "feature_names_in_"):
            self.model_.feature_names_in_ = self.feature_names_in_
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")
        members = getattr(self.model_, "estimators_", [self.model_])
        votes = np.sum([member.tree_.predict(rows) for member in members], axis=0)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        verdicts = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[verdicts])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _steer(self, steering: Steering, rows: NDArray[np.float32]) -> Trees:
        def count_with_data_widths(trees: Trees) -> int:
            columns = [describe_values(f"x{n}", values, "data") for n, values in enumerate(rows.T)]
            return core_luts(trees, columns, Hardware())

        count_luts = self.count_luts or count_with_data_widths
        if self.min_accuracy is not None:
            trees = steering.smallest_reaching(self.min_accuracy)
            if self.max_luts is not None and (luts := count_luts(trees)) > self.max_luts:
                raise GoalError(
                    f"an accuracy of {self.min_accuracy} takes {luts} LUTs, not {self.max_luts}"
                )
            return trees
        if self.max_luts is not None:
            return steering.best_within(self.max_luts, count_luts)
        return steering.as_good_as_the_best()

    def _false_alarms(self) -> FalseAlarms | None:
        if self.max_false_alarms is None:
            return None
        classes = self.classes_.tolist()
        if len(classes) != 2:
            raise ValueError(
                f"a false-alarm rate needs two classes, not {len(classes)}; "
                "`benign` sets one class against the rest"
            )
        if self.benign is not None and self.benign not in classes:
            raise ValueError(f"the benign label must be one of {classes}, not {self.benign!r}")
        benign = 0 if self.benign is None else classes.index(self.benign)
        return FalseAlarms(benign, self.max_false_alarms)


def starting_committee(model: Kind, trees: int | None) -> Committee:
    if model not in USUAL_SIZE:
        raise ValueError(f"the model must be one of {', '.join(USUAL_SIZE)}, not {model!r}")
    if trees is not None and (model == "tree" or not 2 <= trees <= MOST_TREES):
        raise ValueError(f"`trees` takes 2 to {MOST_TREES}, for a forest or a boosted model")
    return Committee.of_leaves(model, trees or USUAL_SIZE[model])


def check_goals(
    max_luts: int | None, min_accuracy: float | None, max_false_alarms: float | None
) -> None:
    if max_luts is not None and max_luts < 0:
        raise ValueError(f"a LUT budget cannot be negative, as {max_luts} is")
    for name, rate in (("an accuracy", min_accuracy), ("a false-alarm rate", max_false_alarms)):
        if rate is not None and not 0 <= rate <= 1:
            raise ValueError(f"{name} must be between 0 and 1, not {rate}")

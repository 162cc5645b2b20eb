"""What every selector shares: filters, required features, validation and the choice of k."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from treegate.rank.filters import apply_filters
from treegate.rank.sample import Floats, Sample
from treegate.rank.validation import Curve

logger = logging.getLogger(__name__)

# A search for k that has not settled by this size takes the best size that it has seen.
DEEPEST = 40
# The filter that always runs.
_CONSTANT = "single-valued"

Size = int | Literal["auto", "paper"]


@dataclass(kw_only=True, repr=False, eq=False)
class Selector(SelectorMixin, BaseEstimator):
    """Orders the features and keeps the first `k`.

    A subclass scores each feature once (`_score`), or improves the order size by size (`_refine`).

    Parameters:
        k: How many to keep. "auto" is the fewest that cross-validation cannot tell from the
            best, in accuracy or in any class's recall. "paper" is the method's published rule.
        filters: Names from `FILTERS`. What they drop ranks last, so every k stays possible.
            Constant columns are always dropped, and rank last of all.
        require: Columns, by index or name, that rank first whatever they score.
        random_state: The seed. The result does not depend on the number of joblib workers.

    Attributes:
        order_: Every column, best first.
        k_: How many are kept.
        scores_: The method's score of each column; NaN where it gave none.
        dropped_: For each column that a filter dropped, the reason.
        sets_: For each size that was searched, its columns.
        accuracy_: For each of those sizes, the cross-validated accuracy.
        auto_k_: What k="auto" keeps, or None if the search stopped too early to know.
        correlation_: Pearson's r of each pair of columns.
    """

    k: Size = "auto"
    filters: Sequence[str] = ()
    require: Sequence[int | str] = ()
    random_state: int | None = 0

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        subclasses: ArrayLike | None = None,
    ) -> Self:
        """Rank the columns of `X`, which may hold gaps. Validation parts none of the `groups`.

        `subclasses` are finer classes, such as the kinds of attack where `y` says only "attack".
        The features that a rare one needs are kept.
        """
        with warnings.catch_warnings(action="ignore"):  # about constant columns and tiny classes
            sample = self._sample(X, y, sample_weight, groups, subclasses)
            columns = range(self.n_features_in_)
            names = [str(name) for name in getattr(self, "feature_names_in_", columns)]
            required = self._required(names)
            self._check_size(len(required))
            self.correlation_ = sample.correlation
            self.dropped_ = apply_filters(sample, (*self._filters(), _CONSTANT), required, names)
            kept = [column for column in columns if column not in self.dropped_]
            self.scores_ = np.full(len(columns), np.nan)
            if kept:
                self.scores_[kept] = self._score(sample, kept)
            is_constant = ~sample.codes.any(axis=1)
            by_score = np.lexsort((-self.scores_, is_constant)).tolist()  # NaN sorts last
            self._search(sample, list(dict.fromkeys(required + by_score)), len(required))
        return self

    def _score(self, sample: Sample, columns: list[int]) -> Floats:
        """A finite score for each of `columns`, higher for a better one."""
        return np.zeros(len(columns))

    def _refine(self, curve: Curve, order: list[int], size: int, required: int) -> list[int]:
        """`order`, with the best set of `size` first. Called for each size in turn."""
        return order

    def _filters(self) -> Sequence[str]:
        return self.filters

    def _paper_size(self, sample: Sample, order: list[int], least: int) -> int | None:
        """The published rule's k, if the method has one."""
        return None

    def _search(self, sample: Sample, order: list[int], required: int) -> None:
        """Validate sets of growing size, as far as `k` needs."""
        least, kept = max(required, 1), len(order) - len(self.dropped_)
        wanted = None if isinstance(self.k, str) else int(self.k)
        if self.k == "paper":
            wanted = self._paper_size(sample, order, least)
        last_auto = max(least, min(kept, DEEPEST))
        curve = Curve(sample, order[: max(kept, 1)])
        orders = {}
        for size in range(least, (wanted or last_auto) + 1):
            logger.info("Ranking: trying sets of %d", size)
            if required < size <= kept:
                order = self._refine(curve, order, size, required)
            orders[size] = order
            curve.add(order[:size])
            curve.settled |= size == last_auto
            if curve.settled and not wanted:
                break
        self.k_ = wanted or curve.enough
        self.auto_k_ = curve.enough if curve.settled else None
        self.sets_ = {size: tuple(each[:size]) for size, each in orders.items()}
        self.order_ = np.array(list(dict.fromkeys([*self.sets_[self.k_], *order])))
        self.accuracy_ = {size: outcome.accuracy for size, outcome in curve.outcomes.items()}

    def _sample(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        subclasses: ArrayLike | None,
    ) -> Sample:
        values, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        weight = _check_sample_weight(sample_weight, values, ensure_non_negative=True)
        used = weight > 0
        self.classes_, labels = np.unique(labels[used], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("ranking needs two classes or more, and the rows hold one class")
        seed = check_random_state(self.random_state).randint(2**30)
        check_consistent_length(values, groups, subclasses)
        numbers = (
            None if each is None else np.unique_inverse(each).inverse_indices[used]
            for each in (groups, subclasses)
        )
        return Sample.group(
            values if used.all() else values[used], labels, weight[used], seed, *numbers
        )

    def _required(self, names: list[str]) -> list[int]:
        places: dict[int | str, int] = {name: place for place, name in enumerate(names)}
        places |= {place: place for place in range(len(names))}
        for column in self.require:
            if column not in places:
                raise ValueError(f"the required feature {column!r} is not among the columns")
        return list(dict.fromkeys(places[column] for column in self.require))

    def _check_size(self, required: int) -> None:
        if self.k not in ("auto", "paper"):
            check_size(self.k, self.n_features_in_, required)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_[: self.k_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def check_size(k: int | str, features: int, required: int) -> None:
    """Refuse a k that no set can have."""
    if not isinstance(k, int | Integral) or k < 1:
        raise ValueError(f"k must be a whole number from 1 up, or 'auto', not {k!r}")
    if int(k) > features:
        raise ValueError(f"k is {k}, but there are only {features} feature(s) to choose from")
    if int(k) < required:
        raise ValueError(f"k is {k}, but {required} features are required")


@dataclass(kw_only=True, repr=False, eq=False)
class FilterSelector(Selector):
    """Keeps what its `filters` leave, ordered by one decision tree's importances."""

    k: Size = "paper"
    filters: Sequence[str] = ("missing", "single-valued", "collinear")

    def _score(self, sample: Sample, columns: list[int]) -> Floats:
        tree = DecisionTreeClassifier(max_depth=20, random_state=sample.seed)
        tree.fit(sample.filled[:, columns], sample.y, sample_weight=sample.weight)
        return np.asarray(tree.feature_importances_)

    def _paper_size(self, sample: Sample, order: list[int], least: int) -> int:
        return max(least, len(order) - len(self.dropped_))

"""Selectors that test each feature alone against the label."""

from dataclasses import dataclass

import numpy as np
from sklearn.feature_selection import chi2, f_classif, mutual_info_classif

from treegate.rank.base import Selector
from treegate.rank.sample import Floats, Sample
from treegate.rank.validation import Outcome


@dataclass(kw_only=True, repr=False, eq=False)
class UnivariateSelector(Selector):
    """Ranks by a `statistic`: "chi2", "anova" or "mutual-info".

    With k="paper", k is searched downward for the best cross-validated ROC AUC of a tree.
    """

    statistic: str = "anova"

    def _score(self, sample: Sample, columns: list[int]) -> Floats:
        if self.statistic not in STATISTICS:
            known = ", ".join(STATISTICS)
            raise ValueError(f"unknown statistic {self.statistic!r}: choose from {known}")
        # A constant feature has no statistic, and one that alone gives the class has no bound.
        return np.asarray(np.nan_to_num(STATISTICS[self.statistic](sample, columns)))

    def _paper_size(self, sample: Sample, order: list[int], least: int) -> int:
        sizes = range(max(least, len(order) - len(self.dropped_)), least - 1, -1)
        return max(sizes, key=lambda size: (Outcome(sample, order[:size]).auc, -size))


def _chi2(sample: Sample, columns: list[int]) -> Floats:
    rows = sample.draw(sample.weight, 200_000, sample.seed)
    X = sample.filled[rows][:, columns]
    return np.asarray(chi2(X - X.min(axis=0, initial=0), sample.y[rows])[0])  # counts: none below 0


def _anova(sample: Sample, columns: list[int]) -> Floats:
    rows = sample.draw(sample.weight, 200_000, sample.seed)
    # Where no class varies within itself, F is huge, and rounding decides its sign.
    return np.asarray(np.abs(f_classif(sample.standardized[rows][:, columns], sample.y[rows])[0]))


def _mutual_information(sample: Sample, columns: list[int]) -> Floats:
    rows = sample.draw(sample.weight, 20_000, sample.seed)
    # Codes hold the same information as values, without outliers that would drown the rest.
    X, y = sample.codes[columns][:, rows].T, sample.y[rows]
    no_neighbours = len(y) == sample.classes
    return np.asarray(
        mutual_info_classif(X, y, discrete_features=no_neighbours, random_state=sample.seed)
    )


STATISTICS = {"chi2": _chi2, "anova": _anova, "mutual-info": _mutual_information}

"""Rank aggregation: six tuned classifiers each rank the features, and the better count for more."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import accuracy_score, precision_score, recall_score

from treegate.rank.base import Selector
from treegate.rank.grids import GRIDS, GridPoint
from treegate.rank.jobs import run
from treegate.rank.sample import Floats, Sample

WEIGHTS = {
    "accuracy": accuracy_score,
    "precision": partial(precision_score, average="weighted", zero_division=0),
    "recall": partial(recall_score, average="weighted", zero_division=0),
}


@dataclass(kw_only=True, repr=False, eq=False)
class EnsembleSelector(Selector):
    """Scores feature i as the sum over classifiers j of `(worst rank - rank[i, j]) * quality[j]`.

    The "correlated" filter always runs first.

    Parameters:
        weight: The measure of quality, on one validation fold: a name from `WEIGHTS`.

    Attributes:
        ranks_: For each classifier, each column's rank from 1; NaN for a dropped column.
        qualities_: For each classifier, the quality of its best grid point.
        settings_: For each classifier, that grid point.
    """

    weight: str = "accuracy"

    def _filters(self) -> Sequence[str]:
        return (*self.filters, "correlated")

    def _score(self, sample: Sample, columns: list[int]) -> Floats:
        if self.weight not in WEIGHTS:
            raise ValueError(f"unknown weight {self.weight!r}: choose from {', '.join(WEIGHTS)}")
        tuned = run(partial(_tune, name, self.weight, sample, columns) for name in GRIDS)
        self.ranks_, self.qualities_, self.settings_ = {}, {}, {}
        scores = np.zeros(len(columns))
        for name, (quality, point) in zip(GRIDS, tuned, strict=True):
            ranks = rankdata(-point.importances)
            scores += (len(columns) - ranks) * quality
            self.ranks_[name] = np.full(self.n_features_in_, np.nan)
            self.ranks_[name][columns] = ranks
            self.qualities_[name], self.settings_[name] = quality, point.settings
        return scores


def _tune(name: str, weight: str, sample: Sample, columns: list[int]) -> tuple[float, GridPoint]:
    """A classifier's best grid point, after its quality."""
    _, held = sample.split(0)
    quality = partial(WEIGHTS[weight], sample.y[held > 0], sample_weight=held[held > 0])
    scored = [(float(quality(point.verdicts)), point) for point in GRIDS[name](sample, columns)]
    return max(scored, key=lambda pair: pair[0])

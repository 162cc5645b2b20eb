"""Recursive elimination, and the six default models that selections are compared with."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from treegate.rank.base import Selector
from treegate.rank.jobs import run
from treegate.rank.sample import Floats, Indices, Sample
from treegate.rank.validation import roc_auc

MODELS = {
    "tree": DecisionTreeClassifier,
    "extra-tree": ExtraTreeClassifier,
    "forest": RandomForestClassifier,
    "extra-trees": ExtraTreesClassifier,
    "adaboost": AdaBoostClassifier,
    "gradient-boosting": GradientBoostingClassifier,
}


def check_model(name: str) -> None:
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}: choose from {', '.join(MODELS)}")


def fit_model(name: str, X: Floats, y: Indices, seed: int) -> Any:
    """One of `MODELS` with scikit-learn's defaults, fitted on one core."""
    model = MODELS[name](random_state=seed)
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=1)
    try:
        return model.fit(X, y)
    except ValueError as error:
        if "worse than random" not in str(error):
            raise
        return DummyClassifier().fit(X, y)  # what AdaBoost is when no stump beats a guess


@dataclass(kw_only=True, repr=False, eq=False)
class EliminationSelector(Selector):
    """Drops the least important features, step by step. Each step averages several fits.

    With k="paper", k is the size at which the fits' mean ROC AUC (`auc_`) was best.

    Parameters:
        model: A name from `MODELS`.
        repeats: The fits at each step. Gradient boosting fits one ensemble for each of three
            classes or more, and each of those counts as a fit.
        rows: Each of the fits has its own draw of this many rows.
        step: The share of the features that a step drops, and at least one.
    """

    model: str = "tree"
    repeats: int = 10
    rows: int = 3000
    step: float = 0.1

    def _score(self, sample: Sample, columns: list[int]) -> Floats:
        """Each feature's place, counted from the first to be dropped."""
        check_model(self.model)
        if min(self.repeats, self.rows) < 1:
            raise ValueError(f"repeats and rows must be 1 or more: {self.repeats}, {self.rows}")
        draws, left = self._draws(sample), np.array(columns)
        places = np.zeros(self.n_features_in_)
        self.auc_: dict[int, float] = {}
        while len(left):
            X = sample.filled[:, left]
            jobs = (
                partial(
                    _judge, self.model, (X[fit], sample.y[fit]), (X[held], sample.y[held]), seed
                )
                for seed, (fit, held) in draws.items()
            )
            each_fits, areas = zip(*run(jobs, prefer="processes"), strict=True)
            importances = np.mean(each_fits, axis=0)
            self.auc_[len(left)] = float(np.mean(areas))
            places[left] = len(columns) - len(left) + rankdata(importances)
            weakest = np.argsort(importances, kind="stable")[: max(1, int(self.step * len(left)))]
            left = np.delete(left, weakest)
        return places[columns]

    def _draws(self, sample: Sample) -> dict[int, list[Indices]]:
        """By each fit's seed: the rows that it learns from, and the rows that judge it."""
        fits = self.repeats
        if self.model == "gradient-boosting" and sample.classes > 2:
            fits = math.ceil(fits / sample.classes)
        folds = cycle(np.flatnonzero(sample.counts.any(axis=1)).tolist())
        return {
            seed: [sample.draw(side, self.rows, seed) for side in sample.split(fold)]
            for seed, fold in zip(range(sample.seed, sample.seed + fits), folds, strict=False)
        }

    def _paper_size(self, sample: Sample, order: list[int], least: int) -> int:
        areas = getattr(self, "auc_", {})
        return max(least, max(sorted(areas), key=areas.__getitem__, default=least))


def _judge(
    name: str, fit: tuple[Floats, Indices], held: tuple[Floats, Indices], seed: int
) -> tuple[Floats, float]:
    """One fit's importance of each feature, and its AUC on the rows held."""
    (X, y), (held_X, held_y) = fit, held
    model = fit_model(name, X, y, seed)
    importances = np.nan_to_num(getattr(model, "feature_importances_", np.zeros(X.shape[1])))
    return importances, roc_auc(held_y, model.predict(held_X))

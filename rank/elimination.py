"""Recursive elimination, and the six default models that selections are compared with."""

import math
from dataclasses import dataclass
from functools import partial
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
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from treegate.rank.base import Selector
from treegate.rank.jobs import run
from treegate.rank.table import FOLDS, Floats, Indices, Table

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


def roc_auc(y: Indices, probabilities: Floats) -> float:
    """Each modelled class in `y` against the rest, averaged; 0.5 with nothing to tell apart."""
    classes = [c for c in range(probabilities.shape[1]) if 0 < np.sum(y == c) < len(y)]
    return float(np.mean([roc_auc_score(y == c, probabilities[:, c]) for c in classes] or 0.5))


@dataclass(kw_only=True, repr=False, eq=False)
class EliminationSelector(Selector):
    """Fits a model, drops its least important features, and repeats; the runs are averaged.

    With k="paper", k is the size at which the model's mean ROC AUC (`auc_`) was best.

    Parameters:
        model: A name from `MODELS`.
        repeats: The number of runs. Gradient boosting fits one ensemble for each of three
            classes or more, and each of those counts as a run.
        rows: Each run fits on its own draw of this many rows.
        step: The share of the features that a round drops, and at least one.
    """

    model: str = "tree"
    repeats: int = 10
    rows: int = 3000
    step: float = 0.1

    def _score(self, table: Table, columns: list[int]) -> Floats:
        check_model(self.model)
        if min(self.repeats, self.rows) < 1:
            raise ValueError(f"repeats and rows must be 1 or more: {self.repeats}, {self.rows}")
        runs = self.repeats
        if self.model == "gradient-boosting" and table.classes > 2:
            runs = math.ceil(runs / table.classes)
        jobs, folds = [], min(FOLDS, int(table.count.sum()))
        for repeat in range(runs):
            seed, sides = table.seed + repeat, table.split(repeat % folds)
            drawn = (table.draw(side, self.rows, seed) for side in sides)
            fit, held = ((table.filled[rows][:, columns], table.y[rows]) for rows in drawn)
            jobs.append(partial(_eliminate, self.model, self.step, fit, held, seed))
        ranks, areas = zip(*run(jobs, prefer="processes"), strict=True)
        self.auc_ = {size: float(np.mean([each[size] for each in areas])) for size in areas[0]}
        return np.asarray(np.mean(ranks, axis=0))

    def _paper_size(self, table: Table, order: list[int], least: int) -> int:
        areas = getattr(self, "auc_", {})
        return max(least, max(sorted(areas), key=areas.__getitem__, default=least))


def _eliminate(
    name: str, step: float, fit: tuple[Floats, Indices], held: tuple[Floats, Indices], seed: int
) -> tuple[Floats, dict[int, float]]:
    """One run: each feature's place counted from the worst, and the AUC at each size."""
    (X, y), (held_X, held_y) = fit, held
    left = np.arange(X.shape[1])
    places, areas = np.zeros(len(left)), {}
    while len(left):
        model = fit_model(name, X[:, left], y, seed)
        areas[len(left)] = roc_auc(held_y, model.predict_proba(held_X[:, left]))
        importances = np.nan_to_num(getattr(model, "feature_importances_", np.zeros(len(left))))
        places[left] = X.shape[1] - len(left) + rankdata(importances)
        weakest = np.argsort(importances, kind="stable")[: max(1, int(step * len(left)))]
        left = np.delete(left, weakest)
    return places, areas

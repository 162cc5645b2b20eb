"""The ensemble's six classifiers, each over its whole grid, sharing what grid points share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from treegate.rank.sample import Codes, Floats, Indices, Sample, sums
from treegate.rank.trees import best_cut

TREES = (50, 100, 150, 200, 250)
DEPTHS = (5, 10)
ITERATIONS = (100, 250, 500, 750, 1000)
# Gradient descent takes rows one by one, so it cannot gain from merging equal ones.
DESCENT_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class GridPoint:
    """One fitted grid point."""

    settings: dict[str, float]
    importances: Floats
    verdicts: Indices
    """For the rows that have weight in the validation fold."""


def _forest(kind: Any, bootstrap: bool, sample: Sample, columns: list[int]) -> Iterator[GridPoint]:
    """A small forest is the start of a large one, and a shallow tree the top of a deep one."""
    fit, held = sample.split(0)
    X = np.asfortranarray(sample.filled[:, columns], dtype=np.float32)
    held_X = np.ascontiguousarray(X[held > 0])
    each = sample.weight / sample.count
    random = np.random.default_rng(sample.seed)
    votes = np.zeros((len(DEPTHS), len(held_X), sample.classes))
    importances = np.zeros((len(DEPTHS), len(columns)))
    for count in range(1, max(TREES) + 1):
        # Poisson counts are the bootstrap of many rows, and need no rows to be spelled out.
        weight = random.poisson(fit / each) * each if bootstrap else fit
        model = kind(max_depth=max(DEPTHS), max_features="sqrt", random_state=sample.seed + count)
        model.fit(X, sample.y, sample_weight=weight if weight.any() else fit, check_input=False)
        leaves = model.tree_.apply(held_X)
        for place, depth in enumerate(DEPTHS):
            shares, gains = _top_of(model.tree_, depth)
            votes[place] += shares[leaves]
            importances[place] += gains / (gains.sum() or 1)
            if count in TREES:
                settings: dict[str, float] = {"trees": count, "depth": depth}
                yield GridPoint(settings, importances[place] / count, votes[place].argmax(axis=1))


def _top_of(tree: Any, depth: int) -> tuple[Floats, Floats]:
    """Each node's class shares, and each feature's gain, had the tree stopped at `depth`."""
    depths = tree.compute_node_depths() - 1
    nodes = np.arange(tree.node_count)
    # Nodes are numbered depth first, so a deep node's ancestor is the last shallow node before it.
    stand_in = np.maximum.accumulate(np.where(depths <= depth, nodes, 0))
    splits = nodes[(depths < depth) & (tree.children_left > 0)]
    impurity = tree.impurity * tree.weighted_n_node_samples
    below = impurity[tree.children_left[splits]] + impurity[tree.children_right[splits]]
    gains = sums(tree.feature[splits], impurity[splits] - below, tree.n_features)
    return tree.value[stand_in, 0], gains


def _adaboost(sample: Sample, columns: list[int]) -> Iterator[GridPoint]:
    """SAMME on stumps, as scikit-learn's `AdaBoostClassifier`, with the columns sorted once."""
    weight, held = sample.split(0)
    codes, y, classes = sample.codes[columns], sample.y, sample.classes
    order = np.array([rows[weight[rows] > 0] for rows in sample.order[columns]])
    held_rows = np.flatnonzero(held)
    votes, importances = np.zeros((len(held_rows), classes)), np.zeros(len(columns))
    finished = False
    for count in range(1, max(TREES) + 1):
        if not finished:
            weight = weight / weight.sum()
            feature, bound = _stump(codes, order, y, weight, sums(y, weight))
            side = (codes[feature] > bound).astype(np.intp)
            sides = sums(side * classes + y, weight, 2 * classes).reshape(2, classes)
            verdicts = sides.argmax(axis=1)[side]
            error = weight[verdicts != y].sum()
            finished = not 0 < error < 1 - 1 / classes
            say = float(error == 0) if finished else np.log((1 / error - 1) * (classes - 1))
            weight = weight * np.exp(say * (verdicts != y))
            votes[np.arange(len(held_rows)), verdicts[held_rows]] += say
            importances[feature] += say * side.any()
        if count in TREES:
            yield GridPoint({"trees": count}, importances.copy(), votes.argmax(axis=1))


@njit(cache=True, nogil=True)
def _stump(
    codes: Codes, order: Codes, y: Indices, weight: Floats, totals: Floats
) -> tuple[int, int]:
    """The best single test: its feature, and the largest code that goes left."""
    best, chosen, bound = 0.0, 0, len(y)
    for feature, rows in enumerate(order):
        purity, cut = best_cut(rows, codes[feature], y, weight, totals, totals.copy())
        if purity > best:
            best, chosen = purity, feature
            bound = int(codes[feature, rows[cut - 1]] + codes[feature, rows[cut]]) // 2
    return chosen, bound


def _linear(model: Any, settings: dict[str, float], held_X: Floats) -> GridPoint:
    importances = np.abs(np.atleast_2d(model.coef_)).mean(axis=0)
    return GridPoint(settings, importances, model.predict(held_X))


def _descent(
    name: str, values: tuple[float, ...], fixed: dict[str, Any], sample: Sample, columns: list[int]
) -> Iterator[GridPoint]:
    """A run that converged within one limit on iterations is the run for every higher limit."""
    fit, held = sample.split(0)
    X = sample.standardized[:, columns]
    rows = sample.draw(fit, DESCENT_ROWS, sample.seed)
    for value in values:
        model = None
        for limit in ITERATIONS:
            if model is None or model.n_iter_ == model.max_iter:
                model = SGDClassifier(max_iter=limit, n_jobs=1, random_state=sample.seed, **fixed)
                model.set_params(**{name: value}).fit(X[rows], sample.y[rows])
            yield _linear(model, {"iterations": limit, name: value}, X[held > 0])


def _ridge(sample: Sample, columns: list[int]) -> Iterator[GridPoint]:
    """Ridge is solved directly, so the grid's limits on iterations change nothing."""
    fit, held = sample.split(0)
    X = sample.standardized[:, columns]
    for alpha in (0.5, 1.0):
        model = RidgeClassifier(alpha=alpha).fit(X, sample.y, sample_weight=fit)
        yield _linear(model, {"alpha": alpha}, X[held > 0])


# Passive-aggressive learning is this setting of gradient descent, with eta0 for its C.
PASSIVE_AGGRESSIVE = {"penalty": None, "learning_rate": "pa1"}
GRIDS: dict[str, Callable[[Sample, list[int]], Iterator[GridPoint]]] = {
    "random forest": partial(_forest, DecisionTreeClassifier, True),
    "extra trees": partial(_forest, ExtraTreeClassifier, False),
    "AdaBoost": _adaboost,
    "passive-aggressive": partial(_descent, "eta0", (0.5, 1.0), PASSIVE_AGGRESSIVE),
    "linear SVM": partial(_descent, "alpha", (5e-5, 1e-4), {}),
    "ridge": _ridge,
}

"""scikit-learn's trees, forests, AdaBoost and both kinds of gradient boosting."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.dummy import DummyClassifier
from sklearn.ensemble._hist_gradient_boosting.binning import _BinMapper
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

from treegate.hwgen.importers.imported import Imported, base_scores, boosted_tree, unsupported
from treegate.hwgen.model.tree import LEAF, Tree, class_indices, from_sklearn, read_nodes


def _imported(model: Any, trees: list[Tree], base: Any = None, **rules: bool) -> Imported:
    return Imported(
        tuple(trees),
        np.zeros(len(model.classes_)) if base is None else base_scores(base),
        model.classes_,
        model.n_features_in_,
        getattr(model, "feature_names_in_", None),
        partial(class_indices, model),
        **rules,
    )


def _tree(model: Any) -> Imported:
    return _imported(model, [from_sklearn(model)])


def _forest(model: Any) -> Imported:
    return _imported(model, [from_sklearn(member) for member in model.estimators_])


def _adaboost(model: Any) -> Imported:
    """Each tree gives its weight to one class. What it takes from the others keeps their order."""
    if getattr(model, "algorithm", "SAMME") == "SAMME.R":
        raise unsupported("the algorithm SAMME.R")
    trees = []
    for member, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
        tree = from_sklearn(member)
        votes = member.classes_[tree.verdict, np.newaxis] == model.classes_
        trees.append(replace(tree, shares=weight * votes))
    return _refusing_gaps(_imported(model, trees))


def _gradient_boosting(model: Any) -> Imported:
    constant = isinstance(model.init_, DummyClassifier) and model.init_.strategy == "prior"
    if not (constant or (isinstance(model.init_, str) and model.init_ == "zero")):
        raise unsupported("an initial estimator of its own")
    trees = []
    for stage in model.estimators_:
        for column, member in enumerate(stage):
            nodes = read_nodes(member.tree_)
            arrays = nodes.left, nodes.right, nodes.feature, nodes.threshold, nodes.missing_left
            value = model.learning_rate * nodes.shares[:, 0]
            trees.append(boosted_tree(*arrays, value, column, len(stage)))
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return _refusing_gaps(_imported(model, trees, base, last_wins_ties=base.size == 1))


def _histogram_boosting(model: Any) -> Imported:
    if model.is_categorical_ is not None and model.is_categorical_.any():
        raise unsupported("categorical splits")
    trees = []
    for stage in model._predictors:
        for column, predictor in enumerate(stage):
            nodes = predictor.nodes
            if nodes["is_categorical"].any():
                raise unsupported("categorical splits")
            left = np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.intp))
            tests = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
            trees.append(
                boosted_tree(left, nodes["right"], *tests, nodes["value"], column, len(stage))
            )
    return _imported(model, trees, model._baseline_prediction, tests_float64=True)


def _refusing_gaps(imported: Imported) -> Imported:
    def predict(rows: NDArray[np.float64]) -> NDArray[np.intp]:
        if np.isnan(rows).any():
            raise ValueError("the data has gaps, and this kind of model has no verdict for them")
        return imported.predict(rows)

    return replace(imported, predict=predict)


IMPORTERS: dict[type, Callable[[Any], Imported]] = {
    DecisionTreeClassifier: _tree,
    ExtraTreeClassifier: _tree,
    ensemble.RandomForestClassifier: _forest,
    ensemble.ExtraTreesClassifier: _forest,
    ensemble.AdaBoostClassifier: _adaboost,
    ensemble.GradientBoostingClassifier: _gradient_boosting,
    ensemble.HistGradientBoostingClassifier: _histogram_boosting,
}
# What those hold, and need for predicting.
PARTS = (DecisionTreeRegressor, DummyClassifier, TreePredictor, _BinMapper)

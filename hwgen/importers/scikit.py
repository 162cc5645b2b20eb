"""scikit-learn's trees, forests, AdaBoost and both kinds of gradient boosting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import check_is_fitted

from treegate.hwgen.importers.derived import Derived, Lookup, Rising, as_they_are
from treegate.hwgen.importers.imported import (
    Imported,
    Member,
    base_scores,
    margin_shares,
    renumbered,
    unsupported,
)
from treegate.hwgen.importers.steps import Tracer
from treegate.hwgen.model.sets import SetTest
from treegate.hwgen.model.tree import LEAF, read_nodes

# Values of `split_kind`: a node lists the codes that go left, or draws each code's side by a hash.
_LISTED, _HASHED = 1, 2


def _imported(model: Any, members: list[Member], base: Any = None, **rules: Any) -> Imported:
    rules.setdefault("columns", as_they_are(model.n_features_in_))
    return Imported(
        members,
        np.zeros(len(model.classes_)) if base is None else base_scores(base),
        model.classes_,
        model.n_features_in_,
        getattr(model, "feature_names_in_", None),
        predict=model.predict,
        **rules,
    )


def _tree(model: Any) -> Imported:
    if not hasattr(model, "tree_"):
        raise ValueError("the model has not been fitted")
    columns = _coded_columns(model)
    return _imported(model, [_member(model, columns)], columns=columns)


def _forest(model: Any) -> Imported:
    columns = _coded_columns(model)
    return _imported(model, [_member(m, columns) for m in model.estimators_], columns=columns)


def _coded_columns(model: Any) -> Sequence[Derived]:
    """A tree or forest encodes its categorical features itself, and keeps them in their places."""
    columns = list(as_they_are(model.n_features_in_))
    if getattr(model, "is_categorical_", None) is not None:
        places = np.flatnonzero(model.is_categorical_).tolist()
        coded = Tracer().through(model._categorical_encoder, [columns[at] for at in places])
        for at, column in zip(places, coded, strict=True):
            columns[at] = column
    return columns


def _member(model: Any, columns: Sequence[Derived]) -> Member:
    if type(model) not in (DecisionTreeClassifier, ExtraTreeClassifier):
        raise unsupported(f"a {type(model).__name__} in place of a classification tree")
    tree, nodes = read_nodes(model.tree_), model.tree_.__getstate__()["nodes"]
    sets = {}
    for node in np.flatnonzero((nodes["split_kind"] > 0) & (tree.left != LEAF)).tolist():
        encoder = next(iter(columns[tree.feature[node]].steps), None)
        if not isinstance(encoder, Lookup):
            raise ValueError("the model is damaged: it tests a number for categories")
        codes, words = np.arange(len(encoder.keys)), nodes["left_cat_bitset"][node]
        if nodes["split_kind"][node] == _HASHED:
            sets[node] = SetTest.of_codes(_mixed(words[0] ^ codes.astype(np.uint32)) % 2 == 1)
        elif nodes["split_kind"][node] == _LISTED:
            sets[node] = SetTest.of_codes(_bits(words))
        else:
            raise unsupported("an unknown kind of split")
    return Member(tree, sets)


def _bits(words: NDArray[np.uint32]) -> NDArray[np.bool_]:
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").astype(bool)


def _mixed(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The hash lowbias32, by which an extra tree parts categories."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        words = (words ^ (words >> np.uint32(shift))) * np.uint32(factor)
    return words


def _adaboost(model: Any) -> Imported:
    """Each tree gives its weight to one class. What it takes from the others keeps their order."""
    if getattr(model, "algorithm", "SAMME") == "SAMME.R":
        raise unsupported("the algorithm SAMME.R")
    # Every tree is fitted on the same rows, so all encode them alike.
    columns, members = _coded_columns(model.estimators_[0]), []
    for estimator, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
        tree, sets = _member(estimator, columns)
        votes = estimator.classes_[tree.verdict, np.newaxis] == model.classes_
        members.append(Member(replace(tree, shares=weight * votes), sets))
    return _imported(model, members, columns=columns)


def _gradient_boosting(model: Any) -> Imported:
    constant = isinstance(model.init_, DummyClassifier) and model.init_.strategy == "prior"
    if not (constant or (isinstance(model.init_, str) and model.init_ == "zero")):
        raise unsupported("an initial estimator of its own")
    members = []
    for stage in model.estimators_:
        for column, estimator in enumerate(stage):
            tree = read_nodes(estimator.tree_)
            shares = margin_shares(model.learning_rate * tree.shares[:, 0], column, len(stage))
            members.append(Member(replace(tree, shares=shares), {}))
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return _imported(model, members, base, last_wins_ties=base.size == 1)


def _histogram_boosting(model: Any) -> Imported:
    check_is_fitted(model)
    columns = list(Tracer().through(model._preprocessor, as_they_are(model.n_features_in_)))
    mapper = model._bin_mapper
    for at in np.flatnonzero(mapper.is_categorical_).tolist():
        # A code that the bins do not know counts as a gap.
        known = Lookup.only(mapper.known_categories[at].tolist(), np.nan)
        columns[at] = columns[at].then(Rising(np.floor, keeps_whole=True), known)
    members = [
        _histogram_tree(predictor, column, len(stage))
        for stage in model._predictors
        for column, predictor in enumerate(stage)
    ]
    base = model._baseline_prediction
    return _imported(model, members, base, columns=columns, tests_float64=True)


def _histogram_tree(predictor: Any, column: int, margins: int) -> Member:
    nodes = predictor.nodes
    left = np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.intp))
    sets = {
        node: SetTest.of_codes(_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]))
        for node in np.flatnonzero(nodes["is_categorical"] & (left != LEAF)).tolist()
    }
    tests = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
    shares = margin_shares(nodes["value"], column, margins)
    return renumbered(left, nodes["right"], *tests, shares, sets)


IMPORTERS: dict[type, Callable[[Any], Imported]] = {
    DecisionTreeClassifier: _tree,
    ExtraTreeClassifier: _tree,
    ensemble.RandomForestClassifier: _forest,
    ensemble.ExtraTreesClassifier: _forest,
    ensemble.AdaBoostClassifier: _adaboost,
    ensemble.GradientBoostingClassifier: _gradient_boosting,
    ensemble.HistGradientBoostingClassifier: _histogram_boosting,
}

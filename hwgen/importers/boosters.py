"""XGBoost and LightGBM, as boosters or as their scikit-learn classifiers."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from treegate.hwgen.importers.derived import Derived, Lookup, Replace, Rising, as_they_are
from treegate.hwgen.importers.imported import (
    Imported,
    Member,
    base_scores,
    class_of,
    margin_shares,
    renumbered,
    unsupported,
)
from treegate.hwgen.model.sets import SetTest
from treegate.hwgen.model.tree import LEAF

# LightGBM takes whatever is this near to zero as zero.
_LIGHTGBM_ZERO = float(np.float32(1e-35))
# In neither library's sets.
_NO_CODE = -1.0


def from_xgboost(model: Any) -> Imported:
    """The trees up to the best iteration, if early stopping found one."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    # Before version 2, a classifier's file recorded its parameters.
    recorded = json.loads(booster.attr("scikit_learn") or "{}")
    missing = getattr(model, "missing", recorded.get("missing"))
    missing = np.nan if missing is None else float(missing)
    categories = booster.get_categories(export_to_arrow=True)
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, kind = learner["objective"]["name"], learner["gradient_booster"]["name"]
    if objective not in ("binary:logistic", "multi:softprob", "multi:softmax"):
        raise unsupported(f"the objective {objective}")
    if kind != "gbtree":
        raise unsupported(f"the {kind} booster")
    if int(learner["learner_model_param"]["num_target"]) > 1:
        raise unsupported("several targets")
    margins = max(int(learner["learner_model_param"]["num_class"]), 1)
    forest = learner["gradient_booster"]["model"]
    weights = forest.get("weight_drop") or [1.0] * len(forest["trees"])
    members = [
        _xgboost_tree(nodes, weight, column, margins)
        for nodes, column, weight in zip(forest["trees"], forest["tree_info"], weights, strict=True)
    ]

    columns = list(as_they_are(booster.num_features()))
    for at, (_, keys) in enumerate([] if categories.empty() else categories.to_arrow()):
        if keys is not None:
            columns[at] = columns[at].then(Lookup.pandas_codes(keys.to_pylist()))
    if not np.isnan(missing):
        columns = [column.then(Replace(missing, np.nan)) for column in columns]
    columns = _as_codes(columns, members, np.floor)

    def predict(table: Any) -> Any:
        return class_of(booster.inplace_predict(table, predict_type="margin", missing=missing))

    start = np.array(json.loads(learner["learner_model_param"]["base_score"]), dtype=np.float32)
    if margins == 1:
        start = np.log(start / (1 - start))
    base = base_scores(np.broadcast_to(start, margins))
    classes = getattr(model, "classes_", np.arange(len(base)))
    own = model.predict if hasattr(model, "classes_") else predict
    return Imported(members, base, classes, len(columns), booster.feature_names, columns, own)


def _xgboost_tree(nodes: dict[str, Any], weight: float, column: int, margins: int) -> Member:
    """A value goes left when `float32(x) < condition`, or when it is not in the node's set.
    A leaf's condition is its value."""
    if int(nodes["tree_param"]["size_leaf_vector"]) > 1:
        raise unsupported("vector leaves")
    conditions = np.array(nodes["split_conditions"], dtype=np.float32)
    below = np.nextafter(conditions, np.float32(-np.inf))
    sets = {}
    places = (nodes[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*places, strict=True):
        if nodes["left_children"][node] != LEAF:
            members = SetTest.of_values(nodes["categories"][start : start + size])
            sets[node], below[node] = SetTest(members.cuts, not members.starts_left), 0
    shape = nodes["left_children"], nodes["right_children"], nodes["split_indices"]
    shares = margin_shares(weight * conditions, column, margins)
    return renumbered(*shape, below, nodes["default_left"], shares, sets)


def from_lightgbm(model: Any) -> Imported:
    """LightGBM goes left when `x <= threshold` in float64; its first trees hold the base score."""
    booster = getattr(model, "booster_", model)
    dump = booster.dump_model()
    objective = dump.get("objective", "custom").split()[0]
    if objective not in ("binary", "multiclass", "multiclassova"):
        raise unsupported(f"the objective {objective}")
    margins, zero_is_gap = dump["num_tree_per_iteration"], set[int]()
    members = [
        _lightgbm_tree(entry["tree_structure"], index % margins, margins, zero_is_gap)
        for index, entry in enumerate(dump["tree_info"])
    ]

    names = dump["feature_names"]
    columns = _pandas_columns(booster, as_they_are(len(names)))
    for at in zero_is_gap:
        columns[at] = columns[at].then(Replace(0.0, np.nan, within=_LIGHTGBM_ZERO))
    columns = _as_codes(columns, members, np.trunc)

    def predict(table: Any) -> Any:
        return class_of(booster.predict(table, raw_score=True))

    base = base_scores(np.zeros(margins))
    return Imported(
        members,
        base,
        getattr(model, "classes_", np.arange(len(base))),
        len(names),
        None if names[0] == "Column_0" else names,
        columns,
        model.predict if hasattr(model, "classes_") else predict,
        tests_float64=True,
    )


def _pandas_columns(booster: Any, raw: Sequence[Derived]) -> list[Derived]:
    """LightGBM records the categories of pandas columns in order, but not which columns those are.
    They are its categorical features, unless the user chose other ones."""
    columns, categories = list(raw), booster.pandas_categorical or []
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    if categories and len(categories) != len(declared or ()):
        raise ValueError(
            "the model does not record which of its features were pandas categoricals; "
            "fit it with every categorical feature, and no other, as an unordered one"
        )
    for at, keys in zip(sorted(declared) if categories else (), categories, strict=True):
        columns[at] = columns[at].then(Lookup.pandas_codes(keys))
    return columns


def _lightgbm_tree(
    root: dict[str, Any], column: int, margins: int, zero_is_gap: set[int]
) -> Member:
    """The features in which this tree takes zero as a gap are added to `zero_is_gap`."""
    nodes, rows, sets = [root], [], {}
    for number, node in enumerate(nodes):
        if "leaf_const" in node:
            raise unsupported("linear leaves")
        if "leaf_value" in node:
            rows.append((LEAF, LEAF, 0, 0.0, False, node["leaf_value"]))
            continue
        threshold, missing_left = node["threshold"], node["default_left"]
        if node["decision_type"] == "==":
            sets[number] = SetTest.of_values([int(code) for code in str(threshold).split("||")])
            threshold, missing_left = 0.0, False
        elif node["missing_type"] == "Zero":
            zero_is_gap.add(node["split_feature"])
        elif node["missing_type"] == "None":  # training had no gaps, and a gap counts as zero
            missing_left = threshold >= 0
        if threshold == -_LIGHTGBM_ZERO:
            threshold = np.nextafter(threshold, -np.inf)
        rows.append((len(nodes), len(nodes) + 1, node["split_feature"], threshold, missing_left, 0))
        nodes += [node["left_child"], node["right_child"]]
    left, right, feature, thresholds, gaps_left, value = zip(*rows, strict=True)
    shares = margin_shares(value, column, margins)
    return renumbered(left, right, feature, thresholds, gaps_left, shares, sets)


def _as_codes(
    columns: list[Derived], members: Sequence[Member], to_whole: Callable[[Any], Any]
) -> list[Derived]:
    """A column that is tested for sets is made whole, and only the codes in those sets count."""
    named: defaultdict[int, set[float]] = defaultdict(set)
    for tree, sets in members:
        for node, test in sets.items():
            named[int(tree.feature[node])].update(cut for cut in test.cuts if cut.is_integer())
    whole = Rising(to_whole, keeps_whole=True)
    return [
        column.then(whole, Lookup.only(sorted(named[at]), _NO_CODE)) if at in named else column
        for at, column in enumerate(columns)
    ]

"""XGBoost and LightGBM, as boosters or as their scikit-learn classifiers."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.importers.imported import (
    Imported,
    base_scores,
    boosted_tree,
    class_of,
    unsupported,
)
from treegate.hwgen.model.tree import LEAF, Tree


def from_xgboost(model: Any) -> Imported:
    """XGBoost goes left when `float32(x) < condition`, and keeps leaf values in the conditions."""
    if not np.isnan(getattr(model, "missing", np.nan)):
        raise unsupported("a number that stands for missing values")
    booster = model.get_booster() if hasattr(model, "get_booster") else model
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
    forest, trees = learner["gradient_booster"]["model"], []
    weights = forest.get("weight_drop") or [1.0] * len(forest["trees"])
    for nodes, column, weight in zip(forest["trees"], forest["tree_info"], weights, strict=True):
        if any(nodes["split_type"]):
            raise unsupported("categorical splits")
        if int(nodes["tree_param"]["size_leaf_vector"]) > 1:
            raise unsupported("vector leaves")
        conditions = np.array(nodes["split_conditions"], dtype=np.float32)
        below = np.nextafter(conditions, np.float32(-np.inf))
        shape = nodes["left_children"], nodes["right_children"], nodes["split_indices"]
        trees.append(
            boosted_tree(*shape, below, nodes["default_left"], weight * conditions, column, margins)
        )

    def predict(rows: NDArray[np.float64]) -> NDArray[np.intp]:
        return class_of(
            booster.inplace_predict(rows, predict_type="margin", validate_features=False)
        )

    start = np.array(json.loads(learner["learner_model_param"]["base_score"]), dtype=np.float32)
    if margins == 1:
        start = np.log(start / (1 - start))
    base = base_scores(np.broadcast_to(start, margins))
    classes = getattr(model, "classes_", np.arange(len(base)))
    return Imported(
        tuple(trees), base, classes, booster.num_features(), booster.feature_names, predict
    )


def from_lightgbm(model: Any) -> Imported:
    """LightGBM goes left when `x <= threshold` in float64; its first trees hold the base score."""
    booster = getattr(model, "booster_", model)
    dump = booster.dump_model()
    objective = dump.get("objective", "custom").split()[0]
    if objective not in ("binary", "multiclass", "multiclassova"):
        raise unsupported(f"the objective {objective}")
    if dump.get("pandas_categorical"):
        raise unsupported("categorical features")
    margins = dump["num_tree_per_iteration"]
    trees = [
        _lightgbm_tree(entry["tree_structure"], index % margins, margins)
        for index, entry in enumerate(dump["tree_info"])
    ]
    base, names = base_scores(np.zeros(margins)), dump["feature_names"]
    return Imported(
        tuple(trees),
        base,
        getattr(model, "classes_", np.arange(len(base))),
        len(names),
        None if names[0] == "Column_0" else names,
        lambda rows: class_of(booster.predict(rows, raw_score=True)),
        tests_float64=True,
    )


def _lightgbm_tree(root: dict[str, Any], column: int, margins: int) -> Tree:
    nodes, rows = [root], []
    for node in nodes:
        if "leaf_const" in node:
            raise unsupported("linear leaves")
        if "leaf_value" in node:
            rows.append((LEAF, LEAF, 0, 0.0, False, node["leaf_value"]))
            continue
        if node["decision_type"] != "<=":
            raise unsupported("categorical splits")
        if node["missing_type"] == "Zero":
            raise unsupported("zero as the missing value")
        # Where training had no gaps, a gap counts as 0.
        threshold = node["threshold"]
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((len(nodes), len(nodes) + 1, node["split_feature"], threshold, missing_left, 0))
        nodes += [node["left_child"], node["right_child"]]
    left, right, feature, thresholds, gaps_left, value = zip(*rows, strict=True)
    return boosted_tree(left, right, feature, thresholds, gaps_left, value, column, margins)

"""A decision tree as plain arrays, to and from scikit-learn's."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.tree import _tree as sklearn_tree

LEAF = -1
MAX_NODES = 1 << 19
MAX_CLASSES = 1 << 12
MAX_FEATURES = 1 << 16
# Values of `split_kind` in scikit-learn's nodes.
_LEAF_KIND, _NUMERIC_KIND = -1, 0


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and a child comes after its parent.

    A row goes left when `float32(row[feature]) <= threshold`, and a gap when `missing_left`.
    `shares` holds each node's class shares, and `weight` the flows that reached it in training.
    """

    left: NDArray[np.intp]
    right: NDArray[np.intp]
    feature: NDArray[np.intp]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    shares: NDArray[np.float64]
    weight: NDArray[np.float64]

    @property
    def verdict(self) -> NDArray[np.intp]:
        """Each node's class; on a tie the first, as in scikit-learn."""
        return np.asarray(self.shares.argmax(axis=1))

    @property
    def leaves(self) -> int:
        return int((self.left == LEAF).sum())

    @property
    def depth(self) -> int:
        level, depth = np.array([0]), 0
        while (level := level[self.left[level] != LEAF]).size:
            level, depth = np.concatenate([self.left[level], self.right[level]]), depth + 1
        return depth

    def tests_of(self, feature: int) -> NDArray[np.intp]:
        """The nodes that test a feature."""
        return np.flatnonzero((self.left != LEAF) & (self.feature == feature))


def rewritten(tree: Tree, nodes: Sequence[tuple[int, int, float, bool, float]]) -> Tree:
    """A tree of new `nodes`, in which a right child follows its left one.

    Each is the node of `tree` that it stems from, its left child or `LEAF`, its threshold, whether
    a gap goes left, and its part of that node's weight.
    """
    origin, left, threshold, missing_left, part = map(np.array, zip(*nodes, strict=True))
    return Tree(
        left=left,
        right=np.where(left == LEAF, LEAF, left + 1),
        feature=tree.feature[origin],
        threshold=threshold,
        missing_left=missing_left,
        shares=tree.shares[origin],
        weight=tree.weight[origin] * part,
    )


def from_sklearn(model: Any) -> Tree:
    """The tree in a fitted classifier, checked so that predicting with it is safe."""
    # Not a subclass, which may predict in its own way.
    if type(model) not in (DecisionTreeClassifier, ExtraTreeClassifier):
        raise ValueError(f"treegate needs a classification tree here, not a {type(model).__name__}")
    tree = read_nodes(getattr(model, "tree_", None))
    if _tests_categories(model.tree_).any():
        raise ValueError("treegate needs a tree of thresholds here, not one of categorical splits")
    check_tree(tree, getattr(model, "n_features_in_", 0), len(getattr(model, "classes_", ())))
    return tree


def read_nodes(fitted: Any) -> Tree:
    """An estimator's `tree_`, with its indices not yet checked, and without its sets."""
    if not isinstance(fitted, sklearn_tree.Tree):
        raise ValueError("the model has not been fitted")
    if fitted.n_outputs != 1:
        raise ValueError(f"the model must have one output, not {fitted.n_outputs}")
    for count, limit, what in (
        (fitted.node_count, MAX_NODES, "nodes"),
        (fitted.max_n_classes, MAX_CLASSES, "classes"),
    ):
        if count > limit:
            raise ValueError(f"the tree has {count:,} {what}; the limit is {limit:,}")
    if not 0 < fitted.node_count <= fitted.capacity:
        raise ValueError("the model is damaged: its node count does not match its nodes")
    return Tree(
        left=fitted.children_left.copy(),
        right=fitted.children_right.copy(),
        feature=fitted.feature.copy(),
        threshold=np.where(_tests_categories(fitted), 0.0, fitted.threshold),
        missing_left=fitted.missing_go_to_left.astype(bool),
        shares=fitted.value[:, 0].copy(),
        weight=fitted.weighted_n_node_samples.copy(),
    )


def _tests_categories(fitted: Any) -> NDArray[np.bool_]:
    return np.asarray(fitted.__getstate__()["nodes"]["split_kind"] > _NUMERIC_KIND)


def class_indices(model: Any, rows: NDArray[np.float64]) -> NDArray[np.intp]:
    """`model.predict`, as indices into its classes."""
    if not len(rows):
        return np.zeros(0, dtype=np.intp)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        with np.errstate(all="ignore"):  # its check for infinities sums the rows in float32
            labels = model.predict(rows)
    order = np.argsort(model.classes_)
    return np.asarray(order[np.searchsorted(model.classes_, labels, sorter=order)])


def leaves_reached(tree: Tree, rows: NDArray[np.float32]) -> NDArray[np.intp]:
    """The node at which each row ends."""
    model = to_sklearn(tree, np.arange(tree.shares.shape[1]), rows.shape[1])
    return np.asarray(model.tree_.apply(rows))


def check_tree(tree: Tree, features: int, classes: int) -> None:
    """Refuse a tree on which predicting would loop, or read outside its arrays."""
    tests = np.flatnonzero(tree.left != LEAF)
    children = np.stack([tree.left[tests], tree.right[tests]])
    faults = {
        "its nodes do not form a tree": (children <= tests).any()
        or not np.array_equal(np.sort(children, axis=None), np.arange(1, len(tree.left))),
        "a node tests a feature that it does not have": features < 1
        or ((tree.feature[tests] < 0) | (tree.feature[tests] >= features)).any(),
        "a threshold is not a number": np.isnan(tree.threshold[tests]).any(),
        "its leaves do not match its classes": tree.shares.shape[1] != classes
        or not np.isfinite(tree.shares[tree.left == LEAF]).all(),
    }
    for fault, found in faults.items():
        if found:
            raise ValueError(f"the model is damaged: {fault}")


def to_sklearn(
    tree: Tree, classes: NDArray[Any], features: int, names: Sequence[str] | None = None
) -> DecisionTreeClassifier:
    """A plain fitted classifier that holds `tree`, and loads wherever scikit-learn does."""
    is_leaf = tree.left == LEAF
    fields = {
        "left_child": tree.left,
        "right_child": tree.right,
        "feature": np.where(is_leaf, sklearn_tree.TREE_UNDEFINED, tree.feature),
        "threshold": np.where(is_leaf, sklearn_tree.TREE_UNDEFINED, tree.threshold),
        "missing_go_to_left": tree.missing_left,
        "impurity": 1 - (tree.shares**2).sum(axis=1),
        "n_node_samples": np.ceil(tree.weight),
        "weighted_n_node_samples": tree.weight,
    }
    model = DecisionTreeClassifier()
    model.tree_ = sklearn_nodes(fields, tree.shares[:, np.newaxis], features, tree.depth)
    model.classes_, model.n_classes_, model.n_outputs_ = classes, len(classes), 1
    model.n_features_in_ = model.max_features_ = features
    model.is_categorical_ = None
    if names is not None:
        model.feature_names_in_ = np.array(names, dtype=object)
    return model


def sklearn_nodes(
    fields: Mapping[str, NDArray[Any]], values: NDArray[np.float64], features: int, depth: int
) -> Any:
    """An estimator's `tree_`, from the `fields` that any release gave its nodes.

    `values` is by node, output and class. This is the one place that knows the installed layout.
    """
    if not 0 < features <= MAX_FEATURES:
        raise ValueError(f"the model has {features:,} features; the limit is {MAX_FEATURES:,}")
    count, outputs, classes = values.shape
    nodes = np.zeros(count, dtype=sklearn_tree.NODE_DTYPE)
    nodes["split_kind"] = np.where(fields["left_child"] == LEAF, _LEAF_KIND, _NUMERIC_KIND)
    for name, field in fields.items():
        nodes[name] = field
    # Only fitting needs to know which features are categories: each node says what it tests.
    no_categories = np.full(features, -1, dtype=np.intp)
    fitted = sklearn_tree.Tree(features, np.full(outputs, classes, np.intp), outputs, no_categories)
    values = np.ascontiguousarray(values, dtype=np.float64)
    fitted.__setstate__({"max_depth": depth, "node_count": count, "nodes": nodes, "values": values})
    return fitted

"""Several trees whose leaves hold a score for each class. The first highest sum wins.

Every kind of forest or boosted model is brought to this one form. A bundle stores it as a
scikit-learn random forest, which computes just that, with the scores in place of class shares.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.model.tree import (
    LEAF,
    MAX_NODES,
    Tree,
    from_sklearn,
    leaves_reached,
    to_sklearn,
)

Trees = tuple[Tree, ...]

MAX_TREES = 10_000
MAX_SCORES = 1 << 25
MOST_FRACTION_BITS = 32
# Below this, float64 adds whole numbers exactly, and their mean keeps their order.
_LARGEST_SUM = 2.0**50


def trees_of(model: Any) -> Trees:
    """The checked trees of a bundle's model: a single tree, or a forest."""
    if type(model) is not RandomForestClassifier:
        return (from_sklearn(model),)
    members = getattr(model, "estimators_", ())
    trees = tuple(map(from_sklearn, members))
    shapes = ((m.n_features_in_, m.n_classes_, len(m.classes_)) for m in (model, *members))
    if not trees or len(set(shapes)) != 1 or len(trees) != model.n_estimators:
        raise ValueError("the model is damaged: its trees do not belong together")
    check_model_size(len(trees), sum(len(tree.left) for tree in trees), model.n_classes_)
    return trees


def check_model_size(trees: int, nodes: int, classes: int) -> None:
    """Refuse a model that is too large. `nodes` counts those of all its trees."""
    for count, limit, what in (
        (trees, MAX_TREES, "trees"),
        (nodes, MAX_NODES, "nodes"),
        (nodes * classes, MAX_SCORES, "nodes times classes"),
    ):
        if count > limit:
            raise ValueError(f"the model has {count:,} {what}; the limit is {limit:,}")


def model_of(
    trees: Trees, classes: NDArray[Any], features: int, names: Sequence[str] | None = None
) -> DecisionTreeClassifier | RandomForestClassifier:
    """The plain scikit-learn estimator that holds `trees`."""
    if len(trees) == 1:
        return to_sklearn(trees[0], classes, features, names)
    forest = RandomForestClassifier(n_estimators=len(trees))
    forest.estimators_ = [to_sklearn(tree, np.arange(len(classes)), features) for tree in trees]
    forest.classes_, forest.n_classes_, forest.n_outputs_ = classes, len(classes), 1
    forest.n_features_in_, forest.is_categorical_ = features, None
    if names is not None:
        forest.feature_names_in_ = np.array(names, dtype=object)
    return forest


def whole_scores(trees: Trees) -> list[NDArray[np.int64]]:
    """Each tree's scores, by node and class, scaled alike to whole numbers. Tests score 0."""
    scores = [np.where((tree.left == LEAF)[:, np.newaxis], tree.shares, 0) for tree in trees]
    values = np.unique(np.concatenate(scores))
    for bits in range(MOST_FRACTION_BITS + 1):
        if not sum(np.abs(score).max() for score in scores) * 2**bits < _LARGEST_SUM:
            break
        if not (np.ldexp(values, bits) % 1).any():
            return [np.ldexp(score, bits).astype(np.int64) for score in scores]
    raise ValueError("the model's leaf values are too large or too fine to be added exactly")


def rounded(
    trees: Trees,
    base: NDArray[np.float64],
    rows: NDArray[np.float32],
    wanted: NDArray[np.intp],
    fewest_bits: int,
    last_wins_ties: bool = False,
) -> Trees:
    """`trees` with `base` added and their scores rounded, to the fewest fraction bits from
    `fewest_bits` up at which the most `rows` get their `wanted` class."""
    leaves = [leaves_reached(tree, rows) for tree in trees]

    def at(bits: int) -> Trees:
        # Rounding from each tree's lowest score spends no precision on what all its leaves share.
        floors = [tree.shares[tree.left == LEAF].min(axis=0) for tree in trees]
        steps = [np.round(np.ldexp(t.shares - f, bits)) for t, f in zip(trees, floors, strict=True)]
        offset = base + np.sum(floors, axis=0)
        steps[0] += np.round(np.ldexp(offset - offset.min(), bits))
        steps[0][:, -1] += last_wins_ties
        return tuple(
            replace(t, shares=np.ldexp(s, -bits)) for t, s in zip(trees, steps, strict=True)
        )

    changed = {}
    for bits in range(fewest_bits, MOST_FRACTION_BITS + 1):
        sums = np.zeros((len(rows), len(base)))
        for tree, reached in zip(at(bits), leaves, strict=True):
            sums += tree.shares[reached]
        changed[bits] = np.count_nonzero(sums.argmax(axis=1) != wanted)
        if not changed[bits]:
            break
    return at(min(changed, key=changed.__getitem__))

"""ONNX's tree operators, `TreeEnsembleClassifier` and `TreeEnsemble`, as onnxruntime runs them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.importers.imported import (
    Member,
    base_scores,
    margin_shares,
    renumbered,
    unsupported,
)
from treegate.hwgen.model.ensemble import check_model_size
from treegate.hwgen.model.sets import SetTest
from treegate.hwgen.model.tree import LEAF

# In the order of the numbers that `TreeEnsemble` gives them.
_MODES = [f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")]
_AVERAGE, _SUM = 0, 1
# Values of `post_transform`. The others do not keep the order of the scores.
_NONE, _SOFTMAX, _LOGISTIC = 0, 1, 2


class Forest(NamedTuple):
    """An operator's trees, and the score at which each class starts."""

    members: list[Member]
    base: NDArray[np.float64]


class _Branch(NamedTuple):
    """A node. Its children are keys of other nodes, or of leaves."""

    mode: str
    feature: int
    values: Sequence[float]
    gap_is_true: bool
    if_true: Any
    if_false: Any


def from_classifier(operator: dict[str, Any], classes: int) -> Forest:
    """The trees of a `TreeEnsembleClassifier` with these attributes."""

    def numbers(name: str) -> list[float]:
        return list(map(float, operator.get(f"{name}_as_tensor", operator.get(name, []))))

    trees, modes = operator["nodes_treeids"], operator["nodes_modes"]
    check_model_size(len(set(trees)), len(trees), classes)
    gaps = operator.get("nodes_missing_value_tracks_true") or [0] * len(trees)
    branches, roots = {}, dict[int, Any]()
    for at, (tree, value) in enumerate(zip(trees, numbers("nodes_values"), strict=True)):
        key = tree, operator["nodes_nodeids"][at]
        roots.setdefault(tree, key)
        if modes[at] != "LEAF":
            children = [(tree, operator[f"nodes_{side}nodeids"][at]) for side in ("true", "false")]
            feature = operator["nodes_featureids"][at]
            branches[key] = _Branch(modes[at], feature, [value], bool(gaps[at]), *children)

    weights, scored = numbers("class_weights"), operator["class_ids"]
    scores: defaultdict[Any, NDArray[np.float64]] = defaultdict(lambda: np.zeros(classes))
    leaves = zip(operator["class_treeids"], operator["class_nodeids"], strict=True)
    for leaf, index, weight in zip(leaves, scored, weights, strict=True):
        scores[leaf][index] += weight
    base = np.array(numbers("base_values"))
    if classes == 2:
        index, start = _lone_score(set(scored), base, min(weights) >= 0)
        scores.update({leaf: np.array([0, pair[index]]) for leaf, pair in scores.items()})
        base = base_scores([start])
    members = [_member(root, branches, scores.__getitem__) for root in roots.values()]
    return Forest(members, np.pad(base, (0, classes - len(base))))


def _lone_score(scored: set[int], base: NDArray[np.float64], positive: bool) -> tuple[int, float]:
    """Of two classes, onnxruntime looks at one's score alone, and gives the second class if that
    passes 0, or 0.5 where it looks like a probability. Gives which, and what is added to it."""
    bar = 0.5 if len(scored) == 1 and positive else 0.0
    if 1 not in scored:
        return 0, (base[0] if len(base) else 0.0) - bar
    return (0, base[1] - bar) if len(base) == 2 else (1, -bar)


def from_ensemble(operator: dict[str, Any]) -> Forest:
    """The trees of a `TreeEnsemble`. The highest of its targets is the class."""
    targets, transform = operator["n_targets"], operator.get("post_transform", _NONE)
    if operator.get("aggregate_function", _SUM) not in (_AVERAGE, _SUM):
        raise unsupported("the least or the greatest of its trees' scores")
    if transform not in (_NONE, _SOFTMAX, _LOGISTIC):
        raise unsupported(f"the post_transform {transform}")
    if targets == 1 and transform != _LOGISTIC:
        raise unsupported("a single score that is no logistic probability, as a regressor does")
    modes = [_MODES[mode] for mode in operator["nodes_modes"]]
    check_model_size(len(operator["tree_roots"]), len(modes), targets)
    gaps = operator.get("nodes_missing_value_tracks_true") or [0] * len(modes)
    listed = np.asarray(operator.get("membership_values", []), dtype=np.float64)
    sets = iter(np.split(listed, np.flatnonzero(np.isnan(listed))))
    branches = {}
    for at, mode in enumerate(modes):
        values = next(sets) if mode == "BRANCH_MEMBER" else operator["nodes_splits"][at : at + 1]
        children = [
            (bool(operator[f"nodes_{side}leafs"][at]), operator[f"nodes_{side}nodeids"][at])
            for side in ("true", "false")
        ]
        feature, numbers = operator["nodes_featureids"][at], values[~np.isnan(values)].tolist()
        branches[False, at] = _Branch(mode, feature, numbers, bool(gaps[at]), *children)

    def scores(leaf: tuple[bool, int]) -> NDArray[np.float64]:
        weight, target = operator["leaf_weights"][leaf[1]], operator["leaf_targetids"][leaf[1]]
        return np.ravel(margin_shares([weight], target, targets))

    members = [_member((False, root), branches, scores) for root in operator["tree_roots"]]
    return Forest(members, base_scores(np.zeros(targets)))


def _member(
    root: Any, branches: dict[Any, _Branch], scores: Callable[[Any], NDArray[np.float64]]
) -> Member:
    """The tree below `root`. A key that is not in `branches` is a leaf's."""
    keys, rows, sets, shares = [root], [], {}, {}
    for number, key in enumerate(keys):
        if key not in branches:
            rows.append((LEAF, LEAF, 0, 0.0, False))
            shares[number] = scores(key)
            continue
        branch = branches[key]
        if branch.mode not in _MODES:
            raise unsupported(f"the node mode {branch.mode}")
        # The left side is the one with the lower values, or with the members.
        true_is_left = branch.mode not in ("BRANCH_GTE", "BRANCH_GT", "BRANCH_NEQ")
        threshold = 0.0
        if branch.mode in ("BRANCH_LEQ", "BRANCH_GT"):
            threshold = branch.values[0]
        elif branch.mode in ("BRANCH_LT", "BRANCH_GTE"):
            threshold = float(np.nextafter(branch.values[0], -np.inf))
        else:
            sets[number] = SetTest.of_values(branch.values)
        gap_is_true = branch.gap_is_true or branch.mode == "BRANCH_NEQ"
        rows.append(
            (len(keys), len(keys) + 1, branch.feature, threshold, gap_is_true == true_is_left)
        )
        sides = [branch.if_true, branch.if_false]
        keys += sides if true_is_left else sides[::-1]
        if len(keys) > 2 * len(branches) + 1:
            raise ValueError("the model is damaged: its nodes do not form trees")
    table = np.zeros((len(rows), len(shares[len(rows) - 1])))
    table[list(shares)] = list(shares.values())
    left, right, feature, thresholds, gaps_left = zip(*rows, strict=True)
    return renumbered(left, right, feature, thresholds, gaps_left, table, sets)

"""The tree on its ports' ordinals: what the core computes, with no floating point left in it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.ensemble import Trees, whole_scores
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.tree import LEAF, Tree


@dataclass(frozen=True)
class IntegerModel:
    """At node n, a flow goes left when input `feature[n]` has an ordinal up to `bound[n]`.

    With its missing flag set, it goes left when `missing_left[n]`. A leaf has `left[n] == LEAF`
    and gives class `verdict[n]`. A child comes after its parent.
    """

    inputs: tuple[Input, ...]
    classes: int
    left: tuple[int, ...]
    right: tuple[int, ...]
    feature: tuple[int, ...]
    bound: tuple[int, ...]
    missing_left: tuple[bool, ...]
    verdict: tuple[int, ...]

    @property
    def class_width(self) -> int:
        return class_width(self.classes)


@dataclass(frozen=True)
class IntegerEnsemble:
    """Trees whose verdicts are *outcomes*: tree t adds `scores[t][outcome]` to the classes' sums.

    The first highest sum wins. With two classes, the first one's scores are all 0.
    """

    inputs: tuple[Input, ...]
    classes: int
    trees: tuple[IntegerModel, ...]
    scores: tuple[NDArray[np.int64], ...]

    @property
    def class_width(self) -> int:
        return class_width(self.classes)


def class_width(classes: int) -> int:
    """The fewest bits that hold a class's index, and at least one."""
    return max((classes - 1).bit_length(), 1)


def integer_model(tree: Tree, inputs: tuple[Input, ...]) -> IntegerModel:
    """`tree` on the given ports."""

    @cache
    def bound(feature: int, threshold: float) -> int:
        return inputs[feature].bound(threshold)

    nodes = zip(tree.left.tolist(), tree.feature.tolist(), tree.threshold.tolist(), strict=True)
    return IntegerModel(
        inputs=inputs,
        classes=tree.shares.shape[1],
        left=tuple(tree.left.tolist()),
        right=tuple(tree.right.tolist()),
        feature=tuple(tree.feature.tolist()),
        bound=tuple(0 if left == LEAF else bound(f, t) for left, f, t in nodes),
        missing_left=tuple(tree.missing_left.tolist()),
        verdict=tuple(tree.verdict.tolist()),
    )


def integer_ensemble(trees: Trees, inputs: tuple[Input, ...]) -> IntegerEnsemble:
    """`trees` on the given ports. Leaves with the same scores are one outcome."""
    classes, members, tables = trees[0].shares.shape[1], [], []
    for tree, scores in zip(trees, whole_scores(trees), strict=True):
        is_leaf, verdict = tree.left == LEAF, np.zeros(len(scores), dtype=np.intp)
        scores = scores - scores[:, :1] if classes == 2 else scores
        table, verdict[is_leaf] = np.unique(scores[is_leaf], axis=0, return_inverse=True)
        member = integer_model(tree, inputs)
        members.append(replace(member, classes=len(table), verdict=tuple(verdict.tolist())))
        tables.append(table)
    return IntegerEnsemble(inputs, classes, tuple(members), tuple(tables))


def on_ports(trees: Trees, inputs: tuple[Input, ...]) -> IntegerModel | IntegerEnsemble:
    """A lone tree needs no sums: its leaves name the class."""
    return integer_model(trees[0], inputs) if len(trees) == 1 else integer_ensemble(trees, inputs)

"""The tree on port levels: what the core computes, with no floating point left in it."""

from dataclasses import dataclass
from functools import cache

from treegate.hwgen.model.formats import Input
from treegate.hwgen.model.tree import LEAF, Tree


@dataclass(frozen=True)
class IntegerModel:
    """At node n, a flow goes left when input `feature[n]` is at level `bound[n]` or below.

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

"""Trees that ignore a feature's top bits, though a threshold can only compare the whole number.

A *tile* is a range of values that agree in those bits. A tiled tree first finds the value's tile,
and then runs a copy of the same subtree, with the thresholds moved to that tile. So the plain
scikit-learn model ignores the bits, and hardware can fold the copies back into one.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from treegate.hwgen.model.formats import float32_at_or_below, last_integer_left, splits_numbers
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel
from treegate.hwgen.model.tree import LEAF, Tree, rewritten


def tiled(tree: Tree, feature: int, low_bits: int, width: int) -> Tree:
    """`tree`, which was fitted on the `low_bits` of a feature, for values of `width` bits."""
    # Each new node has an old one, the lowest value of its tiles, and how many bits are in doubt.
    pending = [(0, 0, width)]
    made = []
    for node, start, bits in pending:
        threshold, missing_left = float(tree.threshold[node]), tree.missing_left[node]
        first_child, part = len(pending), 2.0 ** (bits - width)
        is_test = tree.left[node] != LEAF
        compares = is_test and tree.feature[node] == feature and splits_numbers(threshold)
        if compares and bits > low_bits:
            middle = start + (1 << (bits - 1))
            pending += [(node, start, bits - 1), (node, middle, bits - 1)]
            threshold, missing_left = _just_below(middle), True
        elif is_test:
            pending += [(tree.left[node], start, bits), (tree.right[node], start, bits)]
            if compares:
                threshold = _just_below(start + last_integer_left(threshold) + 1)
        made.append((node, first_child if is_test else LEAF, threshold, missing_left, part))
    return rewritten(tree, made)


def _just_below(step: int) -> float:
    return float32_at_or_below(float(np.nextafter(step, -np.inf)))


def untiled[M: IntegerModel | IntegerEnsemble](model: M) -> M:
    """The same function on ports that are narrowed by the top bits which its trees ignore."""
    trees = list(members(model))
    inputs = list(model.inputs)
    for feature, port in enumerate(inputs):
        while not port.has_sign and port.width > 1:
            folded = [_without_top_bit(tree, feature, port.width) for tree in trees]
            smaller = [tree for tree in folded if tree is not None]
            if len(smaller) < len(trees) or smaller == trees:
                break
            trees, port = smaller, replace(port, width=port.width - 1)
        inputs[feature] = port
    trees = [replace(tree, inputs=tuple(inputs)) for tree in trees]
    if isinstance(model, IntegerEnsemble):
        return cast(M, replace(model, inputs=tuple(inputs), trees=tuple(trees)))
    return cast(M, trees[0])


def members(model: IntegerModel | IntegerEnsemble) -> tuple[IntegerModel, ...]:
    """An ensemble's trees, or the one tree."""
    return (model,) if isinstance(model, IntegerModel) else model.trees


def _without_top_bit(model: IntegerModel, feature: int, width: int) -> IntegerModel | None:
    """None unless every first comparison of the feature only chooses between two equal tiles."""
    half, highest = 1 << (width - 1), (1 << width) - 1

    def compares(node: int) -> bool:
        is_test = model.left[node] != LEAF
        return is_test and model.feature[node] == feature and 0 <= model.bound[node] < highest

    def are_copies(low: int, high: int) -> bool:
        pairs = [(low, high)]
        for a, b in pairs:
            if LEAF in (model.left[a], model.left[b]):
                if model.left[a] != model.left[b] or model.verdict[a] != model.verdict[b]:
                    return False
                continue
            moved = model.feature[a], model.bound[a] + half * compares(a), model.missing_left[a]
            if moved != (model.feature[b], model.bound[b], model.missing_left[b]):
                return False
            pairs += [(model.left[a], model.left[b]), (model.right[a], model.right[b])]
        return True

    pending, kept, left = [(0, False)], [], []
    for node, in_tile in pending:
        if compares(node) and not in_tile:
            if model.bound[node] != half - 1 or not are_copies(model.left[node], model.right[node]):
                return None
            node, in_tile = model.left[node], True
        kept.append(node)
        left.append(LEAF if model.left[node] == LEAF else len(pending))
        if model.left[node] != LEAF:
            pending += [(model.left[node], in_tile), (model.right[node], in_tile)]
    if len(kept) == len(model.left):
        return model
    return replace(
        model,
        left=tuple(left),
        right=tuple(LEAF if child == LEAF else child + 1 for child in left),
        feature=tuple(model.feature[node] for node in kept),
        bound=tuple(model.bound[node] for node in kept),
        missing_left=tuple(model.missing_left[node] for node in kept),
        verdict=tuple(model.verdict[node] for node in kept),
    )

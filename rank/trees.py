"""A compiled Gini tree that exists only to score sets of features.

A search fits thousands of trees on the same columns. scikit-learn sorts at every node; here the
columns are sorted once, and rows that are equal on the set's features are merged first.
A *cut* is a place between two sorted rows at which a threshold may be put.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.rank.sample import Codes, Floats, Indices, sums

# Random labels grow chains thousands deep, which take quadratic time and predict nothing.
MAX_DEPTH = 48
# Each tree is also pruned. It then keeps a leaf only if that is right about this many more flows.
LEAF_COSTS = (2.0, 8.0, 32.0)
NODE = np.dtype(
    [
        *((name, np.int32) for name in ("start", "end", "depth", "sorted_by")),
        *((name, np.int32) for name in ("feature", "bound", "left", "label")),
        ("errors", np.float64),
    ],
    align=True,
)
Nodes = NDArray[np.void]


class Verdicts(NamedTuple):
    """Rows that are equal on the features, and of one class, are merged.

    `labels` is pruning by tree by merged row: the fully grown trees first, then those pruned at
    each of `LEAF_COSTS`. `merged` is each row's merged row, and `y` each merged row's class.
    """

    labels: NDArray[np.int32]
    merged: Indices
    y: Indices


def predict(
    codes: Codes,
    order: Codes,
    y: Indices,
    weights: Floats,
    scale: Floats,
    stakes: Floats | float = 1.0,
) -> Verdicts:
    """Fit a tree for each row of `weights`, and give its class for every row of the sample.

    `scale` is the weight of one observed flow of each class. Leaves take their class by weight,
    times each class's `stakes`, but splits are chosen on observed flows: otherwise the chance
    patterns in a thinly sampled class would outweigh every real one in a rare class.
    """
    merged, first = _merge(codes, order, y)
    codes, y = codes.take(first, axis=1), y[first]
    labels = np.empty((1 + len(LEAF_COSTS), len(weights), len(first)), np.int32)
    for tree, weight in enumerate(weights):
        flows = sums(merged, weight) / scale[y]
        nodes = _grow(codes, _sort(order, merged, first, flows), y, flows, scale * stakes)
        leaves = _leaves(nodes, codes)
        by_node = [nodes["label"], *(_pruned_labels(nodes, cost) for cost in LEAF_COSTS)]
        labels[:, tree] = np.take(by_node, leaves, axis=1)
    return Verdicts(labels, merged, y)


@njit(cache=True, nogil=True)
def _merge(codes: Codes, order: Codes, y: Indices) -> tuple[Indices, Indices]:
    """Each row's group of equal rows, and one row of each group."""
    group, groups = y.copy(), int(y.max()) + 1
    for feature in range(len(codes)):
        last_code = np.full(groups, -1)
        renamed = np.empty(groups, np.intp)
        groups = 0
        for row in order[feature]:
            old = group[row]
            if last_code[old] != codes[feature, row]:
                last_code[old], renamed[old] = codes[feature, row], groups
                groups += 1
            group[row] = renamed[old]
    first = np.empty(groups, np.intp)
    for row in range(len(y)):
        first[group[row]] = row
    return group, first


@njit(cache=True, nogil=True)
def _sort(order: Codes, group: Indices, first: Indices, weight: Floats) -> Codes:
    """For each feature, the groups that have any weight, in that feature's order."""
    stands_for = np.full(len(group), -1, np.int32)
    present = 0
    for number, row in enumerate(first):
        if weight[number]:
            stands_for[row] = number
            present += 1
    result = np.empty((len(order), present + 1), np.uint32)
    for feature in range(len(order)):
        size = 0
        for row in order[feature]:
            result[feature, size] = stands_for[row]
            size += stands_for[row] >= 0
    return result[:, :-1].copy()


@njit(cache=True, nogil=True, error_model="numpy")
def best_cut(
    rows: Codes, codes: Codes, y: Indices, weight: Floats, totals: Floats, left: Floats
) -> tuple[float, int]:
    """The purity of the best cut of sorted `rows`, and how many go left: none if there is no cut.

    `totals` is the weight of each class among the rows, and `left` is scratch space like it.
    """
    total = left_weight = left_squares = right_squares = best = 0.0
    for label in range(len(totals)):
        left[label] = 0
        total += totals[label]
        right_squares += totals[label] ** 2
    cut = 0
    for place in range(1, len(rows)):
        row = rows[place - 1]
        label, moved = y[row], weight[row]
        left_squares += moved * (2 * left[label] + moved)
        right_squares -= moved * (2 * (totals[label] - left[label]) - moved)
        left[label] += moved
        left_weight += moved
        if codes[rows[place]] != codes[row] and total - left_weight > total * 1e-9:
            purity = left_squares / left_weight + right_squares / (total - left_weight)
            if purity > best:
                best, cut = purity, place
    return best, cut


@njit(cache=True, nogil=True)
def _grow(codes: Codes, order: Codes, y: Indices, weight: Floats, scale: Floats) -> Nodes:
    """Grow in full. A node owns one span of each feature's `order`, which is rearranged."""
    features, size = order.shape
    nodes = np.zeros(2 * size + 1, NODE)
    nodes[0]["end"], used, index = size, 1, 0
    totals, scratch = np.empty_like(scale), np.empty_like(scale)
    spare, goes_left = np.empty(size, np.uint32), np.empty(len(y), np.uint8)
    varies = np.empty(features, np.bool_)
    while index < used:
        node = nodes[index]
        index += 1
        start, end = node["start"], node["end"]
        totals[:] = 0
        for row in order[node["sorted_by"], start:end]:
            totals[y[row]] += weight[row]
        for label in range(len(scale)):
            scratch[label] = totals[label] * scale[label]
        node["label"] = scratch.argmax()
        node["errors"] = totals.sum() - totals[node["label"]]
        if node["errors"] <= 0 or node["depth"] == MAX_DEPTH:
            continue

        best, cut, chosen = 0.0, 0, 0
        for turn in range(features):
            feature = (index + turn) % features  # so that ties favour no feature
            rows = order[feature, start:end]
            varies[feature] = codes[feature, rows[0]] != codes[feature, rows[-1]]
            if varies[feature]:
                purity, place = best_cut(rows, codes[feature], y, weight, totals, scratch)
                if purity > best:
                    best, cut, chosen = purity, place, feature
        if not cut:
            continue

        rows = order[chosen, start:end]
        node["feature"], node["left"] = chosen, used
        node["bound"] = (codes[chosen, rows[cut - 1]] + codes[chosen, rows[cut]]) // 2
        for place in range(len(rows)):
            goes_left[rows[place]] = place < cut
        for feature in range(features):
            # A feature that is constant here stays so below, whichever rows its span holds.
            if varies[feature] and feature != chosen:
                _partition(order[feature, start:end], goes_left, spare)
        for low, high in ((start + 0, start + cut), (start + cut, end + 0)):
            child = nodes[used]
            child["start"], child["end"] = low, high
            child["depth"], child["sorted_by"] = node["depth"] + 1, chosen
            used += 1
    return nodes[:used]


@njit(cache=True, nogil=True)
def _partition(rows: Codes, goes_left: NDArray[np.uint8], spare: Codes) -> None:
    """Move the rows that go left to the front, keeping their order, without branching."""
    lefts = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[lefts] = spare[place - lefts] = row
        lefts += goes_left[row]
    for place in range(lefts, len(rows)):
        rows[place] = spare[place - lefts]


@njit(cache=True, nogil=True)
def _pruned_labels(nodes: Nodes, leaf_cost: float) -> NDArray[np.int32]:
    """For each leaf, the class that the tree of least errors plus leaf costs has there."""
    labels, losses = np.empty(len(nodes), np.int32), np.empty(len(nodes))
    for index in range(len(nodes) - 1, -1, -1):
        left = nodes[index]["left"]
        labels[index], losses[index] = nodes[index]["label"], nodes[index]["errors"]
        if left and losses[left] + losses[left + 1] + leaf_cost < losses[index]:
            labels[index], losses[index] = -1, losses[left] + losses[left + 1] + leaf_cost
    for index in range(len(nodes)):
        left = nodes[index]["left"]
        if left and labels[index] >= 0:
            labels[left] = labels[left + 1] = labels[index]
    return labels


@njit(cache=True, nogil=True)
def _leaves(nodes: Nodes, codes: Codes) -> Indices:
    leaves = np.empty(codes.shape[1], np.intp)
    for row in range(codes.shape[1]):
        at = 0
        while nodes[at]["left"]:
            node = nodes[at]
            at = node["left"] + (codes[node["feature"], row] > node["bound"])
        leaves[row] = at
    return leaves

"""The inner loops of the search for a cheap tree.

A tree here is its nodes in preorder: a cut's number for a test, `~class` for a leaf. So a subtree
is a slice. A row goes left at a cut when its bin in that cut's feature is the cut's number or less.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Nodes = NDArray[np.int32]
Indices = NDArray[np.int32]


class Problem(NamedTuple):
    """Weighted rows, and the cuts that a tree may test, numbered through all features.

    Feature f owns the numbers from `first[f]` to `first[f + 1]`. `cut_luts` is paid once for each
    cut in use, and `node_luts` for each test.
    """

    bins: NDArray[np.int32]
    labels: NDArray[np.int32]
    weights: NDArray[np.float64]
    classes: int
    first: NDArray[np.int32]
    feature: NDArray[np.int32]
    cut_luts: NDArray[np.float64]
    node_luts: float


@njit(cache=True)
def subtree_ends(nodes: Nodes) -> Indices:
    """Where each node's subtree ends. Its right child is at `ends[node + 1]`."""
    ends = np.empty(len(nodes), np.int32)
    for node in range(len(nodes) - 1, -1, -1):
        ends[node] = node + 1 if nodes[node] < 0 else ends[ends[node + 1]]
    return ends


@njit(cache=True, nogil=True)
def sort_rows(problem: Problem, nodes: Nodes, rows: Indices) -> NDArray[np.int32]:
    """Reorder `rows` in place so that each node's lie together; gives each node's span."""
    ends = subtree_ends(nodes)
    spans = np.empty((len(nodes), 2), np.int32)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(nodes)):
        if nodes[node] >= 0:
            start, stop = spans[node, 0], spans[node, 1]
            middle = start + _partition(problem, rows[start:stop], nodes[node])
            spans[node + 1, 0], spans[node + 1, 1] = start, middle
            spans[ends[node + 1], 0], spans[ends[node + 1], 1] = middle, stop
    return spans


@njit(cache=True, nogil=True)
def verdicts(problem: Problem, nodes: Nodes, rows: Indices) -> Indices:
    right = np.append(subtree_ends(nodes)[1:], np.int32(0))
    left = np.arange(1, len(nodes) + 1).astype(np.int32)
    found = np.empty(len(rows), np.int32)
    for i, row in enumerate(rows):
        found[i] = _descend(problem.bins, problem.feature, nodes, left, right, 0, row)
    return found


@njit(cache=True, nogil=True)
def loss_of(problem: Problem, nodes: Nodes, rows: Indices, uses: Indices, price: float) -> float:
    """`errors + price * LUTs`. `uses` counts the cuts outside this tree, which are free."""
    loss, uses = 0.0, uses.copy()
    for cut in nodes[nodes >= 0]:
        loss += price * _use(problem, uses, cut, 1)
    for i, verdict in enumerate(verdicts(problem, nodes, rows)):
        loss += problem.weights[rows[i]] * (verdict != problem.labels[rows[i]])
    return loss


@njit(cache=True, nogil=True)
def grow(
    problem: Problem,
    nodes: Nodes,
    rows: Indices,
    uses: Indices,
    price: float,
    thrift: float,
    doubt: NDArray[np.float64],
) -> Nodes:
    """Split the leaves by entropy until no split could pay `price` errors per LUT.

    A cut that nothing `uses` is charged `thrift` times its price. `doubt` scales each feature's
    gains at the first split below a leaf.
    """
    labels, weights = problem.labels, problem.weights
    spans = sort_rows(problem, nodes, rows)
    table = np.zeros((len(problem.feature), problem.classes))
    filled = np.zeros(len(problem.feature), np.bool_)
    trust = np.ones(len(doubt))
    charge = np.where(uses > 0, 0.0, thrift * price * problem.cut_luts)
    charge[np.isinf(problem.cut_luts)] = np.inf
    grown = []
    for node in range(len(nodes)):
        if nodes[node] >= 0:
            grown.append(nodes[node])
            continue
        pending, scale = [(spans[node, 0], spans[node, 1])], doubt
        while pending:
            start, stop = pending.pop()
            totals = np.zeros(problem.classes)
            for row in rows[start:stop]:
                totals[labels[row]] += weights[row]
            cut = -1
            if totals.sum() - totals.max() > price * (problem.node_luts + 0.5):
                cut = _best_split(problem, rows[start:stop], totals, charge, scale, table, filled)
            scale = trust
            if cut < 0:
                grown.append(np.int32(~totals.argmax()))
                continue
            grown.append(np.int32(cut))
            charge[cut] = 0
            middle = np.int32(start + _partition(problem, rows[start:stop], cut))
            pending.append((middle, stop))
            pending.append((start, middle))
    return np.array(grown, np.int32)


@njit(cache=True)
def _best_split(
    problem: Problem,
    rows: Indices,
    totals: NDArray[np.float64],
    charge: NDArray[np.float64],
    scale: NDArray[np.float64],
    table: NDArray[np.float64],
    filled: NDArray[np.bool_],
) -> int:
    """The cut with the most gain less its charge. `table` and `filled` are blank, and left so."""
    bins, labels, weights, first = problem.bins, problem.labels, problem.weights, problem.first
    for row in rows:
        for feature in range(len(first) - 1):
            table[bins[row, feature], labels[row]] += weights[row]
            filled[bins[row, feature]] = True
    present = np.flatnonzero(totals)
    whole, terms = totals.sum(), np.array([_xlogx(total) for total in totals])
    before = _xlogx(whole) - terms.sum()
    best, best_score = -1, -np.inf
    for feature in range(len(first) - 1):
        left, term = np.zeros(len(totals)), terms.copy()
        weight, term_sum, gain = 0.0, terms.sum(), -np.inf
        for cut in range(first[feature], first[feature + 1]):
            if filled[cut]:
                filled[cut] = False
                for label in present:
                    if table[cut, label] > 0:
                        left[label] += table[cut, label]
                        weight += table[cut, label]
                        table[cut, label] = 0
                        changed = _xlogx(left[label]) + _xlogx(totals[label] - left[label])
                        term_sum += changed - term[label]
                        term[label] = changed
                after = _xlogx(weight) + _xlogx(whole - weight) - term_sum
                gain = (before - after) * scale[feature] if weight < whole * (1 - 1e-9) else -np.inf
            if gain - charge[cut] > best_score:
                best, best_score = cut, gain - charge[cut]
    return best


@njit(cache=True, nogil=True)
def refine(
    problem: Problem, nodes: Nodes, rows: Indices, uses: Indices, price: float
) -> tuple[Nodes, float]:
    """One pass from the leaves up that lowers `errors + price * LUTs`; gives the tree and that sum.

    Each test is picked anew on the rows whose fate it decides, or gives way to a child or a leaf.
    `uses` counts the cuts outside this tree, which are free.
    """
    bins, labels, weights, feature = problem.bins, problem.labels, problem.weights, problem.feature
    spans = sort_rows(problem, nodes, rows)
    nodes, uses = nodes.copy(), uses.copy()
    right = np.append(subtree_ends(nodes)[1:], np.int32(0))
    left = np.arange(1, len(nodes) + 1).astype(np.int32)
    stack = np.empty(len(nodes), np.int32)
    luts = _count(problem, nodes, left, right, 0, uses, 1, stack)
    totals = np.zeros((len(nodes), problem.classes))
    correct, other = np.empty(len(rows), np.bool_), np.empty(len(rows), np.bool_)
    pull = np.zeros(len(feature))
    lowest, highest = np.empty(bins.shape[1], np.int32), np.empty(bins.shape[1], np.int32)
    for node in range(len(nodes) - 1, -1, -1):
        start, stop = spans[node, 0], spans[node, 1]
        if nodes[node] < 0:
            for row in rows[start:stop]:
                totals[node, labels[row]] += weights[row]
            nodes[node] = ~totals[node].argmax()
            for i in range(start, stop):
                correct[i] = labels[rows[i]] == ~nodes[node]
            continue

        # Try each row on the other side, and tally by bin what going left would gain.
        a, b, middle = left[node], right[node], spans[left[node], 1]
        totals[node] = totals[a] + totals[b]
        all_left = all_right = 0.0
        lowest[:], highest[:] = len(feature), -1
        for i in range(start, stop):
            row = rows[i]
            side = b if i < middle else a
            other[i] = _descend(bins, feature, nodes, left, right, side, row) == labels[row]
            on_left, on_right = (correct[i], other[i]) if i < middle else (other[i], correct[i])
            all_left += weights[row] * on_left
            all_right += weights[row] * on_right
            if on_left != on_right:
                signed = weights[row] if on_left else -weights[row]
                for column in range(bins.shape[1]):
                    at = bins[row, column]
                    pull[at] += signed
                    lowest[column], highest[column] = (
                        min(lowest[column], at),
                        max(highest[column], at),
                    )
        luts -= _use(problem, uses, nodes[node], -1)
        cut, gain = _best_cut(problem, pull, lowest, highest, uses, price)

        # Weigh the test against each child alone, and against a leaf.
        freed_a = _count(problem, nodes, left, right, a, uses, -1, stack)
        freed_both = freed_a + _count(problem, nodes, left, right, b, uses, -1, stack)
        freed_b = freed_both - _count(problem, nodes, left, right, a, uses, 1, stack)
        _count(problem, nodes, left, right, a, uses, -1, stack)
        as_leaf = totals[node].max() + price * freed_both
        as_left, as_right = all_left + price * freed_b, all_right + price * freed_a
        best = max(as_leaf, as_left, as_right)
        if all_right + gain > best + 1e-9:
            nodes[node] = cut
            for i in range(start, stop):
                if (bins[rows[i], feature[cut]] <= cut) != (i < middle):
                    correct[i] = other[i]
        elif as_leaf == best:
            nodes[node] = ~totals[node].argmax()
            for i in range(start, stop):
                correct[i] = labels[rows[i]] == ~nodes[node]
        else:
            kept, moved = (a, slice(middle, stop)) if as_left == best else (b, slice(start, middle))
            nodes[node], left[node], right[node] = nodes[kept], left[kept], right[kept]
            correct[moved] = other[moved]
        luts += _count(problem, nodes, left, right, node, uses, 1, stack) - freed_both

    errors = 0.0
    for i, row in enumerate(rows):
        errors += weights[row] * (not correct[i])
    return _in_preorder(nodes, left, right), errors + price * luts


@njit(cache=True)
def _best_cut(
    problem: Problem,
    pull: NDArray[np.float64],
    lowest: Indices,
    highest: Indices,
    uses: Indices,
    price: float,
) -> tuple[int, float]:
    """The cut that gains most over sending all rows right, and that gain.

    It blanks `pull`, which for each feature is filled from its `lowest` bin to its `highest`.
    """
    cut_luts = problem.cut_luts
    best, best_gain = np.int64(0), -np.inf
    for feature in range(len(lowest)):
        gained = 0.0
        for cut in range(np.uint32(lowest[feature]), np.uint32(highest[feature] + 1)):
            gained += pull[cut]
            pull[cut] = 0
            if gained > best_gain:
                # Among free cuts the cheap ones win, so that the dear ones fall out of use.
                gain = gained - price * cut_luts[cut] * (1e-6 if uses[cut] else 1)
                if gain > best_gain:
                    best, best_gain = np.int64(cut), gain
    return int(best), best_gain - price * problem.node_luts


@njit(cache=True, inline="always")
def _use(problem: Problem, uses: Indices, cut: int, step: int) -> float:
    uses[cut] += step
    return float(problem.node_luts + (problem.cut_luts[cut] if uses[cut] == (step > 0) else 0))


@njit(cache=True)
def _count(
    problem: Problem,
    nodes: Nodes,
    left: Indices,
    right: Indices,
    root: int,
    uses: Indices,
    step: int,
    stack: Indices,
) -> float:
    """Add (`step` 1) or remove (-1) a subtree's uses of cuts; gives the LUTs that come or go."""
    luts, pending, stack[0] = 0.0, 1, root
    while pending:
        pending -= 1
        node = stack[pending]
        if nodes[node] >= 0:
            luts += _use(problem, uses, nodes[node], step)
            stack[pending], stack[pending + 1] = left[node], right[node]
            pending += 2
    return luts


@njit(cache=True)
def _in_preorder(nodes: Nodes, left: Indices, right: Indices) -> Nodes:
    ordered, pending = [], [np.int32(0)]
    while pending:
        node = pending.pop()
        ordered.append(nodes[node])
        if nodes[node] >= 0:
            pending.append(right[node])
            pending.append(left[node])
    return np.array(ordered, np.int32)


@njit(cache=True)
def _descend(
    bins: Indices, feature: Indices, nodes: Nodes, left: Indices, right: Indices, at: int, row: int
) -> int:
    cut = nodes[at]
    while cut >= 0:
        at = left[at] if bins[row, feature[cut]] <= cut else right[at]
        cut = nodes[at]
    return int(~cut)


@njit(cache=True)
def _partition(problem: Problem, rows: Indices, cut: int) -> int:
    """Move the rows that go left to the front; gives their number."""
    bins, feature, count = problem.bins, problem.feature[cut], 0
    for i, row in enumerate(rows):
        rows[i], rows[count] = rows[count], row
        count += bins[row, feature] <= cut
    return count


@njit(cache=True, inline="always")
def _xlogx(x: float) -> float:
    return float(x * np.log(x)) if x > 0 else 0.0

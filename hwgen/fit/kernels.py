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

# Marks are kept a byte each, and searched this many at a time.
_MARKS_PER_WORD = 8
# The steps by which a use is counted, and a tree's first node. Numba would compile a function again
# for each plain number that it is given.
_ADD, _REMOVE, _ROOT = np.int32(1), np.int32(-1), np.int32(0)
# The least that a new test's comparator is expected to cost, in LUTs.
_CHEAP_COMPARATOR = 0.5


class Problem(NamedTuple):
    """Weighted rows, and the cuts that a tree may test, numbered through all features.

    Feature f owns the numbers from `first[f]` to `first[f + 1]`. `cut_luts` is paid once for each
    cut in use, `node_luts` for each test, and `port_luts` once for each feature in use.
    """

    bins: NDArray[np.int32]
    labels: NDArray[np.int32]
    weights: NDArray[np.float64]
    classes: int
    first: NDArray[np.int32]
    feature: NDArray[np.int32]
    cut_luts: NDArray[np.float64]
    node_luts: float
    port_luts: NDArray[np.float64]


@njit(cache=True)
def subtree_ends(nodes: Nodes) -> Indices:
    """Where each node's subtree ends. Its right child is at `ends[node + 1]`."""
    ends = np.empty(len(nodes), np.int32)
    for node in range(len(nodes) - 1, -1, -1):
        ends[node] = node + 1 if nodes[node] < 0 else ends[ends[node + 1]]
    return ends


@njit(cache=True)
def _children(nodes: Nodes) -> tuple[Indices, Indices]:
    """Each test's left child and its right one."""
    ends = subtree_ends(nodes)
    left, right = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.int32)
    for node in range(len(nodes) - 1):
        left[node], right[node] = node + 1, ends[node + 1]
    return left, right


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
    left, right = _children(nodes)
    found = np.empty(len(rows), np.int32)
    for i, row in enumerate(rows):
        found[i] = _descend(problem.bins, problem.feature, nodes, left, right, _ROOT, row)
    return found


@njit(cache=True)
def count_uses(problem: Problem, nodes: Nodes) -> Indices:
    """How many of the nodes test each cut, and after those counts, each feature."""
    uses = np.zeros(len(problem.feature) + len(problem.port_luts), np.int32)
    for cut in nodes:
        if cut >= 0:
            _use(problem, uses, cut, _ADD)
    return uses


@njit(cache=True, nogil=True)
def loss_of(problem: Problem, nodes: Nodes, rows: Indices, uses: Indices, price: float) -> float:
    """`errors + price * LUTs`. `uses` counts the cuts outside this tree, which are free."""
    loss, uses = 0.0, uses.copy()
    for cut in nodes:
        if cut >= 0:
            loss += price * _use(problem, uses, cut, _ADD)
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
    # The tallies have room only for the classes that occur, which in a subtree are few.
    place, classes = np.full(problem.classes, -1, np.int32), 0
    for row in rows:
        if place[labels[row]] < 0:
            place[labels[row]] = classes
            classes += 1
    tallies, marks = np.zeros((len(problem.feature), classes)), _blank_marks(problem)
    trust = np.ones(len(doubt))
    charge = np.empty(len(problem.feature))
    for cut, luts in enumerate(problem.cut_luts):
        charge[cut] = 0.0 if uses[cut] > 0 else thrift * price * luts
        charge[cut] += price * _first_use(problem, uses, cut)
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
            if totals.sum() - totals.max() > price * (problem.node_luts + _CHEAP_COMPARATOR):
                here = rows[start:stop]
                cut = _best_split(problem, here, place, charge, scale, tallies, marks)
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
    place: Indices,
    charge: NDArray[np.float64],
    scale: NDArray[np.float64],
    tallies: NDArray[np.float64],
    marks: NDArray[np.uint8],
) -> int:
    """The cut with the most gain in entropy less its charge, or -1 if none parts the rows.

    `tallies` is bin by a class's `place`. It and `marks` are blank, and are left so.
    """
    bins, labels, weights, feature = problem.bins, problem.labels, problem.weights, problem.feature
    classes = tallies.shape[1]
    totals, left = np.zeros(classes), np.zeros(classes)
    for row in rows:
        own, weight = np.uint32(place[labels[row]]), weights[row]
        totals[own] += weight
        for column in range(bins.shape[1]):
            at = np.uint32(bins[row, column])
            tallies[at, own] += weight
            marks[at] = 1
    present, terms, term = np.empty(classes, np.uint32), np.zeros(classes), np.zeros(classes)
    count, whole, all_terms = 0, 0.0, 0.0
    for label in range(classes):
        if totals[label] > 0:
            present[count], terms[label] = label, _xlogx(totals[label])
            count, whole, all_terms = count + 1, whole + totals[label], all_terms + terms[label]
    before = _xlogx(whole) - all_terms

    filled = _take_marks(marks)
    best, best_score, weight, term_sum = np.int64(-1), -np.inf, 0.0, 0.0
    for i, at in enumerate(filled):
        if i == 0 or feature[filled[i - 1]] != feature[at]:
            weight, term_sum = 0.0, all_terms
            for label in range(classes):
                left[label], term[label] = 0, terms[label]
        for j in range(count):
            label = present[j]
            if tallies[at, label] > 0:
                left[label] += tallies[at, label]
                weight += tallies[at, label]
                tallies[at, label] = 0
                changed = _xlogx(left[label]) + _xlogx(totals[label] - left[label])
                term_sum += changed - term[label]
                term[label] = changed
        if i + 1 < len(filled) and feature[filled[i + 1]] == feature[at]:
            after = _xlogx(weight) + _xlogx(whole - weight) - term_sum
            gain = (before - after) * scale[feature[at]]
            if gain > best_score:
                # Every cut up to the next filled bin parts the rows alike.
                for cut in range(at, filled[i + 1]):
                    if gain - charge[cut] > best_score:
                        best, best_score = np.int64(cut), gain - charge[cut]
    return int(best)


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
    left, right = _children(nodes)
    stack = np.empty(len(nodes), np.int32)
    luts = _count(problem, nodes, left, right, _ROOT, uses, _ADD, stack)
    totals = np.zeros((len(nodes), problem.classes))
    correct, other = np.empty(len(rows), np.bool_), np.empty(len(rows), np.bool_)
    # The classes that each subtree gives, as bits: most rows need not go down it to be wrong.
    gives = np.zeros(len(nodes), np.int64)
    pull, marks = np.zeros(len(feature)), _blank_marks(problem)
    for node in range(len(nodes) - 1, -1, -1):
        start, stop = spans[node, 0], spans[node, 1]
        if nodes[node] < 0:
            for row in rows[start:stop]:
                totals[node, labels[row]] += weights[row]
            nodes[node] = ~totals[node].argmax()
            for i in range(start, stop):
                correct[i] = labels[rows[i]] == ~nodes[node]
            gives[node] = _class_bit(~nodes[node])
            continue

        # Try each row on the other side, and tally by bin what going left would gain.
        a, b, middle = left[node], right[node], spans[left[node], 1]
        for label in range(problem.classes):
            totals[node, label] = totals[a, label] + totals[b, label]
        all_left = all_right = 0.0
        for i in range(start, stop):
            row = rows[i]
            side = b if i < middle else a
            other[i] = (gives[side] & _class_bit(labels[row]) != 0) and (
                _descend(bins, feature, nodes, left, right, side, row) == labels[row]
            )
            on_left, on_right = (correct[i], other[i]) if i < middle else (other[i], correct[i])
            all_left += weights[row] * on_left
            all_right += weights[row] * on_right
            if on_left != on_right:
                signed = weights[row] if on_left else -weights[row]
                for column in range(bins.shape[1]):
                    at = np.uint32(bins[row, column])
                    pull[at] += signed
                    marks[at] = 1
        luts -= _use(problem, uses, nodes[node], _REMOVE)
        cut, gain = _best_cut(problem, pull, _take_marks(marks), uses, price)

        # Weigh the test against each child alone, and against a leaf.
        freed_a = _count(problem, nodes, left, right, a, uses, _REMOVE, stack)
        freed_both = freed_a + _count(problem, nodes, left, right, b, uses, _REMOVE, stack)
        freed_b = freed_both - _count(problem, nodes, left, right, a, uses, _ADD, stack)
        _count(problem, nodes, left, right, a, uses, _REMOVE, stack)
        as_leaf = totals[node].max() + price * freed_both
        as_left, as_right = all_left + price * freed_b, all_right + price * freed_a
        best = max(as_leaf, as_left, as_right)
        if all_right + gain > best + 1e-9:
            nodes[node], gives[node] = cut, gives[a] | gives[b]
            for i in range(start, stop):
                if (bins[rows[i], feature[cut]] <= cut) != (i < middle):
                    correct[i] = other[i]
        elif as_leaf == best:
            nodes[node] = ~totals[node].argmax()
            gives[node] = _class_bit(~nodes[node])
            for i in range(start, stop):
                correct[i] = labels[rows[i]] == ~nodes[node]
        else:
            kept, low, high = (a, middle, stop) if as_left == best else (b, start, middle)
            nodes[node], left[node], right[node] = nodes[kept], left[kept], right[kept]
            gives[node] = gives[kept]
            for i in range(low, high):
                correct[i] = other[i]
        luts += _count(problem, nodes, left, right, np.int32(node), uses, _ADD, stack) - freed_both

    errors = 0.0
    for i, row in enumerate(rows):
        errors += weights[row] * (not correct[i])
    return _in_preorder(nodes, left, right), errors + price * luts


@njit(cache=True, nogil=True)
def graft(
    problem: Problem, nodes: Nodes, rows: Indices, uses: Indices, price: float, label: int
) -> Nodes:
    """The tree under the new test that best sends some rows to a leaf of class `label` instead.

    So a class that is strewn over many leaves can be gathered by one test.
    """
    bins, labels, weights = problem.bins, problem.labels, problem.weights
    found = verdicts(problem, nodes, rows)
    left_pull, right_pull = np.zeros(len(uses)), np.zeros(len(uses))
    marks, all_in_leaf = _blank_marks(problem), 0.0
    for i, row in enumerate(rows):
        if (labels[row] == label) != (labels[row] == found[i]):
            signed = weights[row] if labels[row] == label else -weights[row]
            all_in_leaf += signed
            for at in bins[row]:
                left_pull[at] += signed
                right_pull[at] -= signed
                marks[at] = 1
    filled = _take_marks(marks)
    left_cut, left_gain = _best_cut(problem, left_pull, filled, uses, price)
    right_cut, right_gain = _best_cut(problem, right_pull, filled, uses, price)
    if left_gain == -np.inf:
        return nodes
    leaf_is_left = left_gain > all_in_leaf + right_gain
    grafted = np.full(len(nodes) + 2, ~label, np.int32)
    grafted[0] = left_cut if leaf_is_left else right_cut
    for node, cut in enumerate(nodes):
        grafted[node + 1 + leaf_is_left] = cut
    return grafted


@njit(cache=True)
def _best_cut(
    problem: Problem,
    pull: NDArray[np.float64],
    filled: NDArray[np.uint32],
    uses: Indices,
    price: float,
) -> tuple[int, float]:
    """The cut that gains most over sending all rows right, and that gain.

    It blanks `pull`, which holds what each of the `filled` bins gains by going left.
    """
    cut_luts, feature = problem.cut_luts, problem.feature
    best, best_gain, gained = np.int64(0), -np.inf, 0.0
    for i, at in enumerate(filled):
        gained += pull[at]
        pull[at] = 0
        if i + 1 == len(filled) or feature[filled[i + 1]] != feature[at]:
            gained = 0.0
        elif gained > best_gain:
            net = gained - price * _first_use(problem, uses, at)
            for cut in range(at, filled[i + 1]):
                # Among free cuts the cheap ones win, so that the dear ones fall out of use.
                gain = net - price * cut_luts[cut] * (1e-6 if uses[cut] else 1)
                if gain > best_gain:
                    best, best_gain = np.int64(cut), gain
    return int(best), best_gain - price * problem.node_luts


@njit(cache=True, inline="always")
def _blank_marks(problem: Problem) -> NDArray[np.uint8]:
    """A mark for each bin, so that a few rows need no pass over thousands of empty bins."""
    return np.zeros((len(problem.feature) // _MARKS_PER_WORD + 1) * _MARKS_PER_WORD, np.uint8)


@njit(cache=True)
def _take_marks(marks: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The marked bins, rising. It blanks the marks."""
    words, marked, count = marks.view(np.uint64), np.empty(len(marks), np.uint32), np.uint32(0)
    for word in range(len(words)):
        if words[word]:
            for at in range(word * _MARKS_PER_WORD, (word + 1) * _MARKS_PER_WORD):
                marked[count] = at
                count += marks[np.uint32(at)]
            words[word] = 0
    return marked[:count]


@njit(cache=True, inline="always")
def _use(problem: Problem, uses: Indices, cut: int, step: np.int32) -> float:
    """Add or remove a test; gives the LUTs that come or go."""
    feature = problem.feature[cut]
    port = len(problem.feature) + feature
    uses[cut] += step
    uses[port] += step
    luts = problem.node_luts + problem.cut_luts[cut] * (uses[cut] == (step > 0))
    return float(luts + problem.port_luts[feature] * (uses[port] == (step > 0)))


@njit(cache=True, inline="always")
def _first_use(problem: Problem, uses: Indices, cut: int) -> float:
    """The LUTs to read a cut's feature, if nothing does so yet."""
    feature = problem.feature[cut]
    return float(problem.port_luts[feature] * (uses[len(problem.feature) + feature] == 0))


@njit(cache=True)
def _count(
    problem: Problem,
    nodes: Nodes,
    left: Indices,
    right: Indices,
    root: np.int32,
    uses: Indices,
    step: np.int32,
    stack: Indices,
) -> float:
    """Add or remove a subtree's uses of cuts; gives the LUTs that come or go."""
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
    bins: Indices,
    feature: Indices,
    nodes: Nodes,
    left: Indices,
    right: Indices,
    at: np.int32,
    row: int,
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
def _class_bit(label: int) -> int:
    """Past 64 classes some share a bit, which only costs time."""
    return 1 << (label & 63)


@njit(cache=True, inline="always")
def _xlogx(x: float) -> float:
    return float(x * np.log(x)) if x > 0 else 0.0

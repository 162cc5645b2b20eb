"""Large-neighbourhood search for the tree with the least `errors + price * LUTs`."""

from collections.abc import Sequence

import numpy as np

from treegate.hwgen.fit.kernels import (
    Indices,
    Nodes,
    Problem,
    count_uses,
    graft,
    grow,
    loss_of,
    refine,
    sort_rows,
    subtree_ends,
)

ONE_LEAF = np.array([~0], dtype=np.int32)
_MOST_PASSES = 8
# What starting on a subtree costs, in rows visited.
_OVERHEAD = 300
# The shares of proposals that hoist a test and that graft one; the others grow a subtree afresh.
_HOISTS, _GRAFTS = 0.5, 0.25
# A hoisted test is first refined at this share of the price, so that its copies can grow apart.
_HOIST_DISCOUNT = 0.25
# Growing charges a new comparator this many times its price: at first, and in a proposal.
_FIRST_THRIFT, _THRIFTS = 2.0, (1, 4)
# The spread of the logarithm by which a proposal misjudges each feature's gain, for variety.
_DOUBT = 0.3
# A node's odds of being rebuilt: a leaf's beside a test's, and the power of its rows.
_LEAF_ODDS, _SIZE_POWER = 0.3, -0.25
# Refining goes on while this many passes at the last pace would beat the old subtree.
_HOPEFUL_PASSES = 3


def estimated_luts(problem: Problem, nodes: Nodes) -> float:
    no_rows = np.zeros(0, np.int32)
    return loss_of(problem, nodes, no_rows, count_uses(problem, ONE_LEAF), 1.0)


def all_rows(problem: Problem) -> Indices:
    return np.flatnonzero(problem.weights).astype(np.int32)


def improve(
    problem: Problem,
    nodes: Nodes,
    price: float,
    effort: float,
    random: np.random.Generator,
    elsewhere: Indices,
    wanted: Sequence[int] = (),
) -> Nodes:
    """Grow and refine a tree, then rebuild its subtrees until each row was visited `effort` times.

    A rebuilt subtree stays if it is better. Early on it may also be about a LUT's price worse.
    Cuts that are in use `elsewhere` are free. Each `wanted` class is tried with a test at the top.
    """
    rows = all_rows(problem)
    for label in wanted:
        grafted = graft(problem, nodes, rows, elsewhere, price, label)
        nodes = min(nodes, grafted, key=lambda tree: loss_of(problem, tree, rows, elsewhere, price))
    no_doubt = np.ones(problem.bins.shape[1])
    grown = grow(problem, nodes, rows, elsewhere, price, _FIRST_THRIFT, no_doubt)
    nodes, _ = _settle(problem, grown, rows, elsewhere, price)
    spans = sort_rows(problem, nodes, rows)
    work = work_left = effort * (len(rows) + _OVERHEAD)
    while work_left > 0 and len(nodes) > 1:
        sizes, ends = spans[:, 1] - spans[:, 0] + _OVERHEAD, subtree_ends(nodes)
        odds = np.cumsum(np.where(nodes >= 0, 1, _LEAF_ODDS) * sizes**_SIZE_POWER)
        in_use, changed = elsewhere + count_uses(problem, nodes), False
        while work_left > 0 and not changed:
            node = int(odds.searchsorted(random.random() * odds[-1]))
            old, here = nodes[node : ends[node]], rows[slice(*spans[node])].copy()
            uses = in_use - count_uses(problem, old)
            slack = work_left / work * random.exponential()
            to_beat = loss_of(problem, old, here, uses, price) + price * slack
            new = _propose(problem, old, here, uses, price, random)
            new, loss = _settle(problem, new, here, uses, price, to_beat)
            changed = loss <= to_beat and new.tobytes() != old.tobytes()
            work_left -= sizes[node]
        if changed:
            inside = spans[node, 0] + sort_rows(problem, new, rows[slice(*spans[node])])
            nodes = np.concatenate([nodes[:node], new, nodes[ends[node] :]])
            spans = np.concatenate([spans[:node], inside, spans[ends[node] :]])
    return _settle(problem, nodes, rows, elsewhere, price)[0]


def trim(problem: Problem, nodes: Nodes, luts: float) -> Nodes:
    """Let tests give way to one child each, those that lose least first, to free about `luts`.

    At least one test goes. A price cannot do this: it takes a small tree from one size to another
    in leaps.
    """
    rows, no_rows = all_rows(problem), np.zeros(0, np.int32)
    spans, ends = sort_rows(problem, nodes, rows), subtree_ends(nodes)
    in_use, luts = count_uses(problem, nodes), max(luts, problem.node_luts)
    options = []
    for node in np.flatnonzero(nodes >= 0):
        old, here = nodes[node : ends[node]], rows[slice(*spans[node])]
        uses, middle = in_use - count_uses(problem, old), ends[node + 1]
        errors, size = (
            loss_of(problem, old, here, uses, 0.0),
            loss_of(problem, old, no_rows, uses, 1.0),
        )
        for child in slice(node + 1, middle), slice(middle, ends[node]):
            lost = loss_of(problem, nodes[child], here, uses, 0.0) - errors
            freed = size - loss_of(problem, nodes[child], no_rows, uses, 1.0)
            options.append((lost / min(freed, luts), freed, node, child))

    kept, touched = np.ones(len(nodes), dtype=bool), np.zeros(len(nodes), dtype=bool)
    for _, freed, node, child in sorted(options, key=lambda option: option[0]):
        subtree = slice(node, ends[node])
        # The figures of a subtree do not hold once a part of it has changed.
        if touched[subtree].any() or (freed > luts and touched.any()):
            break
        touched[subtree], kept[subtree], kept[child] = True, False, True
        luts -= freed
    return nodes[kept]


def _propose(
    problem: Problem,
    old: Nodes,
    rows: Indices,
    uses: Indices,
    price: float,
    random: np.random.Generator,
) -> Nodes:
    move = random.random() if len(old) > 1 else 1
    if move < _GRAFTS and len(rows):
        label = problem.labels[rows[int(random.random() * len(rows))]]
        return graft(problem, old, rows, uses, price, int(label))
    if move < _GRAFTS + _HOISTS:
        # One of its tests on top of two copies: the same function, ready to shrink another way.
        tests = old[old >= 0]
        top = int(random.random() * len(tests))
        hoisted = np.concatenate([tests[top : top + 1], old, old])
        return refine(problem, hoisted, rows, uses, price * _HOIST_DISCOUNT)[0]
    doubt = np.exp(random.normal(0, _DOUBT, problem.bins.shape[1]))
    return grow(problem, ONE_LEAF, rows, uses, price, random.uniform(*_THRIFTS), doubt)


def _settle(
    problem: Problem,
    nodes: Nodes,
    rows: Indices,
    uses: Indices,
    price: float,
    to_beat: float = np.inf,
) -> tuple[Nodes, float]:
    """Refine until it stops paying, or gains too slowly to reach `to_beat`."""
    loss = np.inf
    for _ in range(_MOST_PASSES):
        last = loss
        nodes, loss = refine(problem, nodes, rows, uses, price)
        if last - loss < 1e-6 or loss - _HOPEFUL_PASSES * (last - loss) > to_beat:
            break
    return nodes, loss

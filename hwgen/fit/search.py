"""Large-neighbourhood search for the tree with the least `errors + price * LUTs`."""

import numpy as np

from treegate.hwgen.fit.kernels import (
    Indices,
    Nodes,
    Problem,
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
# The share of proposals that hoist a test; the others grow the subtree afresh.
_HOISTS = 0.7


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
) -> Nodes:
    """Grow and refine a tree, then rebuild its subtrees until each row was visited `effort` times.

    A rebuilt subtree stays if it is better. Early on it may also be about a LUT's price worse.
    Cuts that are in use `elsewhere` are free.
    """
    rows = all_rows(problem)
    grown = grow(problem, nodes, rows, elsewhere, price, 2.0, np.ones(problem.bins.shape[1]))
    nodes, _ = _settle(problem, grown, rows, elsewhere, price)
    spans = sort_rows(problem, nodes, rows)
    work = work_left = effort * (len(rows) + _OVERHEAD)
    while work_left > 0 and len(nodes) > 1:
        sizes, ends = spans[:, 1] - spans[:, 0] + _OVERHEAD, subtree_ends(nodes)
        odds = np.cumsum(np.where(nodes >= 0, 1, 0.3) * sizes**-0.25)
        in_use, changed = elsewhere + count_uses(problem, nodes), False
        while work_left > 0 and not changed:
            node = int(odds.searchsorted(random.random() * odds[-1]))
            old, here = nodes[node : ends[node]], rows[slice(*spans[node])].copy()
            uses = in_use - count_uses(problem, old)
            leeway = work_left / work * random.exponential()
            to_beat = loss_of(problem, old, here, uses, price) + price * leeway
            new = _propose(problem, old, here, uses, price, random)
            new, loss = _settle(problem, new, here, uses, price, to_beat)
            changed = loss <= to_beat and not np.array_equal(new, old)
            work_left -= sizes[node]
        if changed:
            inside = spans[node, 0] + sort_rows(problem, new, rows[slice(*spans[node])])
            nodes = np.concatenate([nodes[:node], new, nodes[ends[node] :]])
            spans = np.concatenate([spans[:node], inside, spans[ends[node] :]])
    return _settle(problem, nodes, rows, elsewhere, price)[0]


def _propose(
    problem: Problem,
    old: Nodes,
    rows: Indices,
    uses: Indices,
    price: float,
    random: np.random.Generator,
) -> Nodes:
    if len(old) > 1 and random.random() < _HOISTS:
        # One of its tests on top of two copies: the same function, ready to shrink another way.
        hoisted = np.concatenate([random.choice(old[old >= 0], 1), old, old])
        return refine(problem, hoisted, rows, uses, price / 4)[0]
    doubt = np.exp(random.normal(0, 0.3, problem.bins.shape[1]))
    return grow(problem, ONE_LEAF, rows, uses, price, random.uniform(1, 4), doubt)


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
        if last - loss < 1e-6 or loss - 3 * (last - loss) > to_beat:
            break
    return nodes, loss


def count_uses(problem: Problem, nodes: Nodes) -> Indices:
    return np.bincount(nodes[nodes >= 0], minlength=len(problem.feature)).astype(np.int32)

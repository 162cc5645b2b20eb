"""Dealing whole groups of flows to parts, so that each part gets its share of every class."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

type Floats = NDArray[np.float64]


def deal_groups(
    group: NDArray[np.integer], y: NDArray[np.integer], shares: Floats, seed: int
) -> NDArray[np.int16]:
    """Each flow's part, given its group's number and its class. No part stays empty.

    Part p should hold `shares[p]` of the flows. There must be as many groups as parts, or more.
    """
    _, group = np.unique(group, return_inverse=True)
    by_class = csr_array((1 / np.bincount(y)[y], (group, y)))
    size = np.bincount(group) / len(group)
    # Each group's share of each class. All flows together count as one class more.
    holds = csr_array(hstack([by_class, csr_array(size[:, None])]))
    # Large groups are the hardest to place, so they go roughly first.
    jitter = np.random.default_rng(seed).uniform(0.5, 1.5, len(size))
    order = np.argsort(-size * jitter, kind="stable")
    part = _place(holds.indptr, holds.indices, holds.data, order, shares)
    for empty in np.setdiff1d(np.arange(len(shares)), part):
        # The squared distance of each group from that part's share, less a constant.
        misfit = holds.power(2).sum(axis=1) - 2 * shares[empty] * holds.sum(axis=1)
        spare = order[np.bincount(part)[part[order]] > 1]
        part[spare[misfit[spare].argmin()]] = empty
    return np.asarray(part[group])


@njit(cache=True)
def _place(
    starts: NDArray[np.integer],
    classes: NDArray[np.integer],
    holds: Floats,
    order: NDArray[np.intp],
    shares: Floats,
) -> NDArray[np.int16]:
    """Give each group in turn to the part where it adds least to the chi-squared misfit."""
    filled = np.zeros((len(shares), classes.max() + 1))
    part = np.zeros(len(order), np.int16)
    for group in order:
        least = np.inf
        for candidate in range(len(shares)):
            cost = 0.0
            for at in range(starts[group], starts[group + 1]):
                cost += holds[at] * (2 * filled[candidate, classes[at]] + holds[at])
            if cost / shares[candidate] < least:
                least, part[group] = cost / shares[candidate], candidate
        for at in range(starts[group], starts[group + 1]):
            filled[part[group], classes[at]] += holds[at]
    return part

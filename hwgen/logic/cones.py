"""The ways in which one LUT can compute each signal of a graph.

A *cone* of a signal is a set of earlier signals that determine it, no larger than a LUT's inputs.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

# Small cones are worth keeping, since they can grow into the cones of later signals.
_INPUT_PRICE = 0.08


class Prices(NamedTuple):
    """What counts against a cone, in LUTs: each `layer` before it, and each that an input must
    `wait` in a register for the latest input."""

    layer: float
    wait: float


class Cones(NamedTuple):
    """Arrays by signal and cone. Cone 0 is the signal itself, as the input of a later LUT.

    `held` counts a signal's cones, and `size` a cone's `leaves`.
    `made_of` gives a cone's definition, then the cone of each of that multiplexer's three inputs.
    """

    held: NDArray[np.int32]
    size: NDArray[np.int8]
    leaves: NDArray[np.int32]
    made_of: NDArray[np.int8]


@njit(cache=True, nogil=True)
def enumerate_cones(
    first: NDArray[np.int64],
    muxes: NDArray[np.int32],
    users: NDArray[np.float64],
    lut_size: int,
    kept: int,
    prices: Prices,
) -> Cones:
    """Each signal's `kept` most promising cones, best first, and a slot to spare.

    Signal s is defined by `muxes[first[s]:first[s + 1]]`. A cone's promise is its share of the LUTs
    behind it, each LUT being split among the `users` that it is expected to have.
    """
    signals, slots = len(first) - 1, kept + 2
    cones = Cones(
        np.ones(signals, np.int32),
        np.zeros((signals, slots), np.int8),
        np.zeros((signals, slots, lut_size), np.int32),
        np.zeros((signals, slots, 4), np.int8),
    )
    count, size, leaves, made_of = cones
    share, layer = np.zeros(signals), np.zeros(signals)
    price = np.zeros(kept + 1)
    pair, union = np.zeros(lut_size, np.int32), np.zeros(lut_size, np.int32)
    # A signal that merely renames or inverts another is folded into its users.
    start = np.zeros(signals, np.int32)
    # A bit for each leaf, modulo 64: most unions can be seen to be too large without making them.
    marks = np.zeros((signals, slots), np.uint64)
    for signal in range(2, signals):
        size[signal, 0], leaves[signal, 0, 0] = 1, signal
        for form in range(first[signal], first[signal + 1]):
            a, b, c = muxes[form]
            for i in range(start[a], count[a]):
                for j in range(start[b], count[b]):
                    both = marks[a, i] | marks[b, j]
                    if _ones(both) > lut_size:
                        continue
                    paired = _merge(leaves[a, i], size[a, i], leaves[b, j], size[b, j], pair)
                    if paired < 0:
                        continue
                    least = _cost(pair, paired, share, layer, users, prices.layer, 0.0)
                    if count[signal] > kept and paired > 1 and least >= price[kept]:
                        continue  # more leaves would only make it dearer
                    for k in range(start[c], count[c]):
                        if _ones(both | marks[c, k]) > lut_size:
                            continue
                        merged = _merge(pair, paired, leaves[c, k], size[c, k], union)
                        if merged < 0:
                            continue
                        # A lone input is always kept, so that every user has some cone.
                        cost = 0.0
                        if merged > 1:
                            cost = _cost(
                                union, merged, share, layer, users, prices.layer, prices.wait
                            )
                        slot = _insert(cones, signal, price, union, merged, cost)
                        if slot:
                            parts = made_of[signal, slot]
                            parts[0], parts[1], parts[2], parts[3] = form - first[signal], i, j, k
        for i in range(count[signal]):
            for leaf in leaves[signal, i, : size[signal, i]]:
                marks[signal, i] |= np.uint64(1) << np.uint64(leaf % 64)
        if count[signal] > 1:
            best = leaves[signal, 1, : size[signal, 1]]
            share[signal] = (1 + share[best].sum()) / users[signal]
            layer[signal] = 1 + (layer[best].max() if len(best) else 0)
            if muxes[first[signal], 1] < 2 and muxes[first[signal], 2] < 2:
                start[signal] = 1
    return cones


@njit(cache=True, inline="always")
def _cost(
    cone: NDArray[np.int32],
    size: int,
    share: NDArray[np.float64],
    layer: NDArray[np.float64],
    users: NDArray[np.float64],
    layer_price: float,
    wait_price: float,
) -> float:
    latest = 0.0
    for i in range(size):
        latest = max(latest, layer[cone[i]])
    cost = _INPUT_PRICE * size + layer_price * latest
    for i in range(size):
        cost += share[cone[i]] + wait_price * (latest - layer[cone[i]]) / users[cone[i]]
    return cost


@njit(cache=True, inline="always")
def _merge(
    a: NDArray[np.int32], in_a: int, b: NDArray[np.int32], in_b: int, union: NDArray[np.int32]
) -> int:
    """The size of the union of two sorted sets, or -1 if `union` cannot hold it."""
    i = j = n = 0
    while i < in_a or j < in_b:
        if n == len(union):
            return -1
        if j == in_b or (i < in_a and a[i] < b[j]):
            union[n] = a[i]
            i += 1
        else:
            if i < in_a and a[i] == b[j]:
                i += 1
            union[n] = b[j]
            j += 1
        n += 1
    return n


@njit(cache=True, inline="always")
def _insert(
    cones: Cones,
    signal: int,
    price: NDArray[np.float64],
    cone: NDArray[np.int32],
    n: int,
    cost: float,
) -> int:
    """The slot that a cone takes among the signal's cheapest, or 0 if it is no gain."""
    count, size, leaves, made_of = cones
    held, kept = count[signal], len(price) - 1
    if held > kept and cost >= price[held - 1]:
        return 0
    slot = 1
    while slot < held and price[slot] <= cost:
        common = 0
        for i in range(n):
            if common < size[signal, slot] and leaves[signal, slot, common] == cone[i]:
                common += 1
        if common == size[signal, slot]:
            return 0
        slot += 1
    count[signal] = min(held, kept) + 1
    for later in range(count[signal] - 1, slot, -1):
        price[later], size[signal, later] = price[later - 1], size[signal, later - 1]
        for i in range(len(cone)):
            leaves[signal, later, i] = leaves[signal, later - 1, i]
        for i in range(4):
            made_of[signal, later, i] = made_of[signal, later - 1, i]
    price[slot], size[signal, slot] = cost, n
    for i in range(n):
        leaves[signal, slot, i] = cone[i]
    return slot


@njit(cache=True, inline="always")
def _ones(word: np.uint64) -> int:
    """The set bits. LLVM knows this loop, and makes it one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count

"""Class codes that make the multiplexers few.

A test needs a multiplexer for each bit in which the classes below it differ. So the network works
on codes in which classes that lie close in the tree differ little, and decodes them at the end.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.logic.graph import FALSE, TRUE, Graph, Mux
from treegate.hwgen.model.integer import IntegerModel, class_width
from treegate.hwgen.model.tree import LEAF

_TRIES_PER_CLASS = 400
# One LUT decodes a bit from a code this wide, and a set of classes fits an int64.
_WIDEST, _MOST_CLASSES = 6, 63
_MULTIPLEXERS_PER_DECODED_BIT = 4


def cheap_codes(model: IntegerModel, decoded: bool = True) -> dict[int, int] | None:
    """A code for each class that a leaf gives, or `None` where the index itself does as well.

    If the code must be `decoded` into the index, it has to save more than that costs.
    """
    classes = sorted({v for v, left in zip(model.verdict, model.left, strict=True) if left == LEAF})
    if not 2 < len(classes) <= _MOST_CLASSES:
        return None
    below = [0] * len(model.left)
    for node in reversed(range(len(below))):
        if model.left[node] == LEAF:
            below[node] = 1 << classes.index(model.verdict[node])
        else:
            below[node] = below[model.left[node]] | below[model.right[node]]
    sets, tests = np.unique(below, return_counts=True)
    codes = _anneal(sets, tests, len(classes), min(class_width(len(classes)) + 1, _WIDEST))
    saved = _multiplexers(sets, tests, np.array(classes)) - _multiplexers(sets, tests, codes)
    pays = saved > _MULTIPLEXERS_PER_DECODED_BIT * model.class_width * decoded
    return dict(zip(classes, codes.tolist(), strict=True)) if pays else None


def decoder(graph: Graph, bits: list[int], codes: dict[int, int], width: int) -> list[int]:
    """The signals that spell the class's index, given those that spell its code."""

    def signal(values: dict[int, int], depth: int, name: str) -> int:
        if len(set(values.values())) == 1:
            return TRUE if any(values.values()) else FALSE
        low, high = ({c: v for c, v in values.items() if c >> depth & 1 == side} for side in (0, 1))
        arms = [signal(arm, depth + 1, name) for arm in (high, low) if arm]
        return graph.signal(name, Mux(bits[depth], arms[0], arms[-1]))

    return [
        signal({code: index >> bit & 1 for index, code in codes.items()}, 0, f"class_bit{bit}")
        for bit in range(width)
    ]


@njit(cache=True)
def _anneal(
    sets: NDArray[np.int64], tests: NDArray[np.int64], classes: int, width: int
) -> NDArray[np.int64]:
    np.random.seed(0)
    tries = _TRIES_PER_CLASS * classes
    codes, cost = np.arange(1 << width), np.inf
    for attempt in range(tries):
        a, b = np.random.randint(classes), np.random.randint(len(codes))
        codes[a], codes[b] = codes[b], codes[a]
        multiplexers = _multiplexers(sets, tests, codes[:classes])
        heat = 0.01 * multiplexers * (1 - attempt / tries)
        if multiplexers <= cost + heat * np.random.exponential(1.0):
            cost = multiplexers
        else:
            codes[a], codes[b] = codes[b], codes[a]
    return codes[:classes]


@njit(cache=True)
def _multiplexers(
    sets: NDArray[np.int64], tests: NDArray[np.int64], codes: NDArray[np.int64]
) -> int:
    """`tests[i]` nodes have the classes of bit mask `sets[i]` below them."""
    count, bit = 0, 0
    while codes.max() >> bit:
        ones = 0
        for index, code in enumerate(codes):
            ones |= (code >> bit & 1) << index
        for i in range(len(sets)):
            count += tests[i] * (0 != sets[i] & ones != sets[i])
        bit += 1
    return count

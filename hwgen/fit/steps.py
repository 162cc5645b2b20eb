"""Thresholds that are cheap in hardware.

A *step* is the first value to go right. The comparator ignores every bit below the step's lowest
set bit, so the cheapest step between two values is the one with the most trailing zeros.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

_FLOAT32_BITS = 24


@njit(cache=True)
def coarsest_step(low: float, high: float) -> float:
    """The value in `(low, high]` that is a multiple of the largest power of two."""
    if low < 0 <= high:
        return 0.0
    grid = math.ldexp(1.0, math.frexp(max(abs(low), abs(high)))[1])
    while np.floor(high / grid) * grid <= low:
        grid /= 2
    return float(np.floor(high / grid) * grid)


@njit(cache=True)
def steps_between(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The coarsest step between each pair of neighbours in `values`, which rise."""
    return np.array([coarsest_step(values[i], values[i + 1]) for i in range(len(values) - 1)])


def significant_bits(steps: NDArray[np.float64], whole: bool) -> NDArray[np.intp]:
    """The bits from each step's highest set bit to its lowest: what its comparator must read."""
    digits = np.ldexp(np.frexp(np.abs(steps))[0], _FLOAT32_BITS).astype(np.int64)
    bits = _FLOAT32_BITS - np.bitwise_count((digits & -digits) - 1).astype(np.intp)
    # Past 2^24 the integers just under a step round up to it; telling them apart takes all bits.
    rounded = whole & (np.abs(steps) >= 1 << _FLOAT32_BITS)
    return np.where(rounded, _FLOAT32_BITS + 1, np.maximum(bits, 1))


def threshold_below(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """The scikit-learn thresholds that send the steps right and every smaller float32 left."""
    below = np.nextafter(steps.astype(np.float32), np.float32(-np.inf))
    return np.where(np.isinf(steps), steps, below.astype(np.float64))

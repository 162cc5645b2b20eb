"""How scikit-learn's test, `float32(value) <= threshold`, splits numbers exactly."""

import math

import numpy as np

FLOAT32_MAX = float(np.finfo(np.float32).max)
MAX_WIDTH = 64
FLOAT32_DIGITS = 24


def float32_at_or_below(value: float) -> float:
    """The largest float32 that passes `<= value`: minus infinity if no finite one does."""
    if value < -FLOAT32_MAX:
        return -math.inf
    nearest = float(np.float32(min(value, FLOAT32_MAX)))
    return nearest if nearest <= value else float(np.nextafter(np.float32(nearest), -np.inf))


def float32_above(value: float) -> float:
    """The smallest float32 that fails `<= value`: infinity if no finite one does."""
    below = float32_at_or_below(value)
    return math.inf if below == FLOAT32_MAX else float(np.nextafter(np.float32(below), np.inf))


def last_integer_left(threshold: float) -> int:
    """The largest integer that goes left, which above 2^24 is not `floor(threshold)`."""
    low, high = math.floor(float32_at_or_below(threshold)), math.ceil(float32_above(threshold))
    while high - low > 1:
        middle = (low + high) // 2
        goes_left = float(np.float32(float(middle))) <= threshold
        low, high = (middle, high) if goes_left else (low, middle)
    return low


def splits_numbers(threshold: float) -> bool:
    """Whether finite float32 values lie on both sides; if not, the node only tests for a gap."""
    return -FLOAT32_MAX <= threshold < FLOAT32_MAX

"""Number formats of the core's ports, and their exact relation to scikit-learn's float32 test."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Kind = Literal["integer", "fixed", "float32", "category"]

FLOAT32_MAX = float(np.finfo(np.float32).max)
MAX_WIDTH = 64
_SIGN = 1 << 31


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


@dataclass(frozen=True)
class Input:
    """One feature's port.

    A *level* is the port's value as an integer that rises with the feature. It is the word itself,
    except on a `float32` port, where it is the IEEE 754 word's place in numeric order.
    """

    feature: str
    port: str
    kind: Kind
    width: int
    signed: bool = False
    fraction_bits: int = 0
    categories: tuple[str, ...] = ()
    missing_port: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.width <= MAX_WIDTH:
            raise ValueError(
                f"the width of {self.feature!r} must be 1 to {MAX_WIDTH} bits, not {self.width}"
            )

    def __str__(self) -> str:
        number = f"{'int' if self.signed else 'uint'}{self.width}"
        text = {
            "integer": number,
            "fixed": f"{number} / 2^{self.fraction_bits}",
            "float32": "float32",
            "category": f"{self.width}-bit code",
        }[self.kind]
        return f"{text}, missing flag" if self.missing_port else text

    @property
    def levels(self) -> tuple[int, int]:
        """The lowest and the highest level."""
        if self.signed or self.kind == "float32":
            return -(1 << self.width - 1), (1 << self.width - 1) - 1
        return 0, (1 << self.width) - 1

    def bound(self, threshold: float) -> int:
        """The highest level that goes left; it may lie outside `levels`."""
        low, high = self.levels
        if not splits_numbers(threshold):
            return high if threshold > 0 else low - 1
        if self.kind == "float32":
            word = int(np.float32(float32_at_or_below(threshold) + 0.0).view(np.uint32))
            return word if word < _SIGN else _SIGN - 1 - word
        if self.kind == "fixed":
            return math.ceil(math.ldexp(float32_above(threshold), self.fraction_bits)) - 1
        return last_integer_left(threshold)

    def code(self, column: pd.Series[float] | pd.Series[str]) -> NDArray[np.float64]:
        """A raw column as the model takes it: text as its code, and nothing past float32."""
        if self.kind == "category":
            codes = pd.Index(self.categories, dtype=str).get_indexer(pd.Index(column, dtype=str))
            return np.where(codes < 0, len(self.categories), codes).astype(np.float64)
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.clip(values, -FLOAT32_MAX, FLOAT32_MAX)

    def encode(self, values: NDArray[np.float64]) -> NDArray[np.uint64]:
        """The port's words for coded values, in two's complement. Saturates; a gap gives 0."""
        gaps = np.isnan(values)
        if self.missing_port is None and gaps.any():
            raise ValueError(
                f"{self.feature!r} has a gap, but its port has no missing flag; "
                "make the bundle with that feature named in --nullable"
            )
        values = np.clip(np.where(gaps, 0.0, values), -FLOAT32_MAX, FLOAT32_MAX)
        if self.kind == "float32":
            return values.astype(np.float32).view(np.uint32).astype(np.uint64)
        if self.kind == "fixed":
            rounded = values.astype(np.float32).astype(np.float64)
            values = np.floor(np.ldexp(rounded, self.fraction_bits))
        elif (fractions := values[values != np.floor(values)]).size:
            raise ValueError(
                f"{self.feature!r} has the fraction {fractions[0]}, "
                "but its port takes whole numbers"
            )
        # The top level of a wide port is no float64, so it is put in after the conversion.
        low, high = self.levels
        too_high = values >= float(high + 1)
        inside = np.where(too_high, 0.0, np.maximum(values, float(low)))
        words = inside.astype(np.int64).view(np.uint64) if self.signed else inside.astype(np.uint64)
        words[too_high] = high
        return words & np.uint64((1 << self.width) - 1)

    def decode(self, words: NDArray[np.uint64]) -> NDArray[np.float64]:
        """For each word, a coded value that gets the same verdicts as the word does."""
        if self.kind == "float32":
            values = words.astype(np.uint32).view(np.float32)
            beyond = np.where(words >= _SIGN, -FLOAT32_MAX, FLOAT32_MAX)
            return np.where(np.isfinite(values), values, beyond).astype(np.float64)
        spare = MAX_WIDTH - self.width
        levels = (words << np.uint64(spare)).view(np.int64) >> spare if self.signed else words
        if self.kind != "fixed":
            return levels.astype(np.float64)
        # A word can hold more digits than a float32: round down, as `encode` does.
        distinct, places = np.unique(levels, return_inverse=True)
        below = [math.ldexp(_truncated(int(level)), -self.fraction_bits) for level in distinct]
        return np.array(below, dtype=np.float64)[places]

    def word(self, level: int) -> int:
        """The word on the port at a level."""
        if self.kind == "float32":
            return level if level >= 0 else _SIGN - 1 - level
        return level % (1 << self.width)


def _truncated(level: int) -> int:
    """`level` rounded down to the 24 significant bits of a float32."""
    excess = max(abs(level).bit_length() - 24, 0)
    return level >> excess << excess

"""What every kind of port can do."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.model.formats import (
    FLOAT32_MAX,
    MAX_WIDTH,
    float32_above,
    last_integer_left,
    splits_numbers,
)

type Raw = str | int | float | None
type Values = Literal["integer", "real", "category"]
# How a column is read from flows: True as text, False as numbers, or as pairs of codes.
type Reading = bool | Literal["code-pair"]


@dataclass(frozen=True)
class Input(ABC):
    """The port of one `feature`: `width` bits named `port`, and perhaps a flag for a gap.

    What is written here holds for a plain binary number; a kind overrides where it differs.
    """

    feature: str
    port: str
    width: int
    signed: bool = False
    fraction_bits: int = 0
    categories: tuple[str, ...] = ()
    missing_port: str | None = None

    #: The kind's name in a manifest.
    kind: ClassVar[str]
    #: The values that it is made for.
    values: ClassVar[Values]
    #: Whether the word is a sign bit over a magnitude, so that negative words count backwards.
    sign_magnitude: ClassVar[bool] = False
    #: Whether the word is two codes side by side, which files write as `a.b`.
    is_pair: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 1 <= self.width <= MAX_WIDTH:
            raise ValueError(
                f"the width of {self.feature!r} must be 1 to {MAX_WIDTH} bits, not {self.width}"
            )

    def __str__(self) -> str:
        return f"{self.format}, missing flag" if self.missing_port else self.format

    @property
    def is_text(self) -> bool:
        """Whether the feature's column is to be read as text."""
        return self.values == "category"

    @property
    def reading(self) -> Reading:
        return "code-pair" if self.is_pair else self.is_text

    @property
    def has_sign(self) -> bool:
        return self.signed or self.sign_magnitude

    # Bounds

    @property
    def ends(self) -> tuple[int, int]:
        """The lowest ordinal and the highest."""
        lowest = -(1 << (self.width - 1)) if self.has_sign else 0
        return lowest, lowest + (1 << self.width) - 1

    def bound(self, threshold: float) -> int:
        """The highest ordinal that passes `<= threshold`; it may lie outside `ends`."""
        if splits_numbers(threshold):
            return self._last_left(threshold)
        lowest, highest = self.ends
        return highest if threshold > 0 else lowest - 1

    def _last_left(self, threshold: float) -> int:
        return last_integer_left(threshold)

    def can_test(self, threshold: float) -> bool:
        """False if saturation would carry some value across the threshold."""
        lowest, highest = self.ends
        return lowest <= self.bound(threshold) < highest or not splits_numbers(threshold)

    def saturates(self, highest: float, narrowed: bool) -> bool:
        """Whether live values can pass the port's range, if the data reaches `highest`.
        A `narrowed` port was cut to the data's range."""
        return False

    def cannot_carry(self, values: Values, gaps: bool) -> str | None:
        """What keeps a column of such values off this port, as in "it has gaps", if anything."""
        faults = {
            "has gaps": gaps and not self.missing_port,
            "has fractions": values == "real" and self.values == "integer",
            "holds text": values == "category" and not self.is_text,
        }
        return next((fault for fault, found in faults.items() if found), None)

    # Raw values, coded values and words

    def code(self, column: pd.Series[float] | pd.Series[str]) -> NDArray[np.float64]:
        """A raw column as the model takes it, with nothing past float32."""
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.clip(values, -FLOAT32_MAX, FLOAT32_MAX)

    def raw(self, value: float) -> Raw:
        """A coded value as a flow file would hold it; None for a gap."""
        return None if math.isnan(value) else value

    def unseen(self, values: NDArray[np.float64]) -> int:
        """How many coded values stand for text that has no code of its own."""
        return 0

    def encode(self, values: NDArray[np.float64]) -> NDArray[np.uint64]:
        """The words for coded values. A value past the port's range saturates; a gap gives 0."""
        gaps = np.isnan(values)
        if self.missing_port is None and gaps.any():
            raise ValueError(
                f"{self.feature!r} has a gap, but its port has no missing flag; "
                "make the bundle with that feature named in `nullable`"
            )
        return self._words(np.clip(np.where(gaps, 0.0, values), -FLOAT32_MAX, FLOAT32_MAX))

    def _words(self, values: NDArray[np.float64]) -> NDArray[np.uint64]:
        if (fractions := values[values != np.floor(values)]).size:
            raise ValueError(
                f"{self.feature!r} has the fraction {fractions[0]}, "
                "but its port takes whole numbers"
            )
        # The top end of a wide port is no float64, so it is put in after the conversion.
        lowest, highest = self.ends
        too_high = values >= float(highest + 1)
        inside = np.where(too_high, 0.0, np.maximum(values, float(lowest)))
        words = inside.astype(np.int64).view(np.uint64) if self.signed else inside.astype(np.uint64)
        words[too_high] = highest
        return words & np.uint64((1 << self.width) - 1)

    def decode(self, words: NDArray[np.uint64]) -> NDArray[np.float64]:
        """For each word, a coded value that gets the same verdicts as the word does."""
        return self._ordinals(words).astype(np.float64)

    def _ordinals(self, words: NDArray[np.uint64]) -> NDArray[np.integer]:
        spare = MAX_WIDTH - self.width
        return (words << np.uint64(spare)).view(np.int64) >> spare if self.signed else words

    def word(self, ordinal: int) -> int:
        """The word that has an ordinal."""
        return ordinal % (1 << self.width)

    # Words for people

    @property
    def format(self) -> str:
        """A short name, such as `uint8`."""
        return f"{'int' if self.signed else 'uint'}{self.width}"

    @property
    def sign_text(self) -> str:
        return "two's complement" if self.signed else "unsigned"

    @property
    @abstractmethod
    def word_text(self) -> str:
        """How a sender makes the word."""

    @property
    def range_text(self) -> str:
        """The values that the port holds without saturating."""
        return "{:,} to {:,}".format(*self.ends)

    def test_text(self, threshold: float, missing_left: bool) -> str:
        """The condition on which a flow goes left, such as `ttl ≤ 63, or missing`."""
        if not splits_numbers(threshold):
            return f"{self.feature} is {'present' if threshold > 0 else 'missing'}"
        or_missing = ", or missing" if self.missing_port and missing_left else ""
        return f"{self.feature} {self._left_text(threshold)}{or_missing}"

    def _left_text(self, threshold: float) -> str:
        return f"< {float32_above(threshold):.9g}"

    def plain_threshold(self, threshold: float) -> float:
        """A threshold that splits this port's values alike, and may read better."""
        return threshold

    # C

    @property
    def c_member(self) -> str:
        """The declaration of the raw value in the header's flow structure."""
        return f"double {self.port};"

    @abstractmethod
    def c_word(self, prefix: str, value: str) -> str:
        """The C expression for the word of `value`. The header's helpers start with `prefix`."""

    @property
    def _c_format(self) -> str:
        return f"{self.width}, {str(self.signed).lower()}"

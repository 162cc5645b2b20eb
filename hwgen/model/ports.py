"""The kinds of port on which a core takes a feature. Each encodes, describes and bounds itself.

A value has three forms. *Raw* is as a flow file holds it, *coded* is the float that the model
takes, and a *word* is the bits on the port. A word's *ordinal* is an integer that rises with the
feature: the word as a number, or on a float32 port its place in numeric order, with +0.0 at 0.

To add a kind, subclass `Input`, list it in `KINDS`, and let `quantize.choose_format` choose it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.model.formats import (
    FLOAT32_DIGITS,
    FLOAT32_MAX,
    MAX_WIDTH,
    float32_above,
    float32_at_or_below,
    last_integer_left,
    splits_numbers,
)

type Raw = str | int | float | None
type Values = Literal["integer", "real", "category"]
# How a column is read from flows: True as text, False as numbers, or as pairs of codes.
type Reading = bool | Literal["code-pair"]

CODES = 1 << 16  # How many values each half of a pair of codes can take.
#: The category of a cell that holds nothing, and the ways in which flow files write that.
GAP = "-"
GAPS = ["", "-", "?", "NaN", "nan", "(empty)"]

_FORMULAS = ("=", "+", "-", "@")
_FLOAT32_SIGN = 1 << 31
_MOST_CATEGORIES_NAMED = 5


def category_codes(categories: Sequence[str], texts: Iterable[object]) -> NDArray[np.float64]:
    """Each text's place in `categories`. Any other text gets the code after the last.

    A spreadsheet's apostrophe before text that looks like a formula does not count.

    >>> category_codes(["tcp", "->"], ["tcp", "gre", "'->"])
    array([0., 2., 1.])
    """
    known = {f"'{text}": code for code, text in enumerate(categories) if text.startswith(_FORMULAS)}
    known |= {text: code for code, text in enumerate(categories)}
    places = pd.Index(list(known), dtype=str).get_indexer(pd.Index(texts, dtype=str))
    return np.array([*known.values(), len(categories)], dtype=np.float64)[places]  # -1 is unseen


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
        return self.is_text

    @property
    def has_sign(self) -> bool:
        return self.signed or self.sign_magnitude

    # Bounds

    @property
    def ends(self) -> tuple[int, int]:
        """The lowest ordinal and the highest."""
        lowest = -(1 << self.width) // 2 if self.has_sign else 0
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


class IntegerInput(Input):
    """A whole number, as it is."""

    kind, values = "integer", "integer"
    word_text = "the value"

    def saturates(self, highest: float, narrowed: bool) -> bool:
        return narrowed or highest > self.ends[1]

    def raw(self, value: float) -> Raw:
        return None if math.isnan(value) else int(value)

    def _left_text(self, threshold: float) -> str:
        return f"≤ {last_integer_left(threshold)}"

    def plain_threshold(self, threshold: float) -> float:
        return threshold // 1 if abs(threshold) < 1 << FLOAT32_DIGITS else threshold

    @property
    def c_member(self) -> str:
        return f"{'u' if self.width == MAX_WIDTH and not self.signed else ''}int64_t {self.port};"

    def c_word(self, prefix: str, value: str) -> str:
        if self.width == MAX_WIDTH:
            return f"(uint64_t){value}"
        return f"{prefix}_integer_({value}, {self._c_format})"


class PairInput(IntegerInput):
    """Two codes of 16 bits, which flow files write as `a.b`: nDPI's master and application
    protocols. A lone code is in the low half. The model takes the whole word as a number."""

    kind = "code-pair"
    word_text = "the codes a.b as 65536 x a + b; a lone code as it is"

    @property
    def reading(self) -> Reading:
        return "code-pair"

    @property
    def format(self) -> str:
        return f"{super().format}, two codes"

    def _left_text(self, threshold: float) -> str:
        first, second = divmod(last_integer_left(threshold), CODES)
        return super()._left_text(threshold) + (f" ({first}.{second})" if first > 0 else "")

    @property
    def c_member(self) -> str:
        return f"{super().c_member} /* {self.word_text} */"


class FixedInput(Input):
    """A real number, rounded down to steps of 2^-`fraction_bits`."""

    kind, values = "fixed", "real"

    def _last_left(self, threshold: float) -> int:
        return math.ceil(math.ldexp(float32_above(threshold), self.fraction_bits)) - 1

    def saturates(self, highest: float, narrowed: bool) -> bool:
        return True

    def _words(self, values: NDArray[np.float64]) -> NDArray[np.uint64]:
        rounded = values.astype(np.float32).astype(np.float64)
        return super()._words(np.floor(np.ldexp(rounded, self.fraction_bits)))

    def decode(self, words: NDArray[np.uint64]) -> NDArray[np.float64]:
        # A word can hold more digits than a float32: round down, as `encode` does.
        distinct, places = np.unique(self._ordinals(words), return_inverse=True)
        below = [math.ldexp(_truncated(int(step)), -self.fraction_bits) for step in distinct]
        return np.array(below, dtype=np.float64)[places]

    @property
    def format(self) -> str:
        return f"{super().format} / 2^{self.fraction_bits}"

    @property
    def word_text(self) -> str:
        return f"floor(float32(value) x 2^{self.fraction_bits})"

    @property
    def range_text(self) -> str:
        if not self.fraction_bits:
            return super().range_text
        return "{:.10g} to {:.10g}".format(*(end / 2**self.fraction_bits for end in self.ends))

    def c_word(self, prefix: str, value: str) -> str:
        return f"{prefix}_fixed_({value}, 0x1p{self.fraction_bits}, {self._c_format})"


class Float32Input(Input):
    """A real number in IEEE 754 single precision; `width` is 32."""

    kind, values, sign_magnitude = "float32", "real", True
    format, sign_text = "float32", "sign bit"
    word_text, range_text = "IEEE 754 single precision", "any float32"

    def _last_left(self, threshold: float) -> int:
        last = float32_at_or_below(threshold) + 0.0  # the sum turns -0.0 into +0.0
        word = int(np.float32(last).view(np.uint32))
        return word if word < _FLOAT32_SIGN else _FLOAT32_SIGN - 1 - word

    def _words(self, values: NDArray[np.float64]) -> NDArray[np.uint64]:
        return values.astype(np.float32).view(np.uint32).astype(np.uint64)

    def decode(self, words: NDArray[np.uint64]) -> NDArray[np.float64]:
        values = words.astype(np.uint32).view(np.float32)
        beyond = np.where(words >= _FLOAT32_SIGN, -FLOAT32_MAX, FLOAT32_MAX)
        return np.where(np.isfinite(values), values, beyond).astype(np.float64)

    def word(self, ordinal: int) -> int:
        return ordinal if ordinal >= 0 else _FLOAT32_SIGN - 1 - ordinal

    def c_word(self, prefix: str, value: str) -> str:
        return f"{prefix}_float_({value})"


class CategoryInput(Input):
    """Text, as its code: see `category_codes`."""

    kind, values = "category", "category"
    word_text = "a code, see below"

    def can_test(self, threshold: float) -> bool:
        return True  # every code fits the port

    def code(self, column: pd.Series[float] | pd.Series[str]) -> NDArray[np.float64]:
        return category_codes(self.categories, column)

    def raw(self, value: float) -> Raw:
        if math.isnan(value):
            return None
        known = value < len(self.categories)
        return self.categories[int(value)] if known else f"(unseen, code {value:.0f})"

    def unseen(self, values: NDArray[np.float64]) -> int:
        return int((values == len(self.categories)).sum()) if self.categories else 0

    @property
    def format(self) -> str:
        return f"{self.width}-bit code"

    @property
    def range_text(self) -> str:
        return f"0 to {len(self.categories)}"

    def _left_text(self, threshold: float) -> str:
        left = self.categories[: max(last_integer_left(threshold) + 1, 0)]
        named, others = left[:_MOST_CATEGORIES_NAMED], len(left) - _MOST_CATEGORIES_NAMED
        return f"is {' or '.join(named)}" + (f" or {others} more" if others > 0 else "")

    @property
    def c_member(self) -> str:
        return f"const char *{self.port}; /* UTF-8 in form NFC; NULL counts as unseen */"

    def c_word(self, prefix: str, value: str) -> str:
        return f"{prefix}_code_({value}, codes_of_{self.port})"


KINDS: dict[str, type[Input]] = {
    kind.kind: kind for kind in (IntegerInput, PairInput, FixedInput, Float32Input, CategoryInput)
}


def _truncated(number: int) -> int:
    """`number` rounded down to the significant bits of a float32."""
    excess = max(abs(number).bit_length() - FLOAT32_DIGITS, 0)
    return (number >> excess) << excess

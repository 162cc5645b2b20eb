"""Ports that take numbers."""

import math

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.formats import (
    FLOAT32_DIGITS,
    FLOAT32_MAX,
    MAX_WIDTH,
    float32_above,
    float32_at_or_below,
    last_integer_left,
)
from treegate.hwgen.model.ports.base import Input, Raw

CODES = 1 << 16  # How many values each half of a pair of codes can take.
_FLOAT32_SIGN = 1 << 31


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

    kind, is_pair = "code-pair", True
    word_text = "the codes a.b as 65536 x a + b; a lone code as it is"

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


def _truncated(number: int) -> int:
    """`number` rounded down to the significant bits of a float32."""
    excess = max(abs(number).bit_length() - FLOAT32_DIGITS, 0)
    return (number >> excess) << excess

"""Text as codes, and the port that takes them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.model.formats import (
    last_integer_left,
)
from treegate.hwgen.model.ports.base import Input, Raw

#: The category of a cell that holds nothing, and the ways in which flow files write that.
GAP = "-"
GAPS = ["", "-", "?", "NaN", "nan", "(empty)"]

# Look-alikes that word processors and spreadsheets leave in text.
ODD_SPACES = str.maketrans("\xa0\u2007\u2009\u202f", "    ", "\u200b\u2060\ufeff")
#: All that is trimmed from the ends of text, and what each becomes inside it.
SPACES = {
    space: space.translate(ODD_SPACES)
    for space in map(chr, [*range(ord("\N{IDEOGRAPHIC SPACE}") + 1), *ODD_SPACES])
    if space.isspace() or ord(space) in ODD_SPACES
}
_FORMULAS = ("=", "+", "-", "@")
_MOST_CATEGORIES_NAMED = 5


def category_codes(categories: Sequence[str], texts: Iterable[object]) -> NDArray[np.float64]:
    """Each text's place in `categories`. Any other text gets the code after the last.

    A spreadsheet's apostrophe before text that looks like a formula does not count, nor does
    an odd space in a category, which the reader would have made plain.

    >>> category_codes(["tcp", "->"], ["tcp", "gre", "'->"])
    array([0., 2., 1.])
    """
    known = {f"'{text}": code for code, text in enumerate(categories) if text.startswith(_FORMULAS)}
    known |= {text.translate(ODD_SPACES).strip(): code for code, text in enumerate(categories)}
    known |= {text: code for code, text in enumerate(categories)}
    places = pd.Index(list(known), dtype=str).get_indexer(pd.Index(texts, dtype=str))
    return np.array([*known.values(), len(categories)], dtype=np.float64)[places]  # -1 is unseen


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

"""Pairs of codes, such as nDPI's `master.application`, in which 5.12 is not 5.120."""

import re

import pyarrow as pa

from treegate.flows.cells import Cells, is_text, respelled, words
from treegate.hwgen.model.ports import CODES

_DIGITS_OF_A_CODE = 4
_FLOAT32_NOISE = 2e-5  # Of a pair that was stored as a real number below 512.


def packed_pairs(cells: Cells) -> Cells:
    """Each pair of codes `a.b` as the integer 65536 * a + b, and a lone code as itself.

    Any other number with a fraction becomes a word.
    """
    if not is_text(cells):
        spellings, indices = words(cells)
        cells = pa.DictionaryArray.from_arrays(indices, spellings)
    return pa.DictionaryArray.from_arrays(
        cells.indices, respelled(cells.dictionary, r"^\d+[.,]\d+$", _packed)
    )


def _packed(pair: str) -> str:
    first, second = re.split("[.,]", pair)
    if len(second) > _DIGITS_OF_A_CODE:  # A float's noise, as in 5.2120000000000015.
        value = float(f"{first}.{second}")
        if abs(value - round(value, 3)) < _FLOAT32_NOISE:
            first, second = str(round(value, 3)).partition(".")[::2]
    if not second.strip("0"):
        return first
    if len(second) > _DIGITS_OF_A_CODE or second[0] == "0" or float(first) >= CODES:
        return f"{pair} (not two codes)"
    return str(CODES * int(first) + int(second))


def pair_as_real(packed: float) -> float:
    """What the same cell is when it is read as a number."""
    return float("{}.{}".format(*divmod(int(packed), CODES))) if packed >= CODES else packed

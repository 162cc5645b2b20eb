"""What a cell means: the one place where text becomes a number, a gap or a category.

A run of one column's cells is an Arrow array: numbers if all of them plainly are, else
dictionary-coded text. Whether the whole column is numbers is only known at the end, so either
form can be read both ways, with a result that does not depend on where the runs were cut.
"""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treegate.flows.names import quoted

type Cells = pa.Array

GAP = "-"
GAPS = ["", "-", "?", "NaN", "nan", "(empty)"]
# These are words in a column of words ("None" is a fine label), and gaps among numbers.
_GAPS_AMONG_NUMBERS = ["na", "n/a", "#n/a", "<na>", "null", "none", "nan", "-nan", "\\n", "--"]
_DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_HEXADECIMAL = r"0[xX][0-9a-fA-F]{1,16}"
NUMBER = re.compile(f"{_DECIMAL}|{_HEXADECIMAL}")
_NAMED_NUMBERS = {
    **dict.fromkeys(["t", "true"], 1.0),
    **dict.fromkeys(["f", "false"], 0.0),
    **dict.fromkeys(["inf", "+inf", "infinity", "+infinity", "∞"], np.inf),
    **dict.fromkeys(["-inf", "-infinity", "-∞"], -np.inf),
    **dict.fromkeys(GAPS + _GAPS_AMONG_NUMBERS, np.nan),
}
# By decimal mark. With three dots and no comma, it may be an address and is left alone.
_LOCAL_NUMBER = {
    ".": r"[+-]?[1-9]\d{0,2}([, '\x{a0}\x{202f}]\d{3})+(\.\d+)?",
    ",": r"[+-]?(\d*,\d+([eE][+-]?\d+)?|[1-9]\d{0,2}"
    r"((\.\d{3}){1,2}|(\.\d{3})+,\d+|([ '\x{a0}\x{202f}]\d{3})+(,\d+)?))",
}


def from_pandas(series: pd.Series) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # Mixed types, or past 64 bits.
        return pa.array(series.astype("str"), from_pandas=True)


def compact(array: pa.Array | pa.ChunkedArray, decimal_mark: str | None = None) -> Cells:
    """Bring any Arrow column to one of the two forms."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        return array
    if pa.types.is_floating(array.type) or pa.types.is_null(array.type):
        return array.cast(pa.float64())
    if pa.types.is_duration(array.type):
        return pa.array(array.to_pandas().dt.total_seconds())
    text = _as_text(array)
    for number_type in [pa.uint32()] if decimal_mark == "," else [pa.uint32(), pa.float64()]:
        # A cast fails slowly, cell by cell, so try a few cells first.
        with suppress(pa.ArrowInvalid):
            text[:64].cast(number_type)
            return text.cast(number_type)
    coded = text.fill_null(GAP).dictionary_encode()
    entries = pc.utf8_trim_whitespace(coded.dictionary)
    if decimal_mark:
        entries = _with_decimal_point(entries, decimal_mark)
    return pa.DictionaryArray.from_arrays(coded.indices, entries)


def _as_text(array: pa.Array) -> pa.Array:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if pa.types.is_list(array.type):  # A Zeek set, as its tab-separated logs spell it.
            return pc.binary_join(array.cast(pa.list_(pa.string())), ",")
        return array.cast(pa.string())
    return pa.array([None if cell is None else str(cell) for cell in array.to_pylist()], "string")


def _with_decimal_point(entries: pa.Array, mark: str) -> pa.Array:
    local = _matches(entries, _LOCAL_NUMBER[mark])
    if not local.any():
        return entries
    ungrouped = pc.replace_substring_regex(entries, rf"[^0-9eE+\-{mark}]", "")
    return pc.if_else(local, pc.replace_substring(ungrouped, mark, "."), entries)


def _matches(entries: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(entries, f"^(?:{pattern})$"))


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_dictionary(cells.type))


def _spelled_numbers(entries: pa.Array) -> NDArray[np.float64]:
    """The value of each entry that is written in digits, and NaN for the others."""
    values = np.full(len(entries), np.nan)
    decimal, hexadecimal = _matches(entries, _DECIMAL), _matches(entries, _HEXADECIMAL)
    values[decimal] = entries.filter(decimal).cast(pa.float64())
    values[hexadecimal] = [float(int(text, 16)) for text in entries.filter(hexadecimal).to_pylist()]
    return values


def parse(cells: Cells) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Each cell's number (NaN for a gap or a word), and which cells are words."""
    if not is_text(cells):
        if cells.null_count or pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.float64(), safe=False)
        return np.asarray(cells), np.zeros(len(cells), bool)
    values = _spelled_numbers(cells.dictionary)
    names = pa.array(list(_NAMED_NUMBERS))
    named = np.asarray(pc.index_in(pc.utf8_lower(cells.dictionary), names).fill_null(-1))
    is_word = np.isnan(values) & (named < 0)
    values = np.where(named < 0, values, np.array(list(_NAMED_NUMBERS.values()))[named])
    codes = np.asarray(cells.indices)
    return values[codes], is_word[codes]


def numbers(cells: Cells, column: str, file: str, rows_before: int) -> NDArray[np.float64]:
    """The cells as correctly rounded float64. The other arguments say where a word was found."""
    values, is_word = parse(cells)
    if is_word.any():
        raise ValueError(not_a_number(cells, int(is_word.argmax()), column, file, rows_before))
    return values.astype(np.float64)


def not_a_number(cells: Cells, at: int, column: str, file: str, rows_before: int) -> str:
    return (
        f"{file}, flow {rows_before + at + 1:,}: column {quoted(column)} "
        f"holds {quoted(cells[at].as_py())}, which is not a plain number"
    )


def words(cells: Cells) -> tuple[list[str], NDArray[np.int32]]:
    """The cells as text: a list of spellings, which may repeat, and each cell's index into it.

    Every gap is "-", and a number has one spelling, so `0`, `0.0` and a typed zero are the same.
    """
    if not is_text(cells):
        coded = cells.dictionary_encode(null_encoding="encode")
        return [spell(value) for value in coded.dictionary.to_pylist()], np.asarray(coded.indices)
    entries = pc.if_else(pc.is_in(cells.dictionary, pa.array(GAPS)), GAP, cells.dictionary)
    spellings = [unicodedata.normalize("NFC", entry) for entry in entries.to_pylist()]
    values = _spelled_numbers(entries)
    for at in np.flatnonzero(~np.isnan(values)):
        spellings[at] = spell(values[at])
    return spellings, np.asarray(cells.indices)


def spell(value: float | None) -> str:
    if value is None or value != value:
        return GAP
    if isinstance(value, bool):
        return str(value)
    return repr(float(value) + 0.0).removesuffix(".0")  # Adding zero turns -0.0 into 0.0.


def texts(cells: Cells) -> Any:
    """The cells as a pandas array of str, without gaps."""
    spellings, codes = words(cells)
    return pa.array(spellings, pa.string()).take(codes).to_pandas().array

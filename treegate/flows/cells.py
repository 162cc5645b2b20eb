"""What a cell means: the one place where text becomes a number, a gap or a category.

A run of one column's cells is an Arrow array: numbers if all of them plainly are, else
dictionary-coded text. Whether the whole column is numbers is only known at the end, so either
form can be read both ways, with a result that does not depend on where the runs were cut.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treegate.flows.names import quoted
from treegate.hwgen.model.ports.categories import GAP, GAPS, ODD_SPACES

type Cells = pa.Array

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
NUMERAL = re.compile(rf"{NUMBER.pattern}|[+-]?\d[\d.,]*")  # A number in any style.
_SPACE = r"[ '\x{a0}\x{202f}\x{2019}]"
# By decimal mark: the other mark or a space may part thousands.
LOCAL_NUMBER = {
    mark: rf"[+-]?(\d*[{mark}]\d+|\d+[{mark}]?|[1-9]\d{{0,2}}(([{other}]\d{{3}})+"
    rf"|({_SPACE}\d{{3}})+)([{mark}]\d+)?)([eE][+-]?\d+)?"
    for mark, other in (".,", ",.")
}
UNSETTLED = " (two readings)"  # Ends a cell such as 1.234, so that no one takes it for a number.


def from_pandas(series: pd.Series) -> pa.Array:
    """The column with its own type, or as text if it has no single one."""
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # Mixed types, or past 64 bits.
        return pa.array(series.astype("str"), from_pandas=True)


def flattened(table: pa.Table) -> pa.Table:
    """Nested columns as `outer.inner`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any Arrow column as integers, booleans, float64 or strings."""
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
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if pa.types.is_list(array.type):  # A Zeek set, as its tab-separated logs spell it.
            return pc.binary_join(array.cast(pa.list_(pa.string())), ",")
        return array.cast(pa.string())
    return pa.array(map(_as_text, array.to_pylist()), pa.string())


def _as_text(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def matches(entries: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which strings match the pattern as a whole."""
    return np.asarray(pc.match_substring_regex(entries, f"^(?:{pattern})$"))


def respelled(strings: pa.Array, pattern: str, respell: Callable[[str], str]) -> pa.Array:
    """The strings, with `respell` applied to each in which the pattern occurs."""
    old = strings.filter(pc.match_substring_regex(strings, pattern)).unique()
    new = pa.array(map(respell, old.to_pylist()), pa.string())
    return pc.coalesce(new.take(pc.index_in(strings, old)), strings) if len(old) else strings


def same_in_every_style(entries: pa.Array) -> NDArray[np.bool_]:
    """Which entries are gaps, hexadecimal, or numbers with a name."""
    named = pc.is_in(pc.utf8_lower(entries), pa.array(list(_NAMED_NUMBERS)))
    return np.asarray(named) | matches(entries, _HEXADECIMAL)


def is_text(cells: Cells) -> bool:
    """Whether the cells are held as text. Some may still spell numbers."""
    return bool(pa.types.is_dictionary(cells.type))


def _spelled_numbers(entries: pa.Array) -> NDArray[np.float64]:
    """The value of each entry that is written in digits, and NaN for the others."""
    values = np.full(len(entries), np.nan)
    decimal, hexadecimal = matches(entries, _DECIMAL), matches(entries, _HEXADECIMAL)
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
    if not is_word.any():
        return values.astype(np.float64)
    if any(map(NUMERAL.match, cells.dictionary.to_pylist())):
        raise ValueError(not_a_number(cells, is_word, column, file, rows_before))
    word = quoted(cells[int(is_word.argmax())].as_py())
    raise ValueError(
        f"{file}: column {quoted(column)} holds text such as {word}, where numbers are needed"
    )


def not_a_number(
    cells: Cells, is_word: NDArray[np.bool_], column: str, file: str, rows_before: int
) -> str:
    """A message on the first word, or better the first that is no number in any style."""
    local = matches(cells.dictionary, "|".join(LOCAL_NUMBER.values()))[np.asarray(cells.indices)]
    in_no_style = is_word & ~local
    at = int(np.argmax(in_no_style if in_no_style.any() else is_word))
    word = cells[at].as_py()
    where = f"{file}, flow {rows_before + at + 1:,}: column {quoted(column)} holds"
    if word.endswith(UNSETTLED):
        word = quoted(word.removesuffix(UNSETTLED))
        return f"{where} {word}, which has two readings; give `decimal='.'` or `decimal=','`"
    digits = cells.dictionary.filter(~same_in_every_style(cells.dictionary))
    may_be_grouped = "," not in word and matches(digits, LOCAL_NUMBER[","]).all()
    remedy = (
        "give `decimal=','` if dots part its thousands" if may_be_grouped else "repair the file"
    )
    return f"{where} {quoted(word)}, which is not a plain number; {remedy}"


def words(cells: Cells) -> tuple[list[str], NDArray[np.int32]]:
    """The cells as text: a list of spellings, which may repeat, and each cell's index into it.

    Every gap is "-", and a number has one spelling, so `0`, `0.0` and a typed zero are the same.
    """
    if not is_text(cells):
        coded = cells.dictionary_encode(null_encoding="encode")
        return [spell(value) for value in coded.dictionary.to_pylist()], np.asarray(coded.indices)
    entries = respelled(cells.dictionary, r"[^\x00-\x7f]", _usual_form)
    entries = pc.if_else(pc.is_in(entries, pa.array(GAPS)), GAP, entries)
    spellings: list[str] = entries.to_pylist()
    values = _spelled_numbers(entries)
    for at in np.flatnonzero(~np.isnan(values)):
        spellings[at] = spell(values[at])
    return spellings, np.asarray(cells.indices)


def _usual_form(word: str) -> str:
    return unicodedata.normalize("NFC", word).translate(ODD_SPACES).strip()


def spell(value: float | None) -> str:
    """A number's one spelling as a word, such as `5` for 5.0."""
    if value is None or value != value:
        return GAP
    if isinstance(value, bool):
        return str(value)
    return repr(float(value) + 0.0).removesuffix(".0")  # Adding zero turns -0.0 into 0.0.


def texts(cells: Cells) -> Any:
    """The cells as a pandas array of str, without gaps."""
    spellings, codes = words(cells)
    return pa.array(spellings, pa.string()).take(codes).to_pandas().array

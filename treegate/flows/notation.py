"""From a column as its source wrote it to `Cells`, whose numbers are all in one plain style.

`1.234` is a fraction in one country and a thousand in another. Only the column's own cells, the
user or the file's format may settle which.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from treegate.flows import cells
from treegate.flows.cells import LOCAL_NUMBER, UNSETTLED, Cells, matches, respelled
from treegate.hwgen.model.ports import GAP

type DecimalMark = Literal[".", ","]
type Notation = Literal["hexadecimal", "scaled"]

_SPREADSHEET_SEPARATORS = ";\t"  # What spreadsheets write in countries with a decimal comma.
_FIRST_CELLS = 64  # A cast or a match fails slowly, cell by cell, so these are tried first.
# A spreadsheet turns 500473.9375 into 5.004.739.375, and leaves 24380952 beside it as it is.
_SPREADSHEET_DAMAGE = r".*(\..*){3}|.*\d{4}.*"
_IPV4 = r"[12]?\d?\d(\.[012]\d\d){3}"


def _scaled(cell: str) -> str:
    return str(Decimal(cell[:-1].replace(",", ".")) * 1000 ** " KMGT".index(cell[-1]))


# The cells that each notation applies to, and their plain spelling.
_NOTATIONS: dict[Notation, tuple[str, Callable[[str], str]]] = {
    "hexadecimal": (r"^\s*[0-9a-fA-F]{1,16}\s*$", lambda cell: str(int(cell, 16))),
    "scaled": (r"^\s*\d{1,9}([.,]\d)? ?[KMGT]$", _scaled),
}


class ColumnReader:
    """Turns one column of one source into `Cells`, a run of rows at a time.

    `separator` is that of delimited text, which alone may write numbers in a local style.
    `decimal` settles a column whose own cells do not. `as_written` keeps text as it is.
    """

    def __init__(
        self,
        notation: Notation | None = None,
        separator: str | None = None,
        decimal: DecimalMark | None = None,
        as_written: bool = False,
    ) -> None:
        self._notation, self._as_written = notation, as_written
        self._is_local = separator is not None and not as_written
        self._point_is_usual = separator is None or separator not in _SPREADSHEET_SEPARATORS
        self._mark = decimal if self._is_local else None

    def read(self, array: pa.Array | pa.ChunkedArray) -> Cells:
        array = cells.plain(array)
        if not pa.types.is_string(array.type):
            return array
        if self._notation and not self._as_written:
            array = respelled(array, *_NOTATIONS[self._notation])
        trusts_points = self._mark == "." or (self._mark is None and self._point_is_usual)
        number_types = [pa.uint32(), pa.float64()] if trusts_points else [pa.uint32()]
        if not self._as_written:
            for number_type in number_types:
                with suppress(pa.ArrowInvalid):
                    array[:_FIRST_CELLS].cast(number_type)
                    return array.cast(number_type)
        coded = array.fill_null(GAP).dictionary_encode()
        entries = pc.utf8_trim_whitespace(coded.dictionary)
        if self._is_local and _fits(entries[:_FIRST_CELLS]):
            entries = self._in_plain_style(entries)
        return pa.DictionaryArray.from_arrays(coded.indices, entries)

    def _in_plain_style(self, entries: pa.Array) -> pa.Array:
        """Distinct cells without thousands separators and with a decimal point, if all are
        numbers of one style. Those that still have two readings are marked `UNSETTLED`."""
        marks, has_comma = _fits(entries), matches(entries, ".*,.*").any()
        if marks == [","] and not has_comma:  # Dots part thousands, or else they are no number's.
            are_addresses = matches(entries, rf"{_IPV4}|[^.]*").all()
            is_damaged = self._mark != "," and matches(entries, _SPREADSHEET_DAMAGE).any()
            marks = [] if are_addresses or is_damaged else marks
        if len(marks) == 1:
            self._mark = marks[0]
        if not marks:
            return entries
        if self._mark is None and (has_comma or not self._point_is_usual):
            entries = pc.replace_substring_regex(entries, "^(.*[.,].*)$", rf"\1{UNSETTLED}")
        mark = self._mark or "."
        ungrouped = pc.replace_substring_regex(entries, rf"[^0-9eE+\-{re.escape(mark)}]", "")
        plain = pc.replace_substring(ungrouped, mark, ".")
        return pc.if_else(matches(entries, LOCAL_NUMBER[mark]), plain, entries)


def _fits(entries: pa.Array) -> list[DecimalMark]:
    """The decimal marks with which every entry is a number or a gap."""
    others = entries.filter(~cells.same_in_every_style(entries))
    marks: list[DecimalMark] = [".", ","]
    return [mark for mark in marks if matches(others, LOCAL_NUMBER[mark]).all()]

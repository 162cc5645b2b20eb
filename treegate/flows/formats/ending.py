"""The end of delimited text: a closing summary is skipped, and a flow cut short is refused."""

import logging
import re

import pandas as pd

from treegate.flows.cells import NUMERAL
from treegate.flows.files import InputFile
from treegate.flows.formats.text import split_rows
from treegate.flows.names import quoted

log = logging.getLogger(__name__)

_CLOSING_LINES = 12
_SUMMARY = re.compile(r"(summary|(grand |sub)?totals?|sum|average|mean)\s*(:.*)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]{3}")


def without_summary(block: str, separator: str, width: int, file: InputFile) -> str:
    """The last block without nfdump's summary, a spreadsheet's totals or a line of prose."""
    body, *lines = block.removesuffix("\n").rsplit("\n", _CLOSING_LINES)
    rows = [split_rows([line], separator)[0] for line in lines]
    start = len(rows)
    for at, (first, *others) in reversed(list(enumerate(rows))):
        is_whole = len(others) + 1 == width and (any(others) or width <= 2)
        in_words = " " in first and _WORD.search(first) and lines[at].count('"') % 2 == 0
        if _SUMMARY.fullmatch(first) and (not is_whole or _are_totals(others, rows[:at])):
            start = at
        elif is_whole:
            break
        elif in_words and not any(map(NUMERAL.fullmatch, others)):
            start = at
    if start < len(rows):
        log.warning("%s: skipped the closing lines from %s on", file, quoted(lines[start]))
    return "\n".join([body, *lines[:start]])


def _are_totals(cells: list[str], above: list[list[str]]) -> bool:
    """Whether a row that starts like a summary is one: numbers with blanks, or with the sums."""
    if not all(NUMERAL.fullmatch(cell) for cell in cells if cell):
        return False
    numbers = pd.DataFrame([*(row[1:] for row in above), cells])
    numbers = numbers.apply(pd.to_numeric, errors="coerce")
    return "" in cells or not (numbers.iloc[-1] < numbers.iloc[:-1].sum().round(6)).any()


def check_last_cell(block: str, separator: str, file: InputFile) -> None:
    """Refuse a last block that stops inside a word, as `ben` does where others have `benign`."""
    cell = block[block.rfind("\n") + 1 :].rpartition(separator)[2]
    if cell.strip(' "') and not NUMERAL.fullmatch(cell.strip(' "')) and f"{cell}\n" not in block:
        mark = re.escape(separator)
        if longer := re.search(f"{mark}({re.escape(cell)}[^{mark}\n]+)\n", block):
            raise ValueError(
                f"{file} ends in {quoted(cell)}, which may be {quoted(longer[1])} cut short; "
                "remove that line, or end it with a line break if it is whole"
            )

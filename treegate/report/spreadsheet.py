"""CSV that a spreadsheet opens without running anything."""

import csv
import io
import re
from collections.abc import Iterable


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV, with an apostrophe before any text that would be taken for a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(r"(?s)[=+\-@\t\r].", cell)
    return f"'{cell}" if is_formula else cell

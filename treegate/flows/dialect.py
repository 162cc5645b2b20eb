"""Tell from a text file's first lines how it is written and where its flows start."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from treegate.flows.cells import NUMBER
from treegate.flows.names import quoted

_LINES_EXAMINED = 200
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 prove nothing.
_POINT = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_COMMA = re.compile(r"[+-]?\d[\d. '\xa0\u202f]*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([, '\xa0\u202f]\d{3})+(\.\d+)?")
_DIGITS = re.compile(r"[+-]?\d[\d.,]*")


@dataclass(frozen=True)
class Dialect:
    """`names` is None without a header. `spacing` is a pattern that also parts fields."""

    names: list[str] | None
    first_flow: list[str]
    lines_before: int
    separator: str
    quote: str | None = '"'
    spacing: str | None = None
    comment: str | None = None
    header_line: str | None = None
    title: str | None = None
    decimal_mark: str | None = None

    @property
    def width(self) -> int:
        return len(self.names or self.first_flow)


def detect(lines: list[str], file: str) -> Dialect:
    """Recognise a Zeek log, ARFF, or values parted by tabs, semicolons, bars, commas or spaces."""
    for at, line in enumerate(lines):
        if line.startswith("#fields\t"):
            # IoT-23 appended its labels to Zeek's fields with spaces.
            spacing = " {3}" if "   " in line else None
            names = re.split(r"\t| {3}", line.rstrip())[1:]
            return Dialect(names, [], at + 1, "\t", quote=None, spacing=spacing, comment="#")
        if line.strip().lower() == "@data":
            attributes = filter(None, map(_ATTRIBUTE.match, lines[:at]))
            names = ["".join(found.groups("")) for found in attributes]
            if not names:
                raise ValueError(f"{file} is ARFF without any @attribute line")
            if any(row.lstrip().startswith("{") for row in lines[at:]):
                raise ValueError(f"{file} is sparse ARFF; save it with every value written out")
            quote = '"' if any('"' in row for row in lines[at:] if row[:1] != "%") else "'"
            return Dialect(names, [], at + 1, ",", quote=quote, comment="%")
    return _delimited(lines, file)


def split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A cell past the csv module's limit.
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def count_numbers(cells: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell) or _DIGITS.fullmatch(cell)) for cell in cells)


def count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _delimited(lines: list[str], file: str) -> Dialect:
    used = [at for at, line in enumerate(lines) if line.strip(' \t,;|"')][:_LINES_EXAMINED]
    if not used:
        raise ValueError(f"{file} is empty")
    separator, width = _separator([lines[at] for at in used])
    rows = {at: split(lines[at], separator) for at in used}
    header = _header(rows, width)
    flows = [at for at in used if len(rows[at]) == width and (header is None or at > header)]
    start = flows[0] if header is None else header
    titles = [lines[at].strip() for at in used if at < start]
    return Dialect(
        names=None
        if header is None
        else _names(rows[header], [rows[at] for at in flows], width, file),
        first_flow=rows[flows[0]] if flows else [],
        lines_before=start if header is None else header + 1,
        separator="\t" if separator == " " else separator,
        spacing=" +" if separator == " " else None,
        header_line=None if header is None else lines[header],
        title=titles[0] if titles else None,
        decimal_mark=_decimal_mark({cell for at in flows for cell in rows[at]}),
    )


def _separator(lines: list[str]) -> tuple[str, int]:
    """The separator that gives the most lines the same number of fields, and that number."""
    for separators in ("\t;|,", " "):
        fits = []
        for separator in separators:
            widths = Counter(len(split(line, separator)) for line in lines)
            width = max(widths, key=lambda width: (width * widths[width], width))
            if width > 1:
                fits.append((widths[width], separator, width))
        if fits:
            count, separator, width = max(fits, key=lambda fit: fit[0])
            if separator != " " or count > len(lines) / 2:
                return separator, width
    return ",", 1


def _header(rows: dict[int, list[str]], width: int) -> int | None:
    """The header's line: the fullest one above the first row of numbers."""
    flows = [
        at
        for at, cells in rows.items()
        if len(cells) == width and count_numbers(cells) and count_filled(cells) > width / 2
    ]
    if not flows:
        return next(
            (at for at, cells in rows.items() if count_filled(cells) > width / 2), min(rows)
        )
    above = [at for at in rows if at < flows[0]]
    fullest = max(above, key=lambda at: min(count_filled(rows[at]), width), default=None)
    if fullest is not None and count_filled(rows[fullest]) >= width / 2:
        return None if count_numbers(rows[fullest]) > width / 2 else fullest
    # A header can have numbers for names: a few of them, or pandas' 0, 1, 2 and so on.
    digits = [cell for cell in rows[flows[0]] if count_numbers([cell])]
    few = len(flows) > 1 and len(digits) <= count_numbers(rows[flows[1]]) / 2
    counts_up = len(digits) > 1 and digits == [str(number) for number in range(len(digits))]
    return flows[0] if few or counts_up else None


def _names(header: list[str], flows: list[list[str]], width: int, file: str) -> list[str]:
    names = [re.sub(r"^#\s+", "", header[0]), *header[1:]]  # numpy.savetxt writes `# a,b`.
    if len(names) == width - 1 and not any(flow[-1] for flow in flows):
        names.append("")  # Only the rows end in a separator.
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) != width:
        raise ValueError(
            f"{file}: the header that starts with {quoted(names[0])} has {len(names)} names, "
            f"but the rows have {width} fields"
        )
    return names


def _decimal_mark(cells: set[str]) -> str | None:
    """The decimal mark, if these cells prove that numbers are written in a local style.

    Without such proof `1,234` is refused later: it may as well be a list of two values.
    """
    telling = [cell for cell in cells if not _EITHER_WAY.fullmatch(cell)]
    if any(map(_COMMA.fullmatch, telling)):
        return None if any(map(_POINT.fullmatch, telling)) else ","
    return "." if any(map(_THOUSANDS.fullmatch, telling)) else None

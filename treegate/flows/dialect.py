"""Tell from a text file's first lines how it is written and where its flows start."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from treegate.flows.cells import NUMBER
from treegate.flows.names import quoted

_LINES_EXAMINED = 200
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)
# Numbers that can only be read one way: `1,234` and `1.234` are no evidence.
_CERTAIN_FRACTION = r"[+-]?(?:(?:0|\d{{4,}}){0}\d+|[\d.,]*\d{0}(?:\d\d?|\d{{4,}}))(?:[eE][+-]?\d+)?"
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
        names=None if header is None else _names(rows[header], width, file),
        first_flow=rows[flows[0]] if flows else [],
        lines_before=start if header is None else header + 1,
        separator="\t" if separator == " " else separator,
        spacing=' +(?=(?:[^"\n]*"[^"\n]*")*[^"\n]*$)' if separator == " " else None,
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
    above = [at for at in rows if not flows or at < flows[0]]
    fullest = max(above, key=lambda at: min(count_filled(rows[at]), width), default=None)
    if not flows:
        return fullest
    if fullest is not None and count_filled(rows[fullest]) >= width / 2:
        return None if count_numbers(rows[fullest]) > width / 2 else fullest
    # A header can have numbers for names: a few of them, or pandas' 0, 1, 2 and so on.
    first, numbered = rows[flows[0]], [str(number) for number in range(3)]
    few = len(flows) > 1 and count_numbers(first) <= count_numbers(rows[flows[1]]) / 2
    return flows[0] if few or numbered in (first[:3], first[1:4]) and _counts_up(first) else None


def _counts_up(cells: list[str]) -> bool:
    digits = [cell for cell in cells if count_numbers([cell])]
    return digits == [str(number) for number in range(len(digits))]


def _names(header: list[str], width: int, file: str) -> list[str]:
    names = [re.sub(r"^#\s+", "", header[0]), *header[1:]]  # numpy.savetxt writes `# a,b`.
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) != width:
        raise ValueError(
            f"{file}: the header that starts with {quoted(names[0])} has {len(names)} names, "
            f"but the rows have {width} fields"
        )
    return names


def _decimal_mark(cells: set[str]) -> str | None:
    """The one decimal mark that these cells prove. Without one, `1,234` is refused later."""
    patterns = {mark: re.compile(_CERTAIN_FRACTION.format(re.escape(mark))) for mark in ".,"}
    short = [cell for cell in cells if len(cell) < 40]
    marks = [
        mark
        for mark, pattern in patterns.items()
        if any(cell.count(mark) == 1 and pattern.fullmatch(cell) for cell in short)
    ]
    return marks[0] if len(marks) == 1 else None

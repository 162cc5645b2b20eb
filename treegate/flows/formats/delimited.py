"""Delimited text, as spreadsheets and tools save it. DuckDB finds how it is written."""

import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import product
from statistics import mode

import duckdb

from treegate.flows.cells import NUMERAL
from treegate.flows.files import InputFile
from treegate.flows.formats import text
from treegate.flows.formats.ending import check_last_cell, without_summary
from treegate.flows.layout import Layout, name_columns
from treegate.flows.names import quoted

log = logging.getLogger(__name__)

_LINES_EXAMINED = 100
_SPACES = " "
_NO_ROW = re.compile(r'[\s,;|"\x1a]*|#[^,;|\t]*')  # Bare separators, or a comment.
# Titles, footers, decimal commas and stray quotes each mislead the sniffer in some of its modes.
_SNIFFER_MODES = list(product(['"', ""], ["strict_mode", "null_padding", "ignore_errors"]))
_SNIFF = """SELECT Delimiter, SkipRows * HasHeader::INT, HasHeader FROM sniff_csv(
    $1, {} = true, quote = $2, escape = $2, comment = '', nullstr = ['', '-', '?'],
    auto_type_candidates = ['BIGINT', 'DOUBLE'])"""


def open_delimited(file: InputFile, head: str, layout: Layout | None) -> text.Content:
    """`head` is the file's first lines. Without a header, a layout names the columns."""
    numbered = [pair for pair in enumerate(head.split("\n")) if not _NO_ROW.fullmatch(pair[1])]
    if not numbered:
        raise ValueError(f"{file} is empty")
    places, lines = zip(*numbered[:_LINES_EXAMINED], strict=True)
    separator, start, has_header = _sniff(lines)
    if _share(lines, separator) <= 0.5 < _share(lines, _SPACES):
        separator, start, has_header = _SPACES, *_sniff(list(map(_tabbed, lines)))[1:]
    rows = text.split_rows([line.strip(" ") for line in lines[start:]], separator)
    while _is_padded_title(rows):
        start += 1 + "".join(rows.pop(0)).count("\n")
    has_header |= not _has_number(rows[0])
    if has_header or rows[0][:3] == ["0", "1", "2"]:  # pandas numbers unnamed columns.
        header = "\n".join(lines[start : start + 1 + "".join(rows[0]).count("\n")])
        names, skip = _names(rows[0], rows[1:], file), places[start + header.count("\n")] + 1
    else:
        header, names, skip = "", name_columns(rows[0], layout, str(file)), places[start]
    batches = partial(_batches, file, separator, len(names), lines[:start], header, skip)
    return text.Content(names, batches, separator=separator)


def _sniff(lines: Sequence[str]) -> tuple[str, int, bool]:
    """The separator, how many lines stand above a header, and whether there is one."""
    guesses: list[tuple[str, int, bool]] = []
    with tempfile.NamedTemporaryFile() as sample, _database().cursor() as database:
        sample.write("\n".join([*lines, ""]).encode())
        sample.flush()
        for quote, setting in _SNIFFER_MODES:
            with suppress(duckdb.Error):
                guesses += database.execute(_SNIFF.format(setting), [sample.name, quote]).fetchall()
            if guesses and _share(lines, guesses[-1][0]) == 1:
                break
    return max(guesses, key=lambda guess: _share(lines, guess[0]), default=(",", 0, True))


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def _share(lines: Sequence[str], separator: str) -> float:
    return sum(separator in line.strip(" ") for line in lines) / len(lines)


def _has_number(row: list[str]) -> bool:
    return any(map(NUMERAL.fullmatch, row))


def _is_padded_title(rows: list[list[str]]) -> bool:
    """A spreadsheet pads a title to the table's width, which hides it from the sniffer."""
    filled = [len(row) - row.count("") for row in rows]
    above_header = len(rows) > 2 and not _has_number(rows[1]) and _has_number(rows[2])
    is_sparse = max(filled) > 2 and filled[0] <= max(filled) / 2
    return is_sparse or (above_header and filled[0] < filled[1])


def _tabbed(block: str) -> str:
    """Fields that were parted by runs of spaces, parted by tabs."""
    block = "\n".join(line.strip(" ") for line in block.split("\n"))
    return re.sub('("[^"]*")| +', lambda found: found[1] or "\t", block)


def _names(header: list[str], rows: list[list[str]], file: InputFile) -> list[str]:
    """A name for each field. The header or the rows may end in spare separators."""
    flows = [row for row in rows if _has_number(row)] or [header]
    width = mode(map(len, flows))
    if any(header[width:]) or any(any(row[len(header) :]) for row in flows if len(row) == width):
        raise ValueError(
            f"{file}: the header that starts with {quoted(header[0])} has {len(header)} names, "
            f"but the rows have {width} fields"
        )
    first = header[0].removeprefix("# ")  # numpy.savetxt writes `# a,b`.
    return [first, *header[1:], *[""] * width][:width]


def _batches(
    file: InputFile,
    separator: str,
    width: int,
    title: Sequence[str],
    header: str,
    skip: int,
    positions: Sequence[int],
) -> Iterator[text.Batch]:
    mark, between = re.escape(separator), separator.replace(_SPACES, "\t")
    no_flow = f'[ \t\x1a{mark}"]*|#[^{mark}\n]*' if width > 1 else " *"
    pattern = re.compile(f"\n({no_flow}|\ufeff?{re.escape(header)})(?=\n)")
    skipped = list(title)

    def parse(part: tuple[str, bool]) -> text.Batch:
        block, is_last = part
        whole = f"\n{block}\n" if is_last else f"\n{block}"
        if found := pattern.findall(whole):
            whole = pattern.sub("", whole)
            skipped.extend(filter(str.strip, found))
        whole = _tabbed(whole) if separator == _SPACES else whole
        if '"' in whole:
            whole = whole.replace(f'{between} "', f'{between}"')
        if is_last:
            whole = without_summary(whole, between, width, file)
            check_last_cell(block, between, file)
        return text.parse_rows(whole, file, width, positions, between, quotes=True)

    yield from text.in_parallel(parse, text.blocks(file, skip, quotes=True))
    if skipped:
        count, example = len(skipped), quoted((title or sorted(skipped))[0])
        log.warning("%s: skipped %d lines that hold no flow, such as %s", file, count, example)

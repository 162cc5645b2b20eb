"""Parse delimited text and JSON lines, a block at a time. Arrow does the parsing."""

import json
import logging
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from treegate.flows.cells import GAPS, Cells, compact, from_pandas
from treegate.flows.dialect import Dialect, count_filled, count_numbers, split
from treegate.flows.files import File
from treegate.flows.names import quoted

log = logging.getLogger(__name__)
Result = TypeVar("Result")

BLOCK_CHARACTERS = 8 << 20
_MOST_THREADS = 4  # Each holds a block in memory.
_SUMMARY_LINES = 12
_SUMMARY = re.compile(r"(summary|(grand |sub)?totals?|sum|average|mean)\s*(:.*)?", re.IGNORECASE)


def delimited_batches(
    file: File, dialect: Dialect, columns: Sequence[int]
) -> Iterator[list[Cells]]:
    """The cells of the columns at the given positions, for every flow in the file."""
    if dialect.title:
        log.warning("%s: skipped the title %s", file, quoted(dialect.title))
    if dialect.decimal_mark == ",":
        log.warning("%s: a comma in a number is read as the decimal mark", file)
    with file.open_text() as text:
        for _ in range(dialect.lines_before):
            text.readline()
        blocks = _flow_lines(text, dialect, file)
        yield from _in_parallel(lambda block: _parse(block, dialect, columns, file), blocks)


def json_batches(file: File) -> Iterator[pa.Table]:
    """The file's objects, with nested keys joined by dots. A block has only the keys it uses."""
    with file.open_text() as text:
        blocks = (block for block, _ in _blocks(text, None))
        yield from _in_parallel(lambda block: _parse_json(block, file), blocks)


def _parse_json(block: str, file: File) -> pa.Table:
    data = block.encode()
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        return flattened(pyarrow.json.read_json(pa.BufferReader(data), options))
    except pa.ArrowInvalid:
        # Arrow takes neither the NaN and Infinity that Python writes, nor a "-" among numbers.
        objects = [_json_object(line, file) for line in block.split("\n") if line.strip()]
        return pa.table({key: from_pandas(run) for key, run in pd.json_normalize(objects).items()})


def _json_object(line: str, file: File) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return found
    raise ValueError(f"{file}: the line {quoted(line)} is not one JSON object")


def flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _blocks(text: IO[str], quote: str | None) -> Iterator[tuple[str, bool]]:
    """Runs of whole lines, each with whether it is the last. The last is never a mere scrap."""

    def read() -> str:
        block = text.read(BLOCK_CHARACTERS) + text.readline(BLOCK_CHARACTERS)
        if len(block) >= 2 * BLOCK_CHARACTERS:
            raise OSError(f"a line is longer than {BLOCK_CHARACTERS:,} characters")
        if quote and quote in block and block.count(quote) % 2:  # Within a cell of several lines.
            for _ in range(100):
                block += (line := text.readline(BLOCK_CHARACTERS))
                if line.count(quote) % 2:
                    break
        return block

    block = read()
    while len(following := read()) >= BLOCK_CHARACTERS:
        yield block, False
        block = following
    yield block + following, True


def _flow_lines(text: IO[str], dialect: Dialect, file: File) -> Iterator[str]:
    """Blocks without comments, empty rows, repeats of the header and a closing summary."""
    separator = re.escape(dialect.separator)
    junk = [f'[ \t\x1a{separator}"]*' if dialect.width > 1 else " *"]
    if dialect.comment:
        junk.append(f"{dialect.comment}.*")
    elif dialect.width > 1:
        junk.append(f"#[^{separator}\n]*")
    if dialect.header_line and (dialect.width > 1 or count_numbers(dialect.first_flow)):
        junk.append("\ufeff?" + re.escape(dialect.header_line))
    pattern = re.compile(f"\n(?:{'|'.join(junk)})(?=\n)")
    skipped, example = 0, ""
    for block, is_last in _blocks(text, dialect.quote):
        block = f"\n{block}\n" if is_last else f"\n{block}"
        if found := pattern.findall(block):
            block = pattern.sub("", block)
            visible = [line.strip() for line in found if line.strip() and not dialect.comment]
            skipped, example = skipped + len(visible), example or "".join(visible[:1])
        if dialect.spacing:
            block = _spaces_to_tabs(block, dialect.spacing, dialect.quote)
        if is_last and not dialect.comment:
            block = _without_summary(block, dialect, file)
        if not block.isspace():
            yield block
    if skipped:
        log.warning(
            "%s: skipped %d lines that hold no flow, such as %s", file, skipped, quoted(example)
        )


def _spaces_to_tabs(block: str, spacing: str, quote: str | None) -> str:
    block = "\n".join(line.strip(" ") for line in block.split("\n"))
    if quote and quote in block:
        return re.sub(f'("[^"]*")|{spacing}', lambda found: found[1] or "\t", block)
    return re.sub(spacing, "\t", block)


def _without_summary(block: str, dialect: Dialect, file: File) -> str:
    """Cut off closing lines of prose or totals. A flow that is cut short stays, to be refused."""
    body, *lines = block.removesuffix("\n").rsplit("\n", _SUMMARY_LINES)
    rows = [split(line, dialect.separator) or [""] for line in lines]
    start = None
    for at, cells in reversed(list(enumerate(rows))):
        whole, prose = len(cells) == dialect.width, " " in cells[0] and not count_numbers(cells)
        if _SUMMARY.fullmatch(cells[0]) and block.count(f"\n{cells[0]}") == 1:
            start = at
        elif whole and not (prose and count_filled(cells) == 1 and dialect.width > 2):
            break
        elif prose and dialect.quote and dialect.quote not in lines[at]:
            start = at
    if start is None:
        return block
    log.warning("%s: skipped the closing lines from %s on", file, quoted(lines[start]))
    return "\n".join([body, *lines[:start], ""])


def _parse(block: str, dialect: Dialect, columns: Sequence[int], file: File) -> list[Cells]:
    try:
        table = _read_csv(block, dialect, columns, file)
    except pa.ArrowInvalid as error:
        # Arrow counts rows within the block, which would mislead.
        if found := re.search(r"Expected (\d+) columns, got (\d+): (.*)", str(error)):
            expected, got, line = found.groups()
            message = f"{file}: the line {quoted(line)} has {got} fields, not {expected}"
            raise ValueError(message) from error
        raise
    return [compact(table[str(at)], dialect.decimal_mark) for at in columns]


def _read_csv(block: str, dialect: Dialect, columns: Sequence[int], file: File) -> pa.Table:
    quote = dialect.quote if dialect.quote and dialect.quote in block else None
    if quote and f"{dialect.separator} {quote}" in block:
        block = block.replace(f"{dialect.separator} {quote}", dialect.separator + quote)
    data = block.encode()
    names = [str(at) for at in range(dialect.width)]
    # An open quote in any column would swallow the flows after it, so then look at them all.
    examined = range(dialect.width) if quote else sorted(set(columns))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=quote or False,
            escape_char="\\" if dialect.comment == "%" else False,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[at] for at in examined],
            null_values=GAPS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    if quote and table.num_rows < block.count("\n") - 1:
        _refuse_open_quotes(table, dialect, file)
    return table


def _refuse_open_quotes(table: pa.Table, dialect: Dialect, file: File) -> None:
    for column in table.columns:
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            if cell.partition("\n")[2].count(dialect.separator) >= dialect.width - 1:
                raise ValueError(f"{file}: the quote before {quoted(cell)} is not closed")


def _in_parallel[Result](parse: Callable[[str], Result], blocks: Iterator[str]) -> Iterator[Result]:
    """`map` on threads that stays only a few blocks ahead of its consumer."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for block in blocks:
            pending.append(pool.submit(parse, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

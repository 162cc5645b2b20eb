"""What the text formats share: a file is cut into blocks of whole lines, which Arrow parses."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treegate.flows.files import InputFile
from treegate.flows.names import quoted
from treegate.hwgen.model.ports import GAPS

type Batch = list[pa.Array | pa.ChunkedArray]

BLOCK_CHARACTERS = 8 << 20
LONGEST_ROW = 8 << 20
_MOST_LINES_IN_A_CELL = 100
_MOST_THREADS = 4  # Each holds a block in memory.


@dataclass(frozen=True)
class Content:
    """A source's columns. `batches` gives those at some positions, a run of rows at a time.

    `typed_text` holds the positions that the source's own schema calls text. Only delimited text
    has a `separator`, and only it may write numbers in a local style.
    """

    names: Sequence[object]
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    typed_text: Sequence[int] = ()
    separator: str | None = None


def blocks(file: InputFile, skip: int = 0, quotes: bool = False) -> Iterator[tuple[str, bool]]:
    """Runs of whole rows after `skip` lines, each with whether it is the last.

    The last is never a mere scrap, so it holds any closing summary whole.
    """

    def read() -> str:
        block = text.read(BLOCK_CHARACTERS)
        for _ in range(_MOST_LINES_IN_A_CELL):
            block += text.readline(LONGEST_ROW)
            if len(block) >= BLOCK_CHARACTERS + LONGEST_ROW:
                raise OSError(f"a row is longer than {LONGEST_ROW:,} characters, the limit")
            if not (quotes and '"' in block and block.count('"') % 2):
                break
        return block

    with file.open_text() as text:
        for _ in range(skip):
            text.readline()
        block = read()
        while len(following := read()) >= BLOCK_CHARACTERS:
            yield block, False
            block = following
        yield block + following, True


def in_parallel[In, Out](parse: Callable[[In], Out], parts: Iterable[In]) -> Iterator[Out]:
    """`map` on threads that stays only a few parts ahead of its consumer."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(parse, parts, buffersize=threads)


def split_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The trimmed cells of a few lines. A quoted cell may span several."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    rows = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    return [[cell.strip(" \t") for cell in row] or [""] for row in rows]


def parse_rows(
    block: str, file: InputFile, width: int, positions: Sequence[int], separator: str, quotes: bool
) -> Batch:
    """The cells at `positions`, as text, of rows that must have `width` fields."""
    quotes = quotes and '"' in block
    data, names = f"{block}\n".encode(), [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char='"' if quotes else False),
            pyarrow.csv.ConvertOptions(
                default_column_type=pa.string(),
                # An open quote in any column would swallow the flows after it.
                include_columns=names if quotes else [names[at] for at in set(positions)],
                null_values=GAPS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        # Arrow's own message counts rows within the block, which would mislead.
        counts, _, line = str(error).partition(f"Expected {width} columns, got ")[2].partition(": ")
        if not counts:
            raise ValueError(f"cannot read {file}: {quoted(error)}") from error
        raise ValueError(
            f"{file}: the line {quoted(line)} has {counts} fields, not {width}"
        ) from error
    if quotes and len(table) < block.strip("\n").count("\n") + 1:
        for column in table.columns:
            for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
                if cell.partition("\n")[2].count(separator) >= width - 1:
                    raise ValueError(f"{file}: the quote before {quoted(cell)} is not closed")
    return [table[names[at]] for at in positions]

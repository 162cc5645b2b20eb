"""Any source as tables with named columns, and reading those without a label."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from treegate.flows import cells, text
from treegate.flows.cells import Cells
from treegate.flows.dialect import detect
from treegate.flows.files import File, find_files
from treegate.flows.layout import Layout, name_columns, named_layout, recognise
from treegate.flows.names import distinct, require
from treegate.flows.values import PathName, Source

MOST_COLUMNS = 2_000
BATCH_ROWS = 1 << 16
_HEAD_CHARACTERS = 1 << 20

# From column positions to those columns' cells, a run of rows at a time.
Batches = Callable[[Sequence[int]], Iterator[list[Cells]]]


@dataclass(frozen=True)
class Table:
    """One file or DataFrame. `typed_text` names the columns that its own schema calls text."""

    name: str
    columns: list[str]
    layout: Layout
    batches: Batches
    file: File | None = None
    typed_text: frozenset[str] = frozenset()

    def read(self, columns: Sequence[str]) -> Iterator[list[Cells]]:
        positions = [self.columns.index(column) for column in columns]
        return (batch for batch in self.batches(positions) if len(batch[0]))


def open_tables(source: Source, layout: PathName | None) -> list[Table]:
    """Read every header, so that a missing file or column is refused before any long work."""
    given = None if layout is None else named_layout(layout)
    if isinstance(source, pd.DataFrame):
        return [_frame_table(source, given)]
    return [_file_table(file, given) for file in find_files(source)]


def read(
    source: Source, columns: Mapping[str, bool], *, layout: PathName | None = None
) -> Iterator[pd.DataFrame]:
    """Every flow in file order, in batches. `columns` maps each name to whether it is text.

    Names match in any letter case and come back as asked for. Numbers are float64 with NaN for
    gaps; text is str with "-" for gaps. The index counts flows from 0 across all files.
    """
    tables = open_tables(source, layout)
    found = [require(columns, table.columns, table.name) for table in tables]
    return _frames(tables, found, columns)


def _frames(
    tables: list[Table], found: list[dict[str, str]], columns: Mapping[str, bool]
) -> Iterator[pd.DataFrame]:
    start = 0
    for table, own in zip(tables, found, strict=True):
        first = start
        # A core that tests no feature still gives one verdict a flow.
        for batch in table.read([own[name] for name in columns] or table.columns[:1]):
            data = {
                name: cells.texts(run)
                if is_text
                else cells.numbers(run, own[name], table.name, start - first)
                for (name, is_text), run in zip(columns.items(), batch, strict=False)
            }
            yield pd.DataFrame(data, index=pd.RangeIndex(start, start + len(batch[0])), copy=False)
            start += len(batch[0])


def column_names(source: Source, *, layout: PathName | None = None) -> list[str]:
    """The first file's columns, trimmed and made distinct."""
    return open_tables(source, layout)[0].columns


def declared_widths(source: Source, *, layout: PathName | None = None) -> dict[str, int]:
    """The widths in bits that the layout fixes, by the first file's own column names."""
    table = open_tables(source, layout)[0]
    fields = {column: table.layout.find(column) for column in table.columns}
    return {column: field.width for column, field in fields.items() if field and field.width}


def _table(
    file: File | None,
    header: Sequence[object],
    given: Layout | None,
    batches: Batches,
    is_text: Sequence[bool] = (),
) -> Table:
    name = str(file or "the DataFrame")
    if not 0 < len(header) <= MOST_COLUMNS:
        raise ValueError(f"{name} has {len(header):,} columns; 1 to {MOST_COLUMNS:,} can be read")
    columns = distinct(header)
    typed_text = frozenset(column for column, flag in zip(columns, is_text, strict=False) if flag)
    return Table(name, columns, given or recognise(columns), batches, file, typed_text)


def _frame_table(frame: pd.DataFrame, given: Layout | None) -> Table:
    def batches(positions: Sequence[int]) -> Iterator[list[Cells]]:
        for start in range(0, len(frame), BATCH_ROWS):
            rows = frame.iloc[start : start + BATCH_ROWS]
            yield [cells.compact(cells.from_pandas(rows.iloc[:, at])) for at in positions]

    is_text = [isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes]
    return _table(None, list(frame.columns), given, batches, is_text)


def _file_table(file: File, given: Layout | None) -> Table:
    with file.open() as stream:
        if stream.read(4) == b"PAR1":
            return _parquet_table(file, pq.ParquetFile(stream).schema_arrow, given)
    with file.open_text() as lines:
        head = lines.read(_HEAD_CHARACTERS)
    if "\0" in head:
        raise ValueError(f"{file} is neither UTF-8 text nor Parquet; export its flows as UTF-8 CSV")
    if re.match(r'\s*([^,;\t\n[]*\n)?\{\s*"', head[:1000]):  # A stray first line is refused later.
        return _json_table(file, given)
    if re.match(r"\s*\[\s*\{", head):
        raise ValueError(
            f"{file} is one JSON array; write one object a line, as `jq -c '.[]'` does"
        )
    whole_lines = head.split("\n")[: -1 if len(head) == _HEAD_CHARACTERS else None]
    dialect = detect(whole_lines or [head], str(file))
    header = dialect.names or name_columns(dialect.first_flow, given, str(file))
    return _table(file, header, given, partial(text.delimited_batches, file, dialect))


def _parquet_table(file: File, schema: pa.Schema, given: Layout | None) -> Table:
    fields = text.flattened(schema.empty_table()).schema

    def batches(positions: Sequence[int]) -> Iterator[list[Cells]]:
        with file.open() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
            names = [fields.names[at] for at in positions]
            for batch in parquet.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
                table = text.flattened(pa.table(batch))
                yield [cells.compact(table[name]) for name in names]

    if len(set(fields.names)) < len(fields):
        raise ValueError(f"{file} has two columns of the same name")
    is_text = [field.type in (pa.string(), pa.large_string()) for field in fields]
    return _table(file, fields.names, given, batches, is_text)


def _json_table(file: File, given: Layout | None) -> Table:
    # JSON has no header, and a key can first appear on the last line.
    keys = list({key: None for table in text.json_batches(file) for key in table.column_names})
    layout = given or recognise(keys)
    present = [layout.find(key) for key in keys]
    keys += [field.name for field in layout.fields if field.optional and field not in present]

    def batches(positions: Sequence[int]) -> Iterator[list[Cells]]:
        for table in text.json_batches(file):
            found = dict(zip(table.column_names, table.columns, strict=True))
            yield [cells.compact(found.get(keys[at], pa.nulls(len(table)))) for at in positions]

    return _table(file, keys, layout, batches)

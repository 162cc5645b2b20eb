"""Any source as tables with named columns, and reading those without a label."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from treegate.flows import cells
from treegate.flows.cells import Cells
from treegate.flows.files import InputFile, find_files
from treegate.flows.formats import arff, json_lines, zeek
from treegate.flows.formats.delimited import open_delimited
from treegate.flows.formats.text import Batch, Content
from treegate.flows.layout import Layout, LayoutField, named_layout, recognise
from treegate.flows.leaks import role_by_name
from treegate.flows.names import distinct, require
from treegate.flows.notation import ColumnReader, DecimalMark
from treegate.flows.pairs import packed_pairs
from treegate.hwgen.model.ports import Reading
from treegate.keywords import File, Source
from treegate.options import ReadOptions

MOST_COLUMNS = 2_000
BATCH_ROWS = 1 << 16
_HEAD_CHARACTERS = 1 << 20
_JSON_STARTS_WITHIN = 1000


@dataclass(frozen=True)
class SourceTable:
    """One file or DataFrame. Its flows stay where they are until `read` asks for them."""

    name: str
    columns: list[str]
    layout: Layout
    content: Content
    file: InputFile | None
    decimal: DecimalMark | None

    def field(self, column: str) -> LayoutField:
        """What the layout says of a column, or else the role that its name suggests."""
        return self.layout.find(column) or LayoutField(column, role_by_name(column) or "feature")

    def is_typed_text(self, column: str) -> bool:
        """Whether the source's own schema calls the column text."""
        return self.columns.index(column) in self.content.typed_text

    def read(
        self, columns: Sequence[str], as_written: Collection[str] = ()
    ) -> Iterator[list[Cells]]:
        """The columns' cells, a run of rows at a time. Those in `as_written` keep their text."""
        style = self.content.separator, self.decimal
        readers = [ColumnReader(self.field(c).notation, *style, c in as_written) for c in columns]
        for batch in self.content.batches([self.columns.index(column) for column in columns]):
            if len(batch[0]):
                yield list(map(ColumnReader.read, readers, batch, strict=True))


def open_tables(source: Source, options: ReadOptions) -> list[SourceTable]:
    """Read every header, so that a missing file or column is refused before any long work."""
    given = None if options.layout is None else named_layout(options.layout)

    def table(content: Content, file: InputFile | None) -> SourceTable:
        name, width = str(file or "the DataFrame"), len(content.names)
        if not 0 < width <= MOST_COLUMNS:
            raise ValueError(f"{name} has {width:,} columns; 1 to {MOST_COLUMNS:,} can be read")
        names = distinct(content.names)
        return SourceTable(name, names, given or recognise(names), content, file, options.decimal)

    if isinstance(source, pd.DataFrame):
        return [table(_open_frame(source), None)]
    return [table(_open_file(file, given), file) for file in find_files(source)]


def first_table(source: Source, options: ReadOptions) -> SourceTable:
    """The table whose columns and layout stand for the whole source."""
    return open_tables(source, options)[0]


def read(
    source: Source,
    columns: Mapping[str, Reading],
    *,
    layout: File | None = None,
    decimal: DecimalMark | None = None,
) -> Iterator[pd.DataFrame]:
    """Every flow in file order, in batches. `columns` maps each name to whether it is text.

    Names match in any letter case and come back as asked for. Numbers are float64 with NaN for
    gaps; text is str with "-" for gaps. The index counts flows from 0 across all files. A name
    that is mapped to "code-pair" gives `a.b` as the number 65536 * a + b.
    """
    tables = open_tables(source, ReadOptions(layout=layout, decimal=decimal))
    found = [require(columns, table.columns, table.name) for table in tables]
    return _frames(tables, found, columns)


def _frames(
    tables: list[SourceTable], found: list[dict[str, str]], columns: Mapping[str, Reading]
) -> Iterator[pd.DataFrame]:
    start = 0
    for table, own in zip(tables, found, strict=True):
        first, as_written = start, {own[name] for name, reading in columns.items() if reading}
        # A core that tests no feature still gives one verdict a flow.
        for batch in table.read([own[name] for name in columns] or table.columns[:1], as_written):
            data = {}
            for (name, reading), run in zip(columns.items(), batch, strict=False):
                where = own[name], table.name, start - first
                if reading == "code-pair":
                    data[name] = cells.numbers(packed_pairs(run), *where)
                else:
                    data[name] = cells.texts(run) if reading else cells.numbers(run, *where)
            yield pd.DataFrame(data, index=pd.RangeIndex(start, start + len(batch[0])), copy=False)
            start += len(batch[0])


def _open_frame(frame: pd.DataFrame) -> Content:
    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        for start in range(0, len(frame), BATCH_ROWS):
            yield [
                cells.from_pandas(frame.iloc[start : start + BATCH_ROWS, at]) for at in positions
            ]

    typed_text = [at for at, kind in enumerate(frame.dtypes) if isinstance(kind, pd.StringDtype)]
    return Content(list(frame.columns), batches, typed_text)


def _open_file(file: InputFile, layout: Layout | None) -> Content:
    with file.open() as stream:
        if stream.read(4) == b"PAR1":
            return _open_parquet(file, pq.ParquetFile(stream).schema_arrow)
    with file.open_text() as lines:
        head = lines.read(_HEAD_CHARACTERS)
    if "\0" in head:
        raise ValueError(f"{file} is neither UTF-8 text nor Parquet; export its flows as UTF-8 CSV")
    if json_lines.START.match(head[:_JSON_STARTS_WITHIN]):
        return json_lines.open_json(file, head, layout)
    if re.match(r"\s*\[\s*\{", head):
        raise ValueError(f"{file} is one JSON array; write one object a line, with jq -c '.[]'")
    if len(head) == _HEAD_CHARACTERS:
        head = head.rpartition("\n")[0] or head
    if zeek.FIELDS.search(head):
        return zeek.open_zeek(file, head)
    if arff.DATA.search(head):
        return arff.open_arff(file, head)
    return open_delimited(file, head, layout)


def _open_parquet(file: InputFile, schema: pa.Schema) -> Content:
    fields = cells.flattened(schema.empty_table()).schema

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        with file.open() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
            names = [fields.names[at] for at in positions]
            for batch in parquet.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
                table = cells.flattened(pa.table(batch))
                yield [table[name] for name in names]

    if len(set(fields.names)) < len(fields):
        raise ValueError(f"{file} has two columns of the same name")
    strings = (pa.string(), pa.large_string())
    return Content(fields.names, batches, [n for n, t in enumerate(fields.types) if t in strings])

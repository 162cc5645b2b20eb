"""Open captures, or the meter's Parquet files, for learning as flow files are opened."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from treegate.captures.finding import find_captures, holds_captures
from treegate.captures.metering import metered
from treegate.captures.prefixes import Prefixes
from treegate.captures.rules import read_rules
from treegate.captures.summary import Metering
from treegate.captures.table import FIRST_PACKETS, schema_of, stored_settings
from treegate.flows import Dataset
from treegate.flows.files import InputFile, find_files
from treegate.flows.formats.text import Content
from treegate.flows.layout import named_layout
from treegate.flows.store import Store
from treegate.flows.survey import Survey
from treegate.flows.tables import BATCH_ROWS, SourceTable
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.slot import Slot
from treegate.keywords import Source
from treegate.options import DataOptions, MeasureOptions, ReadOptions

log = logging.getLogger(__name__)

type _Batches = Callable[[], Iterator[pa.RecordBatch]]


def is_metered(options: DataOptions) -> bool:
    """Whether the flows are captures, or files of the meter's that stand in for captures."""
    given = options.given(MeasureOptions)
    if holds_captures(options.flows, bool(given)) or _stored(options.flows):
        return True
    if given:
        raise ValueError(f"`{min(given)}` is for captures, and these are flows already")
    return False


class MeteredSources(ExitStack):
    """Opens a command's flows and test flows, all under the same `settings`.

    Captures are metered as they are opened, and their tables last until this is closed.
    """

    def __init__(self, options: DataOptions) -> None:
        super().__init__()
        options.check_for_captures()
        if options.nullable:
            raise ValueError("`nullable` is for flow files: the meter leaves no gaps")
        self._options = options
        self._rules = None if options.labels is None else read_rules(options.labels)
        stored = _stored(options.flows) or _stored(options.test) or Settings()
        self.settings = options.settings(stored)
        Slot((), self.settings)  # for its refusals
        self._batches: dict[str, _Batches] = {}

    def open(self, source: Source, options: ReadOptions) -> list[SourceTable]:
        """What `open_tables` is to flow files."""
        if holds_captures(source, True):
            parts = self.enter_context(metered(find_captures(source), self.settings, self._rules))
            for remark in Metering.of(parts, self.settings, self._rules, None).remarks():
                log.warning("%s", remark)
            return [self._table(part.capture, part.batches) for part in parts]
        if isinstance(source, pd.DataFrame):
            raise ValueError("a DataFrame cannot stand beside captures: it has no packets")
        files = find_files(source)
        for file in files:
            self._check(file)
        return [self._table(file, partial(_parquet_batches, file)) for file in files]

    def dataset(self, survey: Survey, label: str) -> Dataset:
        """The prefixes of a survey of tables that `open` gave."""
        packets = Store()
        for name in survey.files:
            for batch in self._batches[name]():
                cells = batch[FIRST_PACKETS]
                counts = np.asarray(cells.value_lengths().fill_null(0))
                if not ((counts >= 1) & (counts <= self.settings.packets)).all():
                    raise ValueError(f"{name}: the column {FIRST_PACKETS!r} is damaged")
                packets.add({FIRST_PACKETS: cells}, name, 0)
        return Prefixes(survey, label, self.settings, packets)

    def _check(self, file: InputFile) -> None:
        stored = stored_settings(file)
        if stored is None:
            raise ValueError(
                f"{file} has no packets, so it cannot stand beside captures; "
                "give its captures, or a Parquet file metered with `packets`"
            )
        if stored != self.settings:
            raise ValueError(
                f"{file} was metered with `packets={stored.packets}` and `idle={stored.idle:g}`, "
                f"not {self.settings.packets} and {self.settings.idle:g}; meter it again"
            )
        if self._rules and not holds_captures(self._options.test, True):
            raise ValueError(f"{file} is labelled already; give `labels` when metering")

    def _table(self, file: InputFile, batches: _Batches) -> SourceTable:
        self._batches[str(file)] = batches
        fields = [field for field in schema_of(self.settings) if field.name != FIRST_PACKETS]
        names = [field.name for field in fields]

        def chosen(positions: Sequence[int]) -> Iterator[list[Any]]:
            return ([batch[names[at]] for at in positions] for batch in batches())

        text = [at for at, field in enumerate(fields) if field.type == pa.string()]
        layout = named_layout("treegate")
        return SourceTable(str(file), names, layout, Content(names, chosen, text), file, None)


def _stored(source: Source | None) -> Settings | None:
    """The settings of a source's first file, if the meter wrote it with its first packets."""
    if source is None or isinstance(source, pd.DataFrame) or holds_captures(source, False):
        return None
    return stored_settings(find_files(source)[0])


def _parquet_batches(file: InputFile) -> Iterator[pa.RecordBatch]:
    with file.open() as stream:
        parquet = pq.ParquetFile(stream, pre_buffer=False)
        yield from parquet.iter_batches(BATCH_ROWS, use_threads=False)

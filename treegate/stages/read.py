"""Reading flows for a command."""

from collections.abc import Iterator, Mapping

import pandas as pd

from treegate.captures.finding import holds_captures, warn_of_unread_captures
from treegate.captures.loading import MeteredSources, is_metered
from treegate.flows import Dataset, read
from treegate.flows.dataset import load_dataset
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import Reading
from treegate.keywords import Source
from treegate.options import DataOptions, ReadOptions


def load_flows(options: DataOptions) -> Dataset:
    """The data set of flow files, or of captures."""
    if not is_metered(options):
        warn_of_unread_captures(options.flows)
        return load_dataset(options)
    with MeteredSources(options) as sources:
        return load_dataset(options, sources.open, sources.dataset)


def check_not_captures(source: Source) -> None:
    """Refuse captures where a command takes only flows."""
    if holds_captures(source):
        raise ValueError(
            "captures are not taken here; give the flows that treegate meter writes with `packets`"
        )


def read_columns(
    source: Source, columns: Mapping[str, Reading], options: ReadOptions
) -> Iterator[pd.DataFrame]:
    """Batches of every flow. `columns` maps each name to how it is read."""
    check_not_captures(source)
    return read(source, columns, **options.given(ReadOptions))


def read_inputs(
    source: Source, interface: Interface, options: ReadOptions
) -> Iterator[pd.DataFrame]:
    """Batches of every flow, with the columns that a core takes."""
    return read_columns(source, interface.columns, options)

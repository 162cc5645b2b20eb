"""What a split goes by: each flow's time, its group, or a hash of its features."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows import cells
from treegate.flows.columns import encode
from treegate.flows.names import quoted
from treegate.flows.store import Store
from treegate.flows.values import Feature

# Stands for the file that a flow came from, unless a column has this name, as the meter's does.
FILE = "file"
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d")
_MONTHS = 12

type Marks = NDArray[np.bool_]


@dataclass(frozen=True)
class Key:
    """A number for each marked flow, in file order. A group's number indexes `names`."""

    values: NDArray[np.number]
    names: Sequence[str] = ()


def group_key(store: Store, column: str | None, marked: Marks) -> Key:
    """The groups in order of name: a column's values, or with `None` the files."""
    numbers: dict[str, int] = {}
    parts = []
    for chunk, rows in store.marked(marked):
        if column is None:
            words, codes = [chunk.file], np.zeros(len(rows), np.int32)
        else:
            words, codes = cells.words(store.cells(chunk, column).take(rows))
        used, inverse = np.unique(codes, return_inverse=True)
        found = [numbers.setdefault(words[at], len(numbers)) for at in used]
        parts.append(np.array(found, np.int32)[inverse])
    names = sorted(numbers)
    place = np.argsort([numbers[name] for name in names]).astype(np.int32)
    if column in (None, FILE):  # reports show these names, and hold no path
        names = [PurePath(name).name for name in names]
    return Key(place[np.concatenate(parts)], names)


def time_key(store: Store, column: str, marked: Marks) -> Key:
    """Numbers as they are, and dates in seconds. A flow with no time counts as the earliest.

    A date such as 3/7/2017 is read with the day first and with the month first. Unless some date
    rules one of them out, both must put the flows in one order.
    """
    readings: dict[bool, list[NDArray[np.float64]]] = {False: [], True: []}
    for chunk, rows in store.marked(marked):
        run = store.cells(chunk, column).take(rows)
        numbers, is_word = cells.parse(run)
        codes, dates = pd.factorize(cells.texts(run)[is_word] if is_word.any() else np.empty(0))
        for day_first in list(readings):
            seconds = _seconds(pd.Series(dates, dtype=str), day_first)
            if not np.isnan(seconds).any():
                times = numbers.astype(np.float64)
                times[is_word] = seconds[codes]
                readings[day_first].append(np.where(np.isnan(times), -np.inf, times))
            elif len(readings) > 1:
                del readings[day_first]
            else:
                odd = quoted(dates[np.isnan(seconds).argmax()])
                raise ValueError(f"{chunk.file}: {quoted(column)} holds {odd}, which is no time")
    first, *others = map(np.concatenate, readings.values())
    for other in others:
        if not np.array_equal(np.argsort(first, kind="stable"), np.argsort(other, kind="stable")):
            raise ValueError(
                f"the dates in {quoted(column)} could have the day or the month first, which "
                "changes the flows' order: write them with the year first"
            )
    return Key(first)


def _seconds(dates: pd.Series, day_first: bool) -> NDArray[np.float64]:
    """Since 1970; NaN for what is no date when read this way."""
    pairs = dates.str.extract(f"^{_DAY_AND_MONTH.pattern}").astype(float)
    month = pairs[int(day_first)]
    # pandas would also swap the day and month of a date that starts with its year.
    swapped = day_first and bool(month.notna().any())
    with warnings.catch_warnings(action="ignore"):  # about time zones that it does not know
        times = pd.to_datetime(dates, format="mixed", dayfirst=swapped, utc=True, errors="coerce")
    seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return np.asarray(seconds.mask(month > _MONTHS), np.float64)


def feature_key(store: Store, features: Sequence[Feature], marked: Marks) -> Key:
    """Equal for flows that no tree on these features can tell apart."""
    parts = []
    for chunk, rows in store.marked(marked):
        columns = (encode(store.cells(chunk, f.name), f, rows) for f in features)
        parts.append(fingerprints(columns, len(rows)))
    return Key(np.concatenate(parts))


def fingerprints(columns: Iterable[NDArray[np.float64]], rows: int) -> NDArray[np.uint64]:
    """A hash of each row of these columns, as a tree sees them: in 32 bits, all gaps alike."""
    hashes = np.zeros(rows, dtype=np.uint64)
    for column in columns:
        plain = np.nan_to_num(column.astype(np.float32) + 0, nan=np.inf)
        hashes = pd.util.hash_array(hashes ^ plain.view(np.uint32))
    return hashes

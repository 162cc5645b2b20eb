"""Telling that a model was fitted on scaled values, and is being given raw ones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.importers.imported import Member
from treegate.hwgen.model.formats import splits_numbers
from treegate.hwgen.model.quantize import Column

# A column with fewer distinct values says too little. Whole ones say more, as they lie on a grid.
_FEWEST_VALUES = {"integer": 10, "real": 50}
# Raw values pass the highest threshold of scaled ones by this factor at least.
_FAR = 4
_OFF_GRID = 1e-3
# An honest threshold between 0 and the least real value is a stray, so one of those says nothing.
_FEWEST_STRAYS = {"integer": 1, "real": 2}
_STRAY_SHARE = 1 / 4


def check_scale(
    members: Sequence[Member], columns: Sequence[Column], rows: NDArray[np.float64]
) -> None:
    """Refuse trees of which many thresholds are *strays*: fractions that no whole numbers could
    have given, below every value but 0, in a column whose values run far past all its thresholds.

    Flows that are few, or all of one kind, miss thresholds too, but not in that way.
    """
    tested, strays, spans = 0, {}, {}
    for place, column in enumerate(columns):
        found = {
            float(tree.threshold[node])
            for tree, sets in members
            for node in tree.tests_of(place).tolist()
            if node not in sets
        }
        thresholds = np.array(sorted(filter(splits_numbers, found)))
        tested += len(thresholds)
        values = np.unique(rows[:, place])
        values = values[(values != 0) & ~np.isnan(values)]
        if not len(thresholds) or len(values) < _FEWEST_VALUES.get(column.kind, np.inf):
            continue
        if values[-1] > _FAR * np.abs(thresholds).max():
            off_grid = np.abs(2 * thresholds - np.round(2 * thresholds)) > _OFF_GRID
            count = np.count_nonzero(off_grid & (thresholds < values[0]))
            if count >= _FEWEST_STRAYS[column.kind]:
                strays[column.name] = count
                spans[column.name] = thresholds[0], thresholds[-1], values[-1]
    if strays and sum(strays.values()) >= _STRAY_SHARE * tested:
        name = max(strays, key=strays.__getitem__)
        low, high, largest = spans[name]
        raise ValueError(
            f"the data does not look like what the model was fitted on: it tests {name!r} between "
            f"{low:.3g} and {high:.3g}, and the flows reach {largest:,.10g}; if it was fitted on "
            "scaled values, give the whole Pipeline, with its scaler"
        )

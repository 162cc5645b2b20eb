"""Telling that a model was fitted on scaled values, and is being given raw ones.

A *stray* is a threshold that no whole numbers could have given, below every value but 0, in a
column whose values run far past all of its thresholds. Flows that are few, or all of one kind, miss
thresholds too, but not in that way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.importers.imported import Member
from treegate.hwgen.model.formats import splits_numbers
from treegate.hwgen.model.quantize import Column

# A column with fewer distinct values says too little. Whole ones say more, as they lie on a grid.
_FEWEST_VALUES = {"integer": 10, "real": 50}
# An honest threshold between 0 and the least real value is a stray, so a few of those say nothing.
_FEW = 3
_STRAY_SHARE = 1 / 4
_FAR = 4
# Libraries put a threshold between whole numbers on a half, or this close to one.
_RELATIVE_ERROR, _NEAR_ZERO = 1e-6, 1e-30


class _Evidence(NamedTuple):
    strays: int
    thresholds: NDArray[np.float64]
    column: Column


def check_scale(
    members: Sequence[Member], columns: Sequence[Column], rows: NDArray[np.float64]
) -> None:
    """Refuse trees with many strays: among all thresholds, or among those of whole columns."""
    found = []
    for place, column in enumerate(columns):
        thresholds = _thresholds(members, place)
        found.append(_Evidence(_strays(thresholds, column, rows[:, place]), thresholds, column))
    whole = [evidence for evidence in found if evidence.column.kind == "integer"]
    for some, fewest in ((found, 1), (whole, _FEW)):
        tested = sum(len(evidence.thresholds) for evidence in some)
        if sum(evidence.strays for evidence in some) >= max(fewest, _STRAY_SHARE * tested):
            _, thresholds, column = max(some, key=lambda evidence: evidence.strays)
            raise ValueError(
                "the data does not look like what the model was fitted on: it tests "
                f"{column.name!r} between {thresholds[0]:.3g} and {thresholds[-1]:.3g}, far below "
                "the flows' values; if it was fitted on scaled values, give the whole Pipeline"
            )


def _thresholds(members: Sequence[Member], place: int) -> NDArray[np.float64]:
    found = {
        float(tree.threshold[node])
        for tree, sets in members
        for node in tree.tests_of(place).tolist()
        if node not in sets
    }
    return np.array(sorted(filter(splits_numbers, found)))


def _strays(thresholds: NDArray[np.float64], column: Column, values: NDArray[np.float64]) -> int:
    values = np.unique(values[(values != 0) & ~np.isnan(values)])
    if not len(thresholds) or len(values) < _FEWEST_VALUES.get(column.kind, np.inf):
        return 0
    if values[-1] <= _FAR * np.abs(thresholds).max():
        return 0
    halves = np.round(2 * thresholds) / 2
    off_grid = thresholds[~np.isclose(thresholds, halves, rtol=_RELATIVE_ERROR, atol=_NEAR_ZERO)]
    if column.kind == "integer":
        return int((off_grid < values[0]).sum())
    # Real flows of one kind can start just above an honest threshold.
    strays = int((off_grid < min(values[0], values[0] / _FAR)).sum())
    return strays if strays >= _FEW else 0

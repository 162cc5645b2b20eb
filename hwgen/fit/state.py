"""Make a model pay for the bits that a slot must store for it.

A tree is fitted freely first. Its codes are then narrowed here, the bits that tell least first, so
that it can be fitted again on what the narrower codes still tell apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.fit.steps import steps_between
from treegate.hwgen.meter.features import Operator, Settings
from treegate.hwgen.meter.slot import Code, Slot

# The accuracy that one stored bit must buy. A bit is in every slot, so it is dear: at 4,096 slots
# it is as much memory as 64 LUTs hold.
BIT_PRICE = 5e-4
# A tree commonly has a few dozen thresholds on a feature, up to a full Ethernet packet's length.
_USUAL_THRESHOLDS = range(0, 1500, 60)
_DIGITS = 12  # Of losses that agree this far, the narrower slot wins.


def usual_bits(name: str, settings: Settings) -> int:
    """About what a feature adds to a slot, before any tree is known."""
    return Slot.of({name: _USUAL_THRESHOLDS}, settings).feature_bits


def narrowed(
    slot: Slot,
    X: NDArray[np.floating],
    y: NDArray[np.intp],
    weight: NDArray[np.float64],
    max_bits: int | None = None,
) -> Slot:
    """The slot without the bits that buy least: until it fits `max_bits`, or else until all pay.

    `X`, `y` and `weight` are the training rows, with a column for each of the slot's codes. A
    weight is the accuracy that a mistake on its row costs.
    """
    return _Narrowing(slot, X, y, weight).narrowed(max_bits)


def allowed_steps(code: Code, values: NDArray[np.floating]) -> NDArray[np.float64] | None:
    """The steps that a fit may cut on with no more bits than the code has; None for any."""
    bounds = code.bounds or ()
    if bounds and not code.is_stored:
        return None
    steps = np.array(bounds, np.float64) + 1
    if bounds and code.feature.operator is Operator.SUM:
        others = steps_between(np.unique(values).astype(np.float64))
        return np.union1d(steps, others[others < 1 << code.stored_bits])
    return steps


class _Narrowing:
    """Judges a slot by its *cells*: sets of rows that no bound parts. A cell has one verdict at
    best, so the rest of its rows are errors for any tree.
    """

    def __init__(
        self, slot: Slot, X: NDArray[np.floating], y: NDArray[np.intp], weight: NDArray[np.float64]
    ) -> None:
        self._slot = slot
        # Rows that no narrower slot could part become one.
        columns = []
        for code, values in zip(slot.codes, X.T, strict=True):
            edges = np.array(sorted({-1, *(code.bounds or ()), *_saturations(code)})) + 1
            columns.append(edges[np.searchsorted(edges, values, "right") - 1])
        grouped = pd.Series(weight).groupby([*columns, y]).sum()
        *self._columns, self._y = grouped.index.to_frame().to_numpy(np.int64).T
        self._weight, self._classes = grouped.to_numpy(), int(y.max()) + 1

    def narrowed(self, max_bits: int | None) -> Slot:
        """Give up the cheapest bits until the budget is met, or without one, until they pay."""
        slot = self._slot
        while max_bits is None or slot.bits > max_bits:
            now, spare = self._errors(slot), slot.bits - (max_bits or 0)
            offers = [
                ((self._errors(each) - now) / min(slot.bits - each.bits, spare), each)
                for at in range(len(slot.codes))
                for each in self._narrower(slot, at)
                if each.bits < slot.bits
            ]
            offers.sort(key=lambda offer: (round(offer[0], _DIGITS), offer[1].bits))
            loss, best = offers[0] if offers else (np.inf, slot)
            if best is slot or (max_bits is None and loss > BIT_PRICE):
                break
            slot = best
        return slot

    def _narrower(self, slot: Slot, at: int) -> Iterator[Slot]:
        """The slot with one code at each smaller width, down to none."""
        code = slot.codes[at]

        def bounded(bounds: Sequence[int]) -> Slot:
            codes = (*slot.codes[:at], replace(code, bounds=tuple(bounds)), *slot.codes[at + 1 :])
            return replace(slot, codes=codes)

        bounds = list(code.bounds or ())
        for last in _saturations(code):
            yield bounded([*(bound for bound in bounds if bound < last), last])
        if code.is_stored and code.feature.operator is not Operator.SUM:
            others = self._cells(bounded(()))
            for bits in reversed(range(1, code.stored_bits)):
                bounds = self._best_bounds(others, at, bounds, (1 << bits) - 1)
                yield bounded(bounds)
        yield bounded(())

    def _best_bounds(
        self, others: NDArray[np.intp], at: int, bounds: list[int], count: int
    ) -> list[int]:
        """The `count` of a feature's bounds that leave the fewest errors, beside `others` cells."""
        # Each run of intervals has errors of its own, so this is a shortest path through the runs.
        intervals = np.searchsorted(bounds, self._columns[at])
        totals = np.zeros((len(bounds) + 2, others.max() + 1, self._classes))
        np.add.at(totals, (intervals + 1, others, self._y), self._weight)
        totals = totals.cumsum(axis=0)
        ends = len(totals)
        right = np.full((ends, ends), -np.inf)  # of the run from one end to another
        for start in range(ends - 1):
            runs = totals[start + 1 :] - totals[start]
            right[start, start + 1 :] = runs.max(axis=2).sum(axis=1)
        best = right[0]
        paths: list[list[int]] = [[]] * ends  # to each end, the cuts of the best way there
        for _ in range(min(count, len(bounds))):
            choices = best[:, None] + right
            best = choices.max(axis=0)
            paths = [[*paths[cut], cut] for cut in choices.argmax(axis=0).tolist()]
        return [bounds[cut - 1] for cut in paths[-1]]

    def _cells(self, slot: Slot) -> NDArray[np.intp]:
        cells = np.zeros(len(self._y), np.intp)
        for code, values in zip(slot.codes, self._columns, strict=True):
            bounds = code.bounds or ()
            cells = pd.factorize(cells * (len(bounds) + 1) + np.searchsorted(bounds, values))[0]
        return cells

    def _errors(self, slot: Slot) -> float:
        cells = self._cells(slot)
        size = (cells.max() + 1) * self._classes
        totals = np.bincount(cells * self._classes + self._y, self._weight, size)
        return float(totals.sum() - totals.reshape(-1, self._classes).max(axis=1).sum())


def _saturations(code: Code) -> list[int]:
    """For a sum, the last bound that each smaller width allows."""
    if code.feature.operator is not Operator.SUM:
        return []
    return [(1 << bits) - 2 for bits in range(1, code.stored_bits)]

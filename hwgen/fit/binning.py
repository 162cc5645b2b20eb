"""Rows as bins between the cuts worth trying, and the way back to a tree on the features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from treegate.hwgen.cost.model import comparator_luts, node_luts, port_luts
from treegate.hwgen.fit.kernels import Nodes, Problem, sort_rows, subtree_ends
from treegate.hwgen.fit.steps import significant_bits, steps_between, threshold_below
from treegate.hwgen.model.tree import LEAF, Tree

# A feature with more distinct values keeps the cheapest cut of each of this many runs of them,
# and the cuts beside its most frequent values.
_RUNS = 512
_FREQUENT = 64
_FLOAT32_BITS = 32


@dataclass(frozen=True)
class Binning:
    """The problem, and for each of its cuts the feature, threshold and way of a gap.

    `subclass` is that of each of the problem's rows, and `merged` the problem's row that each
    given row became.
    """

    problem: Problem
    feature: NDArray[np.intp]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    subclass: NDArray[np.intp]
    merged: NDArray[np.intp]

    def tree(self, problem: Problem, nodes: Nodes) -> Tree:
        """`nodes` as a tree on the features, with the class shares of `problem`'s rows."""
        rows = np.arange(len(problem.labels), dtype=np.int32)
        spans = sort_rows(problem, nodes, rows)
        is_test, ends = nodes >= 0, subtree_ends(nodes)
        right = np.where(is_test, np.roll(ends, -1), LEAF).astype(np.intp)
        totals = np.zeros((len(nodes), problem.classes))
        for node in reversed(range(len(nodes))):
            if is_test[node]:
                totals[node] = totals[node + 1] + totals[right[node]]
            else:
                here = rows[slice(*spans[node])]
                totals[node] = np.bincount(
                    problem.labels[here], problem.weights[here], problem.classes
                )
        weight = totals.sum(axis=1)
        # A leaf's shares must name the class that the search gave it, even with no rows or a tie.
        astray = np.flatnonzero(~is_test & ((totals.argmax(axis=1) != ~nodes) | (weight == 0)))
        totals[astray, ~nodes[astray]] = totals[astray].max(axis=1) * (1 + 1e-9) + 1e-9
        totals[totals.sum(axis=1) == 0] = 1
        cuts = np.maximum(nodes, 0)
        # As in scikit-learn, a gap in a feature that had none goes with the majority.
        had_gaps = np.isin(self.feature[cuts], self.feature[self.missing_left])
        majority_left = np.roll(weight, -1) > weight[right]
        return Tree(
            left=np.where(is_test, np.arange(1, len(nodes) + 1), LEAF),
            right=right,
            feature=self.feature[cuts],
            threshold=self.threshold[cuts],
            missing_left=np.where(had_gaps, self.missing_left[cuts], majority_left),
            shares=totals / totals.sum(axis=1, keepdims=True),
            weight=weight,
        )


def bin_rows(
    X: NDArray[np.float32],
    y: NDArray[np.intp],
    weights: NDArray[np.float64],
    classes: int,
    subclass: NDArray[np.intp] | None = None,
    allowed: Sequence[ArrayLike | None] | None = None,
    widths: Sequence[int | None] | None = None,
) -> Binning:
    """Rows that no cut tells apart become one, in an order that does not depend on the given one.

    Rows of different `subclass` stay apart. `allowed` holds, for each feature, the only steps that
    it may be cut at, or None for any. A feature with gaps is binned twice: with them above every
    value, and with them below. `widths` holds each port's bits, or None for what the values need.
    """
    columns, cuts, first, ports = [], [], [0], []
    for feature, values in enumerate(X.T):
        gaps = np.isnan(values)
        distinct, place = np.unique(values[~gaps], return_inverse=True)
        steps, luts = _cuts_worth_trying(
            distinct.astype(np.float64),
            np.bincount(place, weights[~gaps]),
            None if allowed is None else allowed[feature],
        )
        bins = np.full(len(values), len(steps))
        bins[~gaps] = np.searchsorted(steps, distinct, side="right")[place]
        width = None if widths is None else widths[feature]
        # No test is a feature's last cut, which every row passes.
        views = [(bins, [*steps, np.inf], [*luts, np.inf], False)]
        if gaps.any():
            only_gaps = float(comparator_luts(np.array(1)))
            views = [
                (bins + gaps, [*steps, np.inf, np.inf], [*luts, only_gaps, np.inf], False),
                (np.where(gaps, 0, bins), *views[0][1:3], True),
            ]
        for bins, view_steps, view_luts, missing_left in views:
            columns.append((bins + first[-1]).astype(np.int32))
            first.append(first[-1] + len(view_steps))
            ports.append(port_luts(width or _whole_bits(distinct)))
            view = {"feature": feature, "missing_left": missing_left}
            cuts.append(pd.DataFrame({"step": view_steps, "luts": view_luts, **view}))
    table = pd.concat(cuts)
    subclass = y if subclass is None else subclass
    examples, merged = _merge([*columns, subclass])
    problem = Problem(
        bins=np.column_stack([column[examples] for column in columns]),
        labels=y[examples].astype(np.int32),
        weights=np.bincount(merged, weights).astype(np.float64),
        classes=classes,
        first=np.array(first, dtype=np.int32),
        feature=np.repeat(np.arange(len(columns), dtype=np.int32), np.diff(first)),
        cut_luts=table["luts"].to_numpy(copy=True),
        node_luts=node_luts(classes),
        port_luts=np.array(ports, dtype=np.float64),
    )
    return Binning(
        problem,
        table["feature"].to_numpy(dtype=np.intp),
        threshold_below(table["step"].to_numpy()),
        table["missing_left"].to_numpy(dtype=bool),
        subclass[examples],
        merged,
    )


def _whole_bits(values: NDArray[np.float32]) -> int:
    """The bits before the point in the largest value, up to those of a float32 port."""
    return min(int(np.abs(values).max(initial=0)).bit_length(), _FLOAT32_BITS)


def _merge(columns: Sequence[NDArray[np.integer]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One of each kind of row, in sorted order, and each row's place among those."""
    keys = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        digits = column - column.min()
        base = int(digits.max()) + 1
        if (int(keys.max()) + 1) * base > np.iinfo(np.int64).max:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + digits
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _cuts_worth_trying(
    values: NDArray[np.float64], weights: NDArray[np.floating], allowed: ArrayLike | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Steps between a feature's distinct values, and the LUTs of a comparator with each."""
    steps = steps_between(values) if allowed is None else np.unique(allowed).astype(np.float64)
    bits = significant_bits(steps, whole=bool((values == np.floor(values)).all()))
    # Of the steps that have the same values below them, the cheapest stays.
    below = np.searchsorted(values, steps)
    kept = _cheapest_of_each(below, bits)
    kept = kept[(below[kept] > 0) & (below[kept] < len(values))]
    if len(kept) > _RUNS + 2 * _FREQUENT:
        run = np.arange(len(kept)) * _RUNS // len(kept)
        frequent = np.argsort(-weights, kind="stable")[:_FREQUENT]
        beside_frequent = np.isin(below[kept], [*frequent, *frequent + 1])
        kept = np.union1d(kept[_cheapest_of_each(run, bits[kept])], kept[beside_frequent])
    return steps[kept], comparator_luts(bits[kept])


def _cheapest_of_each(run: NDArray[np.intp], bits: NDArray[np.intp]) -> NDArray[np.intp]:
    """The place of the fewest `bits` in each run. `run` numbers them, and rises."""
    return np.lexsort((bits, run))[np.flatnonzero(np.diff(run, prepend=-1))]

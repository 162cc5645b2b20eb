"""Rows as bins between the cuts worth trying, and the way back to a tree on the features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.cost.model import comparator_luts, node_luts
from treegate.hwgen.fit.kernels import Nodes, Problem, sort_rows, subtree_ends
from treegate.hwgen.fit.steps import significant_bits, steps_between, threshold_below
from treegate.hwgen.model.tree import LEAF, Tree

# A feature with more distinct values keeps the cheapest cut of each of this many runs of them,
# and the cuts beside its most frequent values.
_RUNS = 512
_FREQUENT = 64


@dataclass(frozen=True)
class Binning:
    """The problem, and for each of its cuts the feature, threshold and way of a gap."""

    problem: Problem
    feature: NDArray[np.intp]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]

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
    X: NDArray[np.float32], y: NDArray[np.intp], weights: NDArray[np.float64], classes: int
) -> Binning:
    """Rows that no cut tells apart become one, in an order that does not depend on the given one.

    A feature with gaps is binned twice: with them above every value, and with them below.
    """
    columns, cuts, first = [], [], [0]
    for feature, values in enumerate(X.T.astype(np.float64)):
        gaps = np.isnan(values)
        steps, luts = _cuts_worth_trying(values[~gaps], weights[~gaps])
        bins = np.searchsorted(steps, values, side="right")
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
            view = {"feature": feature, "missing_left": missing_left}
            cuts.append(pd.DataFrame({"step": view_steps, "luts": view_luts, **view}))
    table = pd.concat(cuts)
    grouped = pd.Series(weights).groupby([*columns, y]).sum()
    keys = grouped.index.to_frame().to_numpy(dtype=np.int32)
    problem = Problem(
        bins=np.ascontiguousarray(keys[:, :-1]),
        labels=keys[:, -1].copy(),
        weights=np.array(grouped, dtype=np.float64),
        classes=classes,
        first=np.array(first, dtype=np.int32),
        feature=np.repeat(np.arange(len(columns), dtype=np.int32), np.diff(first)),
        cut_luts=table["luts"].to_numpy(copy=True),
        node_luts=node_luts(classes),
    )
    return Binning(
        problem,
        table["feature"].to_numpy(dtype=np.intp),
        threshold_below(table["step"].to_numpy()),
        table["missing_left"].to_numpy(dtype=bool),
    )


def _cuts_worth_trying(
    values: NDArray[np.float64], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Steps between a feature's values, and the LUTs of a comparator with each."""
    distinct, place = np.unique(values, return_inverse=True)
    steps = steps_between(distinct)
    bits = significant_bits(steps, whole=bool((distinct == np.floor(distinct)).all()))
    if len(steps) > _RUNS + 2 * _FREQUENT:
        run = np.arange(len(steps)) * _RUNS // len(steps)
        cheapest = np.lexsort((bits, run))[np.searchsorted(run, np.arange(_RUNS))]
        frequent = np.argsort(-np.bincount(place, weights), kind="stable")[:_FREQUENT]
        kept = np.unique(np.clip([*cheapest, *frequent, *frequent - 1], 0, len(steps) - 1))
        steps, bits = steps[kept], bits[kept]
    return steps, comparator_luts(bits)

"""Settling an ensemble's ties as its library does.

Where two classes tie, as 1/3 + 2/3 does with 1, the library's own rounding picks the winner. No
number of bits repeats that, but moving a leaf value in its last bits does.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.ensemble import MOST_FRACTION_BITS, Trees
from treegate.hwgen.model.tree import leaves_reached

_ROUNDS = 50


def settled(
    trees: Trees, rows: NDArray[np.float32], wanted: NDArray[np.intp], fewest_bits: int
) -> Trees:
    """`trees`, whose leaf values are rounded to `fewest_bits` fraction bits or more, with those
    `rows` that miss their `wanted` class only by that rounding given it, if that can be done."""
    classes = trees[0].shares.shape[1]
    values = np.unique(np.concatenate([tree.shares for tree in trees]))
    exact = (
        b for b in range(fewest_bits, MOST_FRACTION_BITS) if not (np.ldexp(values, b) % 1).any()
    )
    unit = 2.0 ** -next(exact, MOST_FRACTION_BITS)
    tolerance = len(trees) * 2.0**-fewest_bits
    leaves = [leaves_reached(tree, rows) for tree in trees]
    shares = [tree.shares.copy() for tree in trees]

    def sums(chosen: NDArray[np.intp]) -> NDArray[np.float64]:
        total = np.zeros((len(chosen), classes))
        for scores, reached in zip(shares, leaves, strict=True):
            total += scores[reached[chosen]]
        return total

    everything = np.arange(len(rows))
    totals = sums(everything)
    ranked = np.sort(totals, axis=1)
    within_reach = ranked[:, -1] - totals[everything, wanted] <= tolerance
    tied = np.flatnonzero(within_reach & (ranked[:, -1] - ranked[:, -min(2, classes)] <= tolerance))
    # Moving a leaf that few tied rows share upsets few others. One that was moved is tried less.
    sharing = [np.bincount(r[tied], minlength=len(s)) for r, s in zip(leaves, shares, strict=True)]
    for _ in range(_ROUNDS):
        wrong = tied[sums(tied).argmax(axis=1) != wanted[tied]]
        if not len(wrong):
            return tuple(replace(t, shares=s) for t, s in zip(trees, shares, strict=True))
        for row in wrong.tolist():
            (total,) = sums(np.array([row]))
            if total.argmax() != wanted[row]:
                tree = min(range(len(trees)), key=lambda at: sharing[at][leaves[at][row]])
                leaf, loses_ties = leaves[tree][row], total.argmax() < wanted[row]
                lacking = total.max() - total[wanted[row]] + unit * loses_ties
                shares[tree][leaf, wanted[row]] += lacking
                sharing[tree][leaf] += 1
    return trees

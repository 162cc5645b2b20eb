"""An ensemble as logic: each tree names its outcome, whose scores are looked up and added."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.logic.arithmetic import Arithmetic, Number
from treegate.hwgen.logic.codes import cheap_codes
from treegate.hwgen.logic.graph import FALSE, TRUE
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel

# The signals that spell a code, and a value for each code.
_Table = tuple[Number, NDArray[np.int64]]


def outcome_codes(tree: IntegerModel, scores: NDArray[np.int64]) -> dict[int, int]:
    """A code for each outcome. A tree with a few bits of score spells those, and needs no table."""
    terms = scores - scores.min(axis=0)
    scored = np.flatnonzero(terms.any(axis=0))
    if len(scored) == 1:
        values = terms[:, scored[0]] // np.gcd.reduce(terms[:, scored[0]])
        if int(values.max()).bit_length() <= min(tree.class_width, 3):
            return dict(enumerate(values.tolist()))
    return cheap_codes(tree, decoded=False) or {outcome: outcome for outcome in range(len(scores))}


def winning_class(
    arithmetic: Arithmetic,
    model: IntegerEnsemble,
    codes: Sequence[Mapping[int, int]],
    spelled: Sequence[Number],
) -> Number:
    """The class with the first highest sum, given the signals that spell each tree's code."""
    lowest = np.sum([scores.min(axis=0) for scores in model.scores], axis=0)
    highest = np.sum([scores.max(axis=0) for scores in model.scores], axis=0)

    def total(index: int, constant: int) -> Number:
        """A class's sum above its lowest, plus `constant`."""
        tables = []
        for scores, code, bits in zip(model.scores, codes, spelled, strict=True):
            if np.ptp(scores[:, index]):
                term = scores[list(code), index] - scores[:, index].min()
                table = _filled(dict(zip(code.values(), term.tolist(), strict=True)), len(bits))
                tables.append((bits, table))
        terms = [
            arithmetic.lookup(f"class{index}_term{number}", *table)
            for number, table in enumerate(_joined(tables, arithmetic.lut_size))
        ]
        largest = int(highest[index] - lowest[index]) + constant
        return arithmetic.add(f"class{index}", terms, constant, largest)

    if model.classes > 2:
        sums = [total(c, int(lowest[c] - lowest.min())) for c in range(model.classes)]
        return arithmetic.arg_max(sums, model.class_width)
    # The first class scores 0. With the right constant, the second's passing 0 is a carry.
    if lowest[1] > 0 or highest[1] <= 0:
        return [TRUE if lowest[1] > 0 else FALSE]
    needed = int(1 - lowest[1])
    place = int(max(highest[1], needed)).bit_length()
    return [total(1, (1 << place) - needed)[place]]


def _joined(tables: Sequence[_Table], lut_size: int) -> list[_Table]:
    """Tables whose codes fit one LUT together become one table of their sums, to save adders."""
    by_width: defaultdict[int, list[_Table]] = defaultdict(list)
    for code, values in sorted(tables, key=lambda table: -len(table[0])):
        if fitting := [width for width in range(lut_size - len(code) + 1) if by_width[width]]:
            other, others = by_width[fitting[-1]].pop()
            code, values = other + code, np.add.outer(values, others).ravel()
        by_width[len(code)].append((code, values))
    return [table for group in by_width.values() for table in group]


def _filled(values: Mapping[int, int], width: int) -> NDArray[np.int64]:
    """A table by code. Unused codes repeat their neighbours, so that fewer bits matter."""
    table = np.full(1 << width, -1)
    table[list(values)] = list(values.values())
    for bit in reversed(range(width)):
        table = np.where(table < 0, table[np.arange(len(table)) ^ 1 << bit], table)
    return table

"""The codes of a user's categorical feature."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.importers.derived import Lookup, Replace, unseen
from treegate.hwgen.importers.imported import Member, RawColumn
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.sets import SetTest, order_codes
from treegate.hwgen.model.tree import LEAF


class Vocabulary:
    """What a column that is read as text can hold, to a model and in flows as they are read.

    `probes` are the values that the model knows, then a gap, then an unseen value. `spell` gives
    such values as a reader of flows does, which has one spelling for a gap and for `-`.
    """

    def __init__(self, source: RawColumn, spell: Callable[[list[Any]], list[str]]) -> None:
        known = [value for value in source.named if not pd.isna(value)]
        gap = next((value for value in source.named if pd.isna(value)), np.nan)
        self.probes = np.array([*known, gap, unseen(known)], object if source.is_text else float)
        self.spellings = spell([*map(str, known), None])
        self.fitted_on_gaps = _fitted_on_gaps(source)
        # For each spelling, the first of the probes that have it.
        self.first = {word: at for at, word in reversed(list(enumerate(self.spellings)))}

    def for_model(self, column: pd.Series[str]) -> NDArray[Any]:
        """A column as it was read, in the model's own spellings."""
        codes, words = pd.factorize(column)
        own = [self.probes[self.first[word]] if word in self.first else word for word in words]
        return np.array(own, dtype=self.probes.dtype)[codes]


def _fitted_on_gaps(source: RawColumn) -> bool:
    """Whether training gave a gap a category of its own."""
    keys = [key for step in source.steps if isinstance(step, Lookup) for key in step.keys]
    fills = [s.new for s in source.steps if isinstance(s, Replace) and s.own_category]
    return any(pd.isna(key) or key in fills for key in keys)


def coded(
    members: Sequence[Member], place: int, column: Column, words: Vocabulary, fixed: bool
) -> tuple[list[Member], Column]:
    """The members with their tests of one column moved from its probes to its codes, and the
    column with its categories. A `fixed` column keeps those that it has."""
    reached = _reached(members, place, len(words.probes))
    gap, rest = len(words.probes) - 2, len(words.probes) - 1

    def alike(one: int, other: int) -> bool:
        return np.array_equal(reached[:, one], reached[:, other])

    for at, spelling in enumerate(words.spellings):
        first = words.first[spelling]
        if not alike(at, first) and (at != gap or words.fitted_on_gaps):
            other = "a gap" if at == gap else repr(words.probes[at])
            raise ValueError(
                f"the model tells {words.probes[first]!r} from {other} in {column.name!r}, but in "
                f"flows both are read as {spelling!r}; give one of them another name and fit again"
            )
    if fixed:
        for spelling, at in words.first.items():
            if spelling not in column.categories and not alike(at, rest):
                raise ValueError(
                    f"the model tests {column.name!r} for {spelling!r}, but the core has no code "
                    "for that"
                )
        order = [*(words.first.get(word, rest) for word in column.categories), rest]
    else:
        kept = [at for at in sorted(words.first.values()) if at != gap or not alike(gap, rest)]
        order = np.array([*kept, rest])[order_codes(reached[:, [*kept, rest]])].tolist()
        column = replace(column, categories=tuple(words.spellings[at] for at in order[:-1]))

    def recoded(test: SetTest) -> SetTest:
        return SetTest.of_codes(test.goes_left(np.array(order, dtype=np.float64), False))

    return [
        Member(tree, {n: recoded(t) if tree.feature[n] == place else t for n, t in sets.items()})
        for tree, sets in members
    ], column


def _reached(members: Sequence[Member], place: int, count: int) -> NDArray[np.bool_]:
    """For both sides of each test of a column, which of its `count` probes can get there."""
    rows, probes = [], np.arange(count, dtype=np.float64)
    for tree, sets in members:
        reach = {0: np.ones(count, dtype=bool)}
        for node in np.flatnonzero(tree.left != LEAF).tolist():
            left = right = reach.pop(node)
            if tree.feature[node] == place:
                goes_left = sets[node].goes_left(probes, False)
                left, right = left & goes_left, right & ~goes_left
                rows += [left, right]
            reach[tree.left[node]], reach[tree.right[node]] = left, right
    return np.array(rows, dtype=bool).reshape(-1, count)

"""An imported model as trees on the raw columns, which a core can equal.

Each test is asked which raw values it sends left. That takes in every step before the trees, and
gives a threshold, or a set where the answer changes more than once.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.fit.snap import snap
from treegate.hwgen.importers.derived import TO_FLOAT32, Derived, Floats
from treegate.hwgen.importers.imported import Imported, Member
from treegate.hwgen.importers.ties import settled
from treegate.hwgen.importers.words import Vocabulary, coded
from treegate.hwgen.model.ensemble import Trees, check_model_size, rounded
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.sets import SetTest, lower_sets
from treegate.hwgen.model.tree import LEAF, MAX_NODES, Tree

# Fraction bits of an ensemble's leaf values.
_FEWEST_BITS, _FEWEST_CHEAP_BITS = 16, -4
# Values of set tests that `snap` may hold in memory. Past this it leaves the thresholds alone.
_MOST_MEMBERSHIPS = 1 << 27
_MOST_DECIMALS = 9


@dataclass(frozen=True)
class Folded:
    """`members` test `columns`, which are the original's sources, rounded to float32 or coded."""

    original: Imported
    members: Sequence[Member]
    columns: Sequence[Column]

    def for_hardware(
        self, rows: Floats, wanted: NDArray[np.intp], cheap: bool, most_nodes: int = MAX_NODES
    ) -> Trees:
        """Trees of plain thresholds that give coded `rows` their `wanted` classes, if any can.

        If `cheap`, thresholds and leaf values move as far as that allows. Sets that take more than
        `most_nodes` raise `OutgrownError`.
        """
        original, members, singles = self.original, self.members, rows.astype(np.float32)
        whole = [column.kind != "real" for column in self.columns]
        has_sets = any(member.sets for member in members)
        if len(members) == 1 and not original.last_wins_ties:
            tree, sets = members[0]
            members = [Member(replace(tree, shares=tree.shares + original.base), sets)]
        if cheap and has_sets:
            members = _snapped_around_sets(members, singles, whole)
        trees = self._lowered(members, most_nodes)
        if len(trees) > 1 or original.last_wins_ties:
            bits = _FEWEST_CHEAP_BITS if cheap else _FEWEST_BITS
            trees = rounded(trees, original.base, singles, wanted, bits, original.last_wins_ties)
            trees = trees if cheap else settled(trees, singles, wanted, _FEWEST_BITS)
        return snap(trees, singles, whole) if cheap and not has_sets else trees

    def _lowered(self, members: Sequence[Member], most_nodes: int) -> Trees:
        trees, nodes, gaps = [], 0, [column.gaps for column in self.columns]
        for tree, sets in members:
            trees.append(lower_sets(tree, sets, gaps, most_nodes - nodes))
            nodes += len(trees[-1].left)
        check_model_size(len(trees), nodes, len(self.original.classes))
        return tuple(trees)


def fold(
    original: Imported,
    columns: Sequence[Column],
    seen: Mapping[int, Floats],
    words: Mapping[int, Vocabulary] = {},
    fixed: bool = False,
) -> Folded:
    """`original` on `columns`, one for each of its sources.

    By a column's place, `seen` has the numbers that the data holds, and `words` what a text column
    can hold. Unless the columns are `fixed`, text gets codes in a cheap order, and a column that a
    tree tests for gaps alone gets a missing flag.
    """
    members = _on_sources(original, columns, seen, words)
    columns = list(columns)
    for place, vocabulary in words.items():
        members, columns[place] = coded(members, place, columns[place], vocabulary, fixed)
    if not fixed:
        for place in {place for tree, _ in members for place in _tested_for_gaps(tree)}:
            columns[place] = replace(columns[place], gaps=True)
    return Folded(original, members, columns)


def _tested_for_gaps(tree: Tree) -> list[int]:
    """The feature of each test that sends every number one way, and a gap the other."""
    splits_none = (tree.left != LEAF) & ~(np.abs(tree.threshold) < FLOAT32_MAX)
    parts_gaps = splits_none & (tree.missing_left != (tree.threshold > 0))
    return list(tree.feature[parts_gaps].tolist())


def _on_sources(
    original: Imported,
    columns: Sequence[Column],
    seen: Mapping[int, Floats],
    words: Mapping[int, Vocabulary],
) -> list[Member]:
    """The members with each test on its source. Text is numbered as in its vocabulary."""
    place_of = {number: place for place, number in enumerate(original.sources)}
    places = np.array([place_of[column.source] for column in original.columns])
    tests = defaultdict(list)
    for number, member in enumerate(original.members):
        for node in np.flatnonzero(member.tree.left != LEAF).tolist():
            tests[int(member.tree.feature[node])].append((number, node, member.test(node)))

    thresholds = [tree.threshold.copy() for tree, _ in original.members]
    gaps_left = [tree.missing_left.copy() for tree, _ in original.members]
    sets: list[dict[int, SetTest]] = [{} for _ in original.members]
    for feature, nodes in tests.items():
        derived, place = original.columns[feature], int(places[feature])
        has_sets = any(node in original.members[number].sets for number, node, _ in nodes)
        if not (derived.steps or has_sets or original.tests_float64):
            continue
        if not original.tests_float64:
            derived = derived.then(TO_FLOAT32)
        if place in words:
            probes = words[place].probes
            cells = _Cells(derived, np.arange(0.5, len(probes) - 1, dtype=np.float64), probes)
        else:
            cuts = np.unique([cut for *_, test in nodes for cut in test.cuts])
            named = original.sources[derived.source].named
            cells = _number_cells(
                derived, cuts, columns[place], named, seen.get(place, np.zeros(0))
            )
        on_source = cache(cells.test)
        for number, node, test in nodes:
            raw, gaps_left[number][node] = on_source(test, bool(gaps_left[number][node]))
            if place in words or raw.threshold is None:
                thresholds[number][node], sets[number][node] = 0, raw
            else:
                thresholds[number][node] = raw.threshold
    members = []
    for at, (tree, _) in enumerate(original.members):
        feature_now = places[np.where(tree.left == LEAF, 0, tree.feature)]
        now = replace(tree, feature=feature_now, threshold=thresholds[at])
        members.append(Member(replace(now, missing_left=gaps_left[at]), sets[at]))
    return members


class _Cells:
    """A raw column cut so finely that no test on `derived` parts a cell. `probes` are a value from
    each cell: one up to each of `cuts`, and one above them."""

    def __init__(self, derived: Derived, cuts: Floats, probes: NDArray[Any]) -> None:
        self._cuts = cuts
        self._values = derived.apply(np.append(probes, np.nan))

    def test(self, test: SetTest, missing_left: bool) -> tuple[SetTest, bool]:
        """The same test on the raw column, and whether a raw gap goes left."""
        left = test.goes_left(self._values, missing_left)
        return SetTest.of_cells(self._cuts, left[:-1]), bool(left[-1])


def _number_cells(
    derived: Derived, cuts: Floats, column: Column, named: list[Any], seen: Floats
) -> _Cells:
    cuts = derived.raw_cuts(cuts)
    # A field of a stated width has no negative values, and a test for them would add a sign bit.
    unsigned = column.low >= 0 and (column.layout_width or isinstance(column.width, int))
    lowest = 0 if unsigned and derived.steps else -FLOAT32_MAX
    cuts = cuts[(lowest <= cuts) & (cuts < FLOAT32_MAX)]
    if column.kind != "real":
        cuts = np.unique(np.floor(cuts))
    probes = np.append(cuts, FLOAT32_MAX)
    known = np.append(np.array(named, dtype=np.float64), seen)
    cuts = _on_float32(cuts, _likely_values(cuts, np.unique(known[~np.isnan(known)])))
    holds_values = np.diff(cuts, prepend=-np.inf) > 0
    halfway = 0.5 if column.kind != "real" else 0.0
    return _Cells(derived, cuts[holds_values] + halfway, probes[np.append(holds_values, True)])


def _likely_values(cuts: Floats, values: Floats) -> Floats:
    """`values`, and if they have only a few decimals, the other such numbers beside `cuts`.

    A threshold halfway between 0.29 and 0.31 is within rounding of the 0.3 that a later flow has.
    """
    for decimals in range(1, _MOST_DECIMALS + 1):
        if len(values) and np.array_equal(values.round(decimals), values):
            others = cuts.round(decimals)
            return np.union1d(values, others[~np.isin(np.float32(others), np.float32(values))])
    return values


def _on_float32(cuts: Floats, values: Floats) -> Floats:
    """For each cut the last float32 at or below it, as ports carry values rounded to float32.

    One float32 stands for numbers on both sides of a cut. It goes the way of the rising `values`
    that round to it, and if there are none, its own way.
    """
    single = cuts.astype(np.float32)
    passes = single <= cuts
    if len(values):
        singles = values.astype(np.float32)
        nearest = np.minimum(np.searchsorted(singles, single), len(values) - 1)
        passes = np.where(singles[nearest] == single, values[nearest] <= cuts, passes)
    return np.where(passes, single, np.nextafter(single, np.float32(-np.inf))).astype(np.float64)


def _snapped_around_sets(
    members: Sequence[Member], rows: NDArray[np.float32], whole: list[bool]
) -> Sequence[Member]:
    """`snap` before lowering, so that the copies of a subtree stay alike. Meanwhile each set test
    stands as a test of a further column, which holds its answers."""
    keys = [
        {n: (int(tree.feature[n]), test, bool(tree.missing_left[n])) for n, test in sets.items()}
        for tree, sets in members
    ]
    distinct = dict.fromkeys(key for by_node in keys for key in by_node.values())
    if len(distinct) * len(rows) > _MOST_MEMBERSHIPS:
        return members
    place_of = {key: place for place, key in enumerate(distinct, start=len(whole))}
    goes_right = [~test.goes_left(rows[:, feature], gap) for feature, test, gap in distinct]
    trees = []
    for (tree, _), by_node in zip(members, keys, strict=True):
        feature, threshold = tree.feature.copy(), tree.threshold.copy()
        feature[list(by_node)] = [place_of[key] for key in by_node.values()]
        threshold[list(by_node)] = 0.5
        trees.append(replace(tree, feature=feature, threshold=threshold))
    moved = snap(tuple(trees), np.column_stack([rows, *goes_right]), whole + [True] * len(distinct))
    return [
        Member(replace(tree, threshold=snapped.threshold), sets)
        for (tree, sets), snapped in zip(members, moved, strict=True)
    ]

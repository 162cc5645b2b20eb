"""Finding the tests for sets of values that a tree spells out as thresholds.

Tests of one input that follow each other cut its range into *runs*, each of which leads to a
subtree. Where many runs lead to equal subtrees, one signal can say whether the word is in any of
them, and one copy of the subtree is enough. For a word of up to six bits, that signal is one LUT.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from treegate.hwgen.logic.comparators import Comparators
from treegate.hwgen.logic.graph import FALSE, TRUE, Graph, Mux
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.ports import IntegerInput
from treegate.hwgen.model.tree import LEAF

# A set's members are looked up in this many low bits of a word at most.
_WIDEST = 16
_ONE_LUT = 6
# In a wider word, sets of ranges pay once they save this many copies. Single values always do.
_FEWEST_COPIES = 3


class Members(NamedTuple):
    """A set of an input's ordinals. The lowest is in it if `from_lowest`, and that changes on
    reaching each of `changes`."""

    feature: int
    from_lowest: bool
    changes: tuple[int, ...]
    has_gap: bool


@dataclass(frozen=True)
class Membership:
    """Stands in for the `Comparators` of a one-bit input that is set for a set's members."""

    signal: int

    def goes_right(self, bound: int, missing_left: bool, open_bits: int) -> list[int]:
        return [self.signal]


class _Run(NamedTuple):
    """The ordinals from `low` to `high`, and the node that they reach."""

    low: int
    high: int
    node: int


def with_sets(
    graph: Graph, comparators: list[Comparators], model: IntegerModel
) -> tuple[list[Comparators | Membership], IntegerModel]:
    """An equal model in which each set that pays is a test of a further input, and the
    comparators of all its inputs. A model without such sets is given back as it is."""
    kinds = _subtree_kinds(model)
    inputs: dict[Members, int] = {}
    rows = []
    # A new node: the sets still to test, each with its members' subtree, and then the old node.
    # An old node that is *inner* continues its parent's runs, which have been looked at.
    pending: list[tuple[list[tuple[Members, int]], int, bool]] = [([], 0, False)]
    for sets, node, inner in pending:
        if not (sets or inner or model.left[node] == LEAF):
            sets, node = _sets_at(model, kinds, node)
        if sets:
            (members, inside), *others = sets
            feature = inputs.setdefault(members, len(model.inputs) + len(inputs))
            rows.append((len(pending), len(pending) + 1, feature, 0, False, 0))
            pending += [(others, node, False), ([], inside, False)]
        elif model.left[node] == LEAF:
            rows.append((LEAF, LEAF, 0, 0, False, model.verdict[node]))
        else:
            test = model.feature[node], model.bound[node], model.missing_left[node]
            rows.append((len(pending), len(pending) + 1, *test, 0))
            for child in (model.left[node], model.right[node]):
                pending.append(([], child, model.feature[child] == model.feature[node]))
    if not inputs:
        return [*comparators], model
    flags = tuple(IntegerInput("set", "set", 1) for _ in inputs)
    signals = [_membership(graph, comparators[m.feature], model, m) for m in inputs]
    arrays = zip(*rows, strict=True)
    rewritten = IntegerModel(model.inputs + flags, model.classes, *arrays)
    return [*comparators, *map(Membership, signals)], rewritten


def _subtree_kinds(model: IntegerModel) -> list[int]:
    """A number for each node, the same for nodes with equal subtrees."""
    kinds, known = [0] * len(model.left), dict[object, int]()
    for node in reversed(range(len(kinds))):
        key: object = model.verdict[node]
        if model.left[node] != LEAF:
            feature = model.feature[node]
            gap_left = model.missing_left[node] and bool(model.inputs[feature].missing_port)
            children = kinds[model.left[node]], kinds[model.right[node]]
            key = feature, model.bound[node], gap_left, children
        kinds[node] = known.setdefault(key, len(known))
    return kinds


def _runs(model: IntegerModel, kinds: list[int], start: int) -> tuple[list[_Run], int]:
    """The rising runs of the tests from `start` on, and the node that a gap reaches."""
    feature = model.feature[start]

    def continues(node: int) -> bool:
        return model.left[node] != LEAF and model.feature[node] == feature

    runs: list[_Run] = []
    pending = [_Run(*model.inputs[feature].ends, start)]
    while pending:
        low, high, node = run = pending.pop()
        if low > high:
            continue
        if continues(node):
            bound = model.bound[node]
            pending.append(_Run(max(low, bound + 1), high, model.right[node]))
            pending.append(_Run(low, min(high, bound), model.left[node]))
        elif runs and kinds[runs[-1].node] == kinds[node]:
            runs[-1] = runs[-1]._replace(high=high)
        else:
            runs.append(run)
    gap = start
    while continues(gap):
        gap = model.left[gap] if model.missing_left[gap] else model.right[gap]
    return runs, gap


def _sets_at(
    model: IntegerModel, kinds: list[int], start: int
) -> tuple[list[tuple[Members, int]], int]:
    """The sets to test in place of the tests from `start` on, each with the node that its members
    reach, and the node that all else reaches. If sets do not pay: none, and `start`."""
    feature = model.feature[start]
    source, (runs, gap) = model.inputs[feature], _runs(model, kinds, start)
    by_kind: defaultdict[int, list[_Run]] = defaultdict(list)
    for run in runs:
        by_kind[kinds[run.node]].append(run)
    copies = len(runs) - len(by_kind)
    if not copies or source.sign_magnitude or runs[1].low < 0 or runs[-1].low > 1 << _WIDEST:
        return [], start
    rest = max(by_kind.values(), key=lambda some: sum(run.high - run.low + 1 for run in some))[0]
    del by_kind[kinds[rest.node]]
    single = all(run.low == run.high for some in by_kind.values() for run in some)
    if not (single or source.width <= _ONE_LUT or copies >= _FEWEST_COPIES):
        return [], start

    reached = {kind: some[0].node for kind, some in by_kind.items()}
    if source.missing_port and kinds[gap] != kinds[rest.node]:
        reached.setdefault(kinds[gap], gap)
    lowest, highest = source.ends
    sets = []
    for kind, node in reached.items():
        edges = [edge for run in by_kind[kind] for edge in (run.low, run.high + 1)]
        changes = tuple(edge for edge in edges if lowest < edge <= highest)
        has_gap = bool(source.missing_port) and kinds[gap] == kind
        sets.append((Members(feature, lowest in edges, changes, has_gap), node))
    return sets, rest.node


def _membership(
    graph: Graph, comparators: Comparators, model: IntegerModel, members: Members
) -> int:
    """The signal that is set for a set's members: a decision diagram on the word's low bits."""
    source, changes = model.inputs[members.feature], members.changes
    name = f"{source.port}_in_set"

    def side(ordinal: int) -> int:
        return TRUE if members.from_lowest == (bisect_right(changes, ordinal) % 2 == 0) else FALSE

    def among(low: int, bits: int) -> int:
        """For a word that is known to be one of the `2 ** bits` ordinals from `low` up."""
        if bisect_right(changes, low) == bisect_left(changes, low + (1 << bits)):
            return side(low)
        halves = among(low + (1 << bits - 1), bits - 1), among(low, bits - 1)
        return graph.signal(name, Mux(graph.bit(source.port, bits - 1), *halves))

    def above(bound: int) -> int:
        """Whether the word passes `bound`. A gap is seen to afterwards."""
        return comparators.goes_right(bound, True, source.width)[0]

    magnitude = source.width - source.signed
    bits = magnitude if magnitude <= _ONE_LUT else max(max(changes, default=0) - 1, 0).bit_length()
    signal = among(0, bits)
    if bits < magnitude:
        signal = graph.signal(name, Mux(above((1 << bits) - 1), side(1 << bits), signal))
    if source.signed:
        signal = graph.signal(name, Mux(graph.bit(source.port, magnitude), side(-1), signal))
    if source.missing_port:
        gap = TRUE if members.has_gap else FALSE
        signal = graph.signal(name, Mux(graph.bit(source.missing_port, 0), gap, signal))
    return signal

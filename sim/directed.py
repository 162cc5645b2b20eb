"""Flows aimed at a tree's corners, and how many of those corners a set of flows reaches."""

import random
import warnings
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.interface import Interface
from treegate.sim.regions import GAP, Region, Regions, Span, narrowed, regions_of, words_at

RANDOM_FLOWS = 128
# Past this many pairs of leaves, a test is taken to decide nothing; it still gets its flows.
_MOST_PAIRS = 20_000

Ranks = tuple[int, ...]  # a rank for each input, then 1 for each input that is missing


@dataclass(frozen=True)
class Coverage:
    """Counts what flows can reach. A threshold is hit by the words on both sides of it."""

    leaves_hit: int
    leaves: int
    thresholds_hit: int
    thresholds: int


def directed_words(design: Design) -> NDArray[np.uint64]:
    """Port words, a row for each flow, that are the same on every call. The first are all zero."""
    points: list[Ranks] = []
    chance = random.Random(0)
    for regions in regions_of(design):
        points += [*_at_leaves(regions, chance), *_at_tests(regions, chance)]
    points += _extremes(regions, chance)
    points += [_inside(regions.everything, chance) for _ in range(RANDOM_FLOWS)]
    chance.shuffle(points)
    return distinct(np.pad(_words(design.interface, points), ((1, 0), (0, 0))))


def outermost_words(interface: Interface) -> NDArray[np.uint64]:
    """The flow with every port and flag at its lowest, and the flow with each at its highest."""
    highest = [(1 << port.width) - 1 for port in interface.inputs] + [1] * len(interface.inputs)
    return _words(interface, [(0,) * len(highest), tuple(highest)])


def distinct(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The first of each set of equal rows, in order."""
    return words[np.sort(np.unique(words, axis=0, return_index=True)[1])]


def coverage(design: Design, words: NDArray[np.uint64]) -> Coverage:
    """Measured on the paths that scikit-learn takes, not on where the flows were aimed."""
    rows, members = design.interface.decode(words), getattr(design.model, "estimators_", None)
    trees = zip(members or [design.model], regions_of(design), strict=True)
    counts = [astuple(_covered(model, regions, rows, words)) for model, regions in trees]
    return Coverage(*map(sum, zip(*counts, strict=True)))


def _covered(
    model: Any, regions: Regions, rows: NDArray[np.float64], words: NDArray[np.uint64]
) -> Coverage:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        visits = model.decision_path(rows).tocsc()
    leaves = [visits.indptr[leaf] < visits.indptr[leaf + 1] for leaf, _ in regions.leaves()]
    thresholds = []
    for node, _ in regions.thresholds():
        feature, last = regions.feature[node], regions.last_left[node]
        visitors = visits.indices[visits.indptr[node] : visits.indptr[node + 1]]
        seen = words[visitors[~np.isnan(rows[visitors, feature])], feature]
        sides = words_at(regions.inputs[feature], np.array([last, last + 1], dtype=np.uint64))
        thresholds.append(all(word in seen for word in sides))
    return Coverage(int(sum(leaves)), len(leaves), sum(thresholds), len(thresholds))


def _at_leaves(regions: Regions, chance: random.Random) -> Iterator[Ranks]:
    for _, region in regions.leaves():
        yield _inside(region, chance)


def _at_tests(regions: Regions, chance: random.Random) -> Iterator[Ranks]:
    """At each test: the words on both sides of its threshold, and a gap, if they get there."""
    highest: dict[int, Ranks] = {}
    for node, region in regions.walk():
        if node not in regions.last_left:
            continue
        feature, last = regions.feature[node], regions.last_left[node]
        low, high, gap = region[feature]
        sides = [Span(rank, rank, False) for rank in (last, last + 1) if low <= rank <= high]
        for side in sides + [GAP] * gap:
            at_test = narrowed(region, feature, side)
            decisive = _decisive(regions, node, at_test)
            point = _inside(decisive or at_test, chance)
            yield point
            is_highest = last >= highest.get(feature, point)[feature]
            if decisive and side.high == last and is_highest:
                highest[feature] = point

    # Each bit of a port gets a chance to change a verdict, so that a miswired one shows.
    for feature, point in highest.items():
        for bit in range(regions.inputs[feature].width):
            # Set a clear bit of the last rank to go left, or clear a set one just past it.
            is_set = (point[feature] >> bit) & 1
            rank = (point[feature] + is_set) ^ (1 << bit)
            yield (*point[:feature], rank & regions.everything[feature].high, *point[feature + 1 :])


def _decisive(regions: Regions, node: int, region: Region) -> Region | None:
    """A part of `region` to which the node's two sides give different verdicts. Anywhere else, a
    flow that took the wrong side would go unseen."""
    pairs = (
        (regions.verdict[one] != regions.verdict[other], shared)
        for one, part in regions.leaves(regions.left[node], region)
        for other, shared in regions.leaves(regions.right[node], part)
    )
    return next((shared for differ, shared in islice(pairs, _MOST_PAIRS) if differ), None)


def _extremes(regions: Regions, chance: random.Random) -> Iterator[Ranks]:
    """Each port's ends, and the middle where a sign changes: on all ports, then on each alone."""
    ends = [(0, span.high // 2, span.high // 2 + 1, span.high) for span in regions.everything]
    for ranks in zip(*ends, strict=True):
        yield ranks + (0,) * len(ranks)
    for feature, ranks in enumerate(ends):
        for rank in ranks:
            yield _inside(narrowed(regions.everything, feature, Span(rank, rank, False)), chance)


def _inside(region: Region, chance: random.Random) -> Ranks:
    """A random flow in a region, as likely to be near an edge as far from it."""
    ranks, gaps = [], []
    for low, high, gap in region:
        step = chance.getrandbits(chance.randint(0, max(high - low, 0).bit_length()))
        near_edge = min(low + step, high) if chance.random() < 0.7 else max(high - step, low)
        ranks.append(near_edge if low <= high else chance.getrandbits(1))
        gaps.append(int(gap and (low > high or chance.random() < 0.2)))
    return (*ranks, *gaps)


def _words(interface: Interface, points: list[Ranks]) -> NDArray[np.uint64]:
    table = np.array(points, dtype=np.uint64)
    columns = [
        table[:, len(interface.inputs) + field.input]
        if field.is_flag
        else words_at(interface.inputs[field.input], table[:, field.input])
        for field in interface.fields
    ]
    return np.stack(columns, axis=1)

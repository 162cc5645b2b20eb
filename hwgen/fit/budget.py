"""Picking the best tree within a LUT budget, by three ever slower and truer measures of size.

A tree's *estimated* size is the sum of fitting's prices. Its *mapped* size is that of treegate's
own cover, which takes milliseconds for each LUT. Its *counted* size is synthesis's, which takes
seconds and alone decides.
"""

import logging
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from treegate.hwgen.fit.explorer import Candidate
from treegate.hwgen.model.ensemble import Trees

log = logging.getLogger(__name__)

type Count = Callable[[Trees], int]

# Added to sizes, so that a ratio with none is defined.
_PADDING = 0.4
# The mapped size strays from the estimated one by about this many times its square root.
_SCATTER = 0.45
# The estimate is scaled by this many of the latest mappings.
_REMEMBERED = 6
# One offer of trees maps about this many LUTs at most, and no more than so many trees.
_LUTS_MAPPED, _TREES_MAPPED = 600, 12


class Search(Protocol):
    """What a budget needs to know of the search."""

    def trees(self, candidate: Candidate, final: bool = True) -> Trees: ...
    def loss(self, candidate: Candidate) -> float: ...
    def is_allowed(self, candidate: Candidate) -> bool: ...
    def trimmed(self, candidate: Candidate, luts: float) -> Candidate | None: ...


class Counts(NamedTuple):
    """How to find the two true sizes of trees."""

    mapped: Count
    counted: Count


class Budget:
    """Keeps the tree of least loss that is known to fit in `luts`.

    Attributes:
        best: That tree, once there is one.
    """

    def __init__(self, luts: int, counts: Counts, search: Search, first: Candidate) -> None:
        self._luts, self._counts, self._search = luts, counts, search
        self.best: Candidate | None = None
        self._room = float(luts)  # the mapped size that synthesis should just find within it
        self._hopefuls: list[Candidate] = []  # mapped within that, but not counted
        self._mapped: dict[bytes, int] = {}
        self._counted: dict[bytes, int] = {}
        self._ratios: list[float] = []
        # A single tree may start too large, since it can be trimmed. Several cannot.
        self._daring = 0.5 if len(first.committee.members) == 1 else -0.5
        self._map(first)

    @property
    def aim(self) -> float:
        """The estimated size at which a tree has a fair chance to fit."""
        ratios = self._ratios[-_REMEMBERED:]
        mapped = self._room + self._daring * _SCATTER * math.sqrt(self._room)
        return (mapped + _PADDING) * len(ratios) / sum(ratios)

    def offer(self, candidates: Iterable[Candidate]) -> None:
        """Find the best of these that maps within the budget, trimming those that are too large."""
        rivals = [*self._hopefuls, *filter(None, [self.best])]
        to_beat = min(map(self._search.loss, rivals), default=math.inf)
        waiting = list(candidates)
        maps_left = min(1 + _LUTS_MAPPED // (self._luts + 1), _TREES_MAPPED)
        while waiting and maps_left:
            tree = min(waiting, key=self._search.loss)
            waiting.remove(tree)
            if self._search.loss(tree) >= to_beat:
                return
            size = self.aim
            if tree.luts <= size * (1 + _SCATTER / math.sqrt(self._room + 1) / 2):
                if not self._search.is_allowed(tree):
                    continue
                maps_left -= _key(tree) not in self._mapped
                mapped = self._map(tree)
                if mapped <= self._room and _key(tree) not in self._counted:
                    self._hopefuls.append(tree)
                    return
                size = tree.luts * (self._room + _PADDING) / (mapped + _PADDING)
            waiting += filter(None, [self._search.trimmed(tree, size)])

    def confirm(self) -> bool:
        """Count the best tree that was offered. False if it turns out too large."""
        if not self._hopefuls:
            return self.best is not None
        tree = min(self._hopefuls, key=self._search.loss)
        counted = self.count(tree)
        self._room = (self._map(tree) + _PADDING) * (self._luts + _PADDING) / (counted + _PADDING)
        if counted <= self._luts:
            self.best, self._hopefuls = tree, []
        self._hopefuls = [each for each in self._hopefuls if self._map(each) <= self._room]
        self._hopefuls = [each for each in self._hopefuls if each is not tree]
        return counted <= self._luts

    def count(self, tree: Candidate) -> int:
        """A tree's counted size."""
        if _key(tree) not in self._counted:
            luts = self._counted[_key(tree)] = self._counts.counted(self._search.trees(tree))
            log.info("Fitting to %d LUTs: one tree takes %d", self._luts, luts)
        return self._counted[_key(tree)]

    def _map(self, tree: Candidate) -> int:
        if _key(tree) not in self._mapped:
            trees = self._search.trees(tree, final=False)
            luts = self._mapped[_key(tree)] = self._counts.mapped(trees)
            self._ratios.append((luts + _PADDING) / (tree.luts + _PADDING))
        return self._mapped[_key(tree)]


def _key(candidate: Candidate) -> bytes:
    return candidate.committee.nodes.tobytes()

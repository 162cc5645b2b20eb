"""Covering a graph with as few LUTs as simulated annealing can find."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.logic.cuts import Cuts, enumerate_cuts
from treegate.hwgen.logic.graph import TRUE, Graph

_CUTS_PER_SIGNAL, _ROUGH_CUTS_PER_SIGNAL = 24, 3
_ROUNDS = 3
_SWEEPS = 1500
_HOT, _COLD = 0.3, 0.06
# An input costs wiring, and on a LUT4 device logic too.
_INPUT_COST = 0.03


class Gate(NamedTuple):
    """A multiplexer inside a LUT. An operand is another gate, or a signal that enters the LUT."""

    name: str
    select: Operand
    high: Operand
    low: Operand


type Operand = Gate | int


class Table(NamedTuple):
    """Bit n of `rows` is the result when the inputs, lowest first, spell n."""

    name: str
    rows: int


@dataclass(frozen=True)
class Lut:
    inputs: tuple[int, ...]
    logic: Gate | Table


def cover(graph: Graph, outputs: list[int], lut_size: int) -> dict[int, Lut]:
    """The LUTs that compute `outputs`, by signal, each after those that it reads."""
    first, muxes = _as_arrays(graph)
    roots = np.array(outputs, dtype=np.int32)
    users, best = np.sqrt(_reach(first, muxes)), None
    for seed in range(_ROUNDS):
        cuts = enumerate_cuts(first, muxes, users, lut_size, _CUTS_PER_SIGNAL)
        choice, readers = _anneal(cuts, roots, seed)
        used = np.flatnonzero((readers > 0) & (cuts.held > 1)).tolist()
        if best is None or len(used) < len(best):
            best = {signal: _lut(graph, cuts, signal, choice[signal]) for signal in used}
        users = np.maximum((users + 2 * readers) / 3, 1)
    assert best is not None
    return best


def rough_count(graph: Graph, outputs: list[int], lut_size: int) -> int:
    """The LUTs if each signal simply takes its most promising cut."""
    first, muxes = _as_arrays(graph)
    users = np.sqrt(_reach(first, muxes))
    cuts = enumerate_cuts(first, muxes, users, lut_size, _ROUGH_CUTS_PER_SIGNAL)
    luts, pending = set(), list(outputs)
    while pending:
        if (signal := pending.pop()) not in luts and cuts.held[signal] > 1:
            luts.add(signal)
            pending += cuts.leaves[signal, 1, : cuts.size[signal, 1]].tolist()
    return len(luts)


def _as_arrays(graph: Graph) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Where each signal's definitions start, and all of those."""
    forms = chain.from_iterable(chain.from_iterable(graph.definitions))
    first = np.cumsum([0, *map(len, graph.definitions)])
    return first, np.fromiter(forms, np.int32).reshape(-1, 3)


def _reach(first: NDArray[np.int64], muxes: NDArray[np.int32]) -> NDArray[np.float64]:
    """How many signals could read each signal, and at least one."""
    signals = len(first) - 1
    reader = np.repeat(np.arange(signals), np.diff(first))
    pairs = np.sort(reader[:, np.newaxis] * signals + muxes, axis=None)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # several times as fast as np.unique
    return np.maximum(np.bincount(pairs % signals, minlength=signals), 1.0)


def _lut(graph: Graph, cuts: Cuts, signal: int, cut: int) -> Lut:
    inputs = cuts.leaves[signal, cut, : cuts.size[signal, cut]].tolist()

    def gate(signal: int, cut: int) -> Gate:
        form, *parts = cuts.made_of[signal, cut].tolist()
        operands = zip(graph.definitions[signal][form], parts, strict=True)
        return Gate(
            graph.names[signal],
            *(s if s <= TRUE or part == 0 else gate(s, part) for s, part in operands),
        )

    return Lut(tuple(inputs), gate(signal, cut))


@njit(cache=True)
def _anneal(
    cuts: Cuts, roots: NDArray[np.int32], seed: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each signal's cut, and how many LUTs and outputs read it.

    A level by which a LUT misses the least depth that the cuts allow costs as much as a LUT.
    """
    np.random.seed(seed)
    count = cuts.held
    choice, readers = np.ones(len(count), np.int32), np.zeros(len(count), np.int32)
    stack = np.zeros(len(count) + 1, np.int32)
    for root in roots:
        readers[root] += 1
        if readers[root] == 1 and count[root] > 1:
            _connect(cuts, choice, readers, stack, root, 1, 1)
    used = np.flatnonzero(readers)
    arrival, due = np.zeros(len(count), np.int32), np.zeros(len(count), np.int32)
    for signal in range(len(count)):
        if count[signal] > 1:
            levels = [_level(cuts, arrival, signal, cut) for cut in range(1, count[signal])]
            arrival[signal] = min(levels)
    target = arrival[roots].max()
    for sweep in range(_SWEEPS):
        heat = _HOT * (_COLD / _HOT) ** (sweep / _SWEEPS)
        if sweep % 8 == 0:
            used = np.flatnonzero((readers > 0) & (count > 2))
            _time(cuts, choice, readers, target, arrival, due)
        for place in range(len(used)):
            signal = int(used[place])
            if not readers[signal]:
                continue
            old, new = choice[signal], 1 + int(np.random.random() * (count[signal] - 1))
            change = _connect(cuts, choice, readers, stack, signal, new, 1)
            change -= _connect(cuts, choice, readers, stack, signal, old, -1)
            lateness = max(_level(cuts, arrival, signal, new), due[signal])
            change += lateness - max(_level(cuts, arrival, signal, old), due[signal])
            if change <= 0 or np.random.random() < np.exp(-change / heat):
                choice[signal] = new
            else:
                _connect(cuts, choice, readers, stack, signal, old, 1)
                _connect(cuts, choice, readers, stack, signal, new, -1)
    return choice, readers


@njit(cache=True, inline="always")
def _connect(
    cuts: Cuts,
    choice: NDArray[np.int32],
    readers: NDArray[np.int32],
    stack: NDArray[np.int32],
    signal: int,
    cut: int,
    step: int,
) -> float:
    """Add (`step` 1) or remove (-1) a cut's reads; gives the cost of all that comes or goes."""
    count, size, leaves, _ = cuts
    cost, pending = 0.0, 0
    while True:
        cost += 1 + _INPUT_COST * size[signal, cut]
        for i in range(size[signal, cut]):
            leaf = leaves[signal, cut, i]
            readers[leaf] += step
            if readers[leaf] == (step > 0) and count[leaf] > 1:
                stack[pending] = leaf
                pending += 1
        if not pending:
            return float(cost)
        pending -= 1
        signal = stack[pending]
        cut = choice[signal]


@njit(cache=True)
def _time(
    cuts: Cuts,
    choice: NDArray[np.int32],
    readers: NDArray[np.int32],
    target: int,
    arrival: NDArray[np.int32],
    due: NDArray[np.int32],
) -> None:
    """Set the level at which each signal is made, and that by which it must be to meet `target`."""
    count, size, leaves, _ = cuts
    for signal in range(len(count)):
        if count[signal] > 1:
            arrival[signal] = _level(cuts, arrival, signal, choice[signal])
    due[:] = target
    for signal in range(len(count) - 1, 1, -1):
        if readers[signal] and count[signal] > 1:
            for i in range(size[signal, choice[signal]]):
                leaf = leaves[signal, choice[signal], i]
                due[leaf] = min(due[leaf], due[signal] - 1)


@njit(cache=True, inline="always")
def _level(cuts: Cuts, arrival: NDArray[np.int32], signal: int, cut: int) -> int:
    latest = 0
    for i in range(cuts.size[signal, cut]):
        latest = max(latest, arrival[cuts.leaves[signal, cut, i]])
    return latest + 1

"""Covering a graph with LUTs."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.logic.annealing import FLIP_FLOPS_PER_LUT, anneal
from treegate.hwgen.logic.cuts import Cuts, Prices, enumerate_cuts
from treegate.hwgen.logic.graph import TRUE, Graph

_CUTS_PER_SIGNAL, _ROUGH_CUTS_PER_SIGNAL = 16, 3
_CLOCKED, _UNCLOCKED = Prices(level=0.6, wait=0.35), Prices(level=0.05, wait=0.0)
# The rounds end once they have made this many LUTs in all, so small logic gets the most.
_MOST_ROUNDS, _FEWEST_ROUNDS, _ENOUGH_LUTS = 8, 3, 800
# The price in LUTs of a flip-flop, and what is added for one that finds no room beside the LUTs.
_FLIP_FLOP, _SURPLUS_FLIP_FLOP = 0.05, 0.4
_ROOM_FOR_A_LEVEL = 1.85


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


def cover(graph: Graph, outputs: list[int], lut_size: int, clocked: bool) -> dict[int, Lut]:
    """The LUTs that compute `outputs`, by signal, each after those that it reads.

    If the logic will be `clocked` after every level, the cover also saves registers. Each round
    finds the cuts that suit the last round's cover, and anneals on from that.
    """
    first, muxes = _as_arrays(graph)
    roots = np.array(outputs, dtype=np.int32)
    prices = _CLOCKED if clocked else _UNCLOCKED
    users, levels = np.sqrt(_reach(first, muxes)), np.zeros(len(graph.names), np.int32)
    luts: dict[int, Lut] = {}
    best, least, spare_levels, random = luts, np.inf, 0, np.random.default_rng(0)
    for rounds in range(1, _MOST_ROUNDS + 1):
        cuts = enumerate_cuts(first, muxes, users, lut_size, _CUTS_PER_SIGNAL, prices)
        start = _with_cuts_of(cuts, luts)
        chosen, levels, readers, flip_flops = anneal(
            cuts, roots, (start, levels), spare_levels, clocked, random
        )
        luts = {
            signal: luts[signal]
            if signal in luts and chosen[signal] == start[signal]
            else _lut(graph, cuts, signal, chosen[signal])
            for signal in np.flatnonzero((readers > 0) & (cuts.held > 1)).tolist()
        }
        surplus = max(flip_flops - FLIP_FLOPS_PER_LUT * len(luts), 0)
        cost = len(luts) + clocked * (_FLIP_FLOP * flip_flops + _SURPLUS_FLIP_FLOP * surplus)
        if cost < least:
            best, least = luts, cost
        enough = rounds >= _FEWEST_ROUNDS and rounds * len(luts) > _ENOUGH_LUTS
        if enough or len(luts) <= len(outputs):
            break
        users = np.maximum(readers, 1.0)
        # A further level saves LUTs, where there are registers to pay for it.
        spare_levels = int(flip_flops < _ROOM_FOR_A_LEVEL * len(luts))
    return best


def _with_cuts_of(cuts: Cuts, luts: dict[int, Lut]) -> NDArray[np.int32]:
    """Put each LUT's inputs into its signal's spare slot. Gives that slot, or else the best cut."""
    slots = np.ones(len(cuts.held), np.int32)
    for signal, lut in luts.items():
        slot = slots[signal] = cuts.held[signal]
        cuts.held[signal] += 1
        cuts.size[signal, slot] = len(lut.inputs)
        cuts.leaves[signal, slot, : len(lut.inputs)] = lut.inputs
    return slots


def rough_count(graph: Graph, outputs: list[int], lut_size: int) -> int:
    """The LUTs if each signal simply takes its most promising cut."""
    first, muxes = _as_arrays(graph)
    users = np.sqrt(_reach(first, muxes))
    cuts = enumerate_cuts(first, muxes, users, lut_size, _ROUGH_CUTS_PER_SIGNAL, _UNCLOCKED)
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

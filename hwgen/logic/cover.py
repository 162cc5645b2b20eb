"""Covering a graph with LUTs."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.logic.annealing import FLIP_FLOPS_PER_LUT, anneal
from treegate.hwgen.logic.cones import Cones, Prices, enumerate_cones
from treegate.hwgen.logic.graph import TRUE, Graph

_CONES_PER_SIGNAL, _ROUGH_CONES_PER_SIGNAL = 16, 3
_CLOCKED, _UNCLOCKED = Prices(layer=0.6, wait=0.35), Prices(layer=0.05, wait=0.0)
# The rounds end once they have made this many LUTs in all, so small logic gets the most.
_MOST_ROUNDS, _FEWEST_ROUNDS, _ENOUGH_LUTS = 8, 3, 800
# The price in LUTs of a flip-flop, and what is added for one that finds no room beside the LUTs.
_FLIP_FLOP, _SURPLUS_FLIP_FLOP = 0.05, 0.4
_ROOM_FOR_A_LAYER = 1.85


class Gate(NamedTuple):
    """A multiplexer inside a LUT. An operand is another gate, or a signal that enters the LUT."""

    name: str
    select: Operand
    high: Operand
    low: Operand


type Operand = Gate | int


class TruthTable(NamedTuple):
    """Bit n of `rows` is the result when the inputs, lowest first, spell n."""

    name: str
    rows: int


@dataclass(frozen=True)
class Lut:
    inputs: tuple[int, ...]
    logic: Gate | TruthTable


def cover(graph: Graph, outputs: list[int], lut_size: int, clocked: bool) -> dict[int, Lut]:
    """The LUTs that compute `outputs`, by signal, each after those that it reads.

    If the logic will be `clocked` after every layer, the cover also saves registers. Each round
    finds the cones that suit the last round's cover, and anneals on from that.
    """
    first, muxes = _as_arrays(graph)
    roots = np.array(outputs, dtype=np.int32)
    prices = _CLOCKED if clocked else _UNCLOCKED
    users, layers = np.sqrt(_reach(first, muxes)), np.zeros(len(graph.names), np.int32)
    luts: dict[int, Lut] = {}
    best, least, spare_layers, random = luts, np.inf, 0, np.random.default_rng(0)
    for rounds in range(1, _MOST_ROUNDS + 1):
        cones = enumerate_cones(first, muxes, users, lut_size, _CONES_PER_SIGNAL, prices)
        start = _with_cones_of(cones, luts)
        chosen, layers, readers, flip_flops = anneal(
            cones, roots, (start, layers), spare_layers, clocked, random
        )
        luts = {
            signal: luts[signal]
            if signal in luts and chosen[signal] == start[signal]
            else _lut(graph, cones, signal, chosen[signal])
            for signal in np.flatnonzero((readers > 0) & (cones.held > 1)).tolist()
        }
        surplus = max(flip_flops - FLIP_FLOPS_PER_LUT * len(luts), 0)
        cost = len(luts) + clocked * (_FLIP_FLOP * flip_flops + _SURPLUS_FLIP_FLOP * surplus)
        if cost < least:
            best, least = luts, cost
        enough = rounds >= _FEWEST_ROUNDS and rounds * len(luts) > _ENOUGH_LUTS
        if enough or len(luts) <= len(outputs):
            break
        users = np.maximum(readers, 1.0)
        # A further layer saves LUTs, where there are registers to pay for it.
        spare_layers = int(flip_flops < _ROOM_FOR_A_LAYER * len(luts))
    return best


def _with_cones_of(cones: Cones, luts: dict[int, Lut]) -> NDArray[np.int32]:
    """Put each LUT's inputs into its signal's spare slot. Gives that slot, or else the best."""
    slots = np.ones(len(cones.held), np.int32)
    for signal, lut in luts.items():
        slot = slots[signal] = cones.held[signal]
        cones.held[signal] += 1
        cones.size[signal, slot] = len(lut.inputs)
        cones.leaves[signal, slot, : len(lut.inputs)] = lut.inputs
    return slots


def rough_count(graph: Graph, outputs: list[int], lut_size: int) -> int:
    """The LUTs if each signal simply takes its most promising cone."""
    first, muxes = _as_arrays(graph)
    users = np.sqrt(_reach(first, muxes))
    cones = enumerate_cones(first, muxes, users, lut_size, _ROUGH_CONES_PER_SIGNAL, _UNCLOCKED)
    luts, pending = set(), list(outputs)
    while pending:
        if (signal := pending.pop()) not in luts and cones.held[signal] > 1:
            luts.add(signal)
            pending += cones.leaves[signal, 1, : cones.size[signal, 1]].tolist()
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


def _lut(graph: Graph, cones: Cones, signal: int, cone: int) -> Lut:
    inputs = cones.leaves[signal, cone, : cones.size[signal, cone]].tolist()

    def gate(signal: int, cone: int) -> Gate:
        form, *parts = cones.made_of[signal, cone].tolist()
        operands = zip(graph.definitions[signal][form], parts, strict=True)
        return Gate(
            graph.names[signal],
            *(s if s <= TRUE or part == 0 else gate(s, part) for s, part in operands),
        )

    return Lut(tuple(inputs), gate(signal, cone))

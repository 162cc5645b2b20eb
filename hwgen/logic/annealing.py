"""Simulated annealing of each signal's cut and level together, for few LUTs and few registers.

A LUT at level n reads its inputs in stage n. Its result then takes a flip-flop for each stage up to
the last that reads it, and so does a port's bit, which is there from stage 0.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.logic.cuts import Cuts

type Numbers = NDArray[np.int32]

#: Flip-flops are dear while there are more than this for each LUT. A slice has room for two.
FLIP_FLOPS_PER_LUT = 1.9
# A flip-flop's price in LUTs moves between these, by this factor every few sweeps.
_CHEAPEST, _DEAREST, _PRICE_STEP = 0.1, 0.6, 1.1
# An input costs wiring, and on a LUT4 device logic too.
_INPUT_PRICE = 0.03
_HOT, _COLD = 0.5, 0.08
_SURVEYS, _SWEEPS_PER_SURVEY = 40, 16
# The share of moves that try another cut; the rest shift a LUT by one level.
_NEW_CUTS = 0.8
# A move is given up once it has made this many edits, and none can make more than the second.
_MOST_PLACEMENTS, _MOST_EDITS = 24, 400

# A signal's columns in the state. `_PLACED` is 1 if it has a LUT, `_LAST` the last stage to read
# it, and `_EARLIEST` its level if it and all before it came as early as their cuts allow.
# `_READS + n` counts its readers in stage n.
_CUT, _LEVEL, _PLACED, _READERS, _LAST, _EARLIEST, _READS = range(7)
# The sums that are kept over the placed LUTs.
_LUTS, _INPUTS, _FLIP_FLOPS = range(3)


class Placement(NamedTuple):
    """Arrays by signal. Those with `readers` and a cut other than themselves have a LUT."""

    cut: Numbers
    level: Numbers
    readers: Numbers
    flip_flops: int


def anneal(
    cuts: Cuts,
    roots: Numbers,
    start: tuple[Numbers, Numbers],
    spare_levels: int,
    clocked: bool,
    random: np.random.Generator,
) -> Placement:
    """Improve on each signal's cut and level at the `start`, in `spare_levels` more than they need.

    Flip-flops are free unless the logic will be `clocked` after every level.
    """
    arrays = cuts.held, cuts.size, cuts.leaves
    state = np.zeros((len(cuts.held), _READS), np.int32)
    state[:, _CUT], state[:, _LEVEL] = start
    _survey(*arrays, state)
    levels = int(state[roots, _EARLIEST].max()) + 1 + spare_levels
    state = np.pad(state, ((0, 0), (0, levels + 1)))
    state[roots, _READERS] = state[roots, _READS + levels] = 1
    state[roots, _LAST] = levels
    sums = np.zeros(3, np.int64)
    sums[_FLIP_FLOPS] = levels * (len(set(roots.tolist())) + 1)  # the valid flag is one more
    _place_all(*arrays, state, sums)

    price = (_CHEAPEST + _DEAREST) / 2 if clocked else 0.0
    for heat in np.geomspace(_HOT, _COLD, _SURVEYS):
        _survey(*arrays, state)
        signals = np.flatnonzero(state[:, _PLACED])
        _sweep(*arrays, state, sums, signals, heat, price, int(random.integers(1 << 31)))
        if clocked:
            too_many = sums[_FLIP_FLOPS] > FLIP_FLOPS_PER_LUT * sums[_LUTS]
            price *= _PRICE_STEP if too_many else 1 / _PRICE_STEP
            price = min(max(price, _CHEAPEST), _DEAREST)
    return Placement(state[:, _CUT], state[:, _LEVEL], state[:, _READERS], int(sums[_FLIP_FLOPS]))


@njit(cache=True)
def _place_all(
    held: Numbers, size: NDArray[np.int8], leaves: Numbers, state: Numbers, sums: NDArray[np.int64]
) -> None:
    """Place the LUTs that the roots need, each as near to its level as it can be."""
    for signal in range(len(held) - 1, 1, -1):
        if state[signal, _READERS] and held[signal] > 1:
            level = max(state[signal, _LEVEL], state[signal, _EARLIEST])
            level = min(level, _latest(state, signal))
            _edit(size, leaves, state, sums, signal, state[signal, _CUT], level, 1)


@njit(cache=True, nogil=True)
def _sweep(
    held: Numbers,
    size: NDArray[np.int8],
    leaves: Numbers,
    state: Numbers,
    sums: NDArray[np.int64],
    signals: NDArray[np.intp],
    heat: float,
    price: float,
    seed: int,
) -> None:
    """Try a move on each of `signals` in turn, several times over, and undo those that fail.

    A move gives a LUT a new cut or level. The LUTs that it now reads are placed or pulled earlier,
    and those that nothing reads any more are removed.
    """
    np.random.seed(seed)
    journal = np.zeros((_MOST_EDITS, 4), np.int32)
    stack = np.zeros((_MOST_EDITS + 2) * leaves.shape[2], np.int32)
    for turn in range(_SWEEPS_PER_SURVEY * len(signals)):
        moved = signals[turn % len(signals)]
        if not state[moved, _PLACED]:
            continue
        old_cut, old_level = state[moved, _CUT], state[moved, _LEVEL]
        if np.random.random() < _NEW_CUTS:
            cut = 1 + int(np.random.random() * (held[moved] - 1))
            level = _likely_level(held, size, leaves, state, moved, cut)
        else:
            cut, level = old_cut, old_level + (1 if np.random.random() < 0.5 else -1)
        if not 0 <= level <= _latest(state, moved) or (cut == old_cut and level == old_level):
            continue
        before = sums[_LUTS] + _INPUT_PRICE * sums[_INPUTS] + price * sums[_FLIP_FLOPS]

        # The stack holds the signals to look at again: first the new inputs, and then the old.
        edits, pending, signal = 0, size[moved, old_cut], moved
        for i in range(pending):
            stack[i] = leaves[moved, old_cut, i]
        old_inputs, placing, possible = pending, True, True
        while possible:
            if placing and state[signal, _PLACED]:
                present_cut, present_level = state[signal, _CUT], state[signal, _LEVEL]
                _edit(size, leaves, state, sums, signal, present_cut, present_level, -1)
                edits = _note(journal, edits, signal, present_cut, present_level, -1)
            step = 1 if placing else -1
            _edit(size, leaves, state, sums, signal, cut, level, step)
            edits = _note(journal, edits, signal, cut, level, step)
            for i in range(size[signal, cut]):
                stack[pending] = leaves[signal, cut, i]
                pending += held[stack[pending]] > 1
            signal = -1
            while pending and signal < 0:
                pending -= 1
                other = stack[pending]
                if pending < old_inputs:
                    placing = False
                cut, level = state[other, _CUT], state[other, _LEVEL]
                if not placing:
                    if state[other, _PLACED] and not state[other, _READERS]:
                        signal = other
                elif not state[other, _PLACED]:
                    signal, level = other, _likely_level(held, size, leaves, state, other, cut)
                elif level > _latest(state, other):
                    signal, level = other, _latest(state, other)
            if signal < 0:
                break
            possible = level >= 0 and edits < (_MOST_PLACEMENTS if placing else _MOST_EDITS)

        after = sums[_LUTS] + _INPUT_PRICE * sums[_INPUTS] + price * sums[_FLIP_FLOPS]
        if not possible or (
            after > before and np.random.random() > np.exp((before - after) / heat)
        ):
            for i in range(edits - 1, -1, -1):
                signal, cut, level = journal[i, 0], journal[i, 1], journal[i, 2]
                _edit(size, leaves, state, sums, signal, cut, level, -journal[i, 3])


@njit(cache=True, inline="always")
def _note(journal: Numbers, edits: int, signal: int, cut: int, level: int, step: int) -> int:
    journal[edits, 0], journal[edits, 1] = signal, cut
    journal[edits, 2], journal[edits, 3] = level, step
    return edits + 1


@njit(cache=True, inline="always")
def _edit(
    size: NDArray[np.int8],
    leaves: Numbers,
    state: Numbers,
    sums: NDArray[np.int64],
    signal: int,
    cut: int,
    level: int,
    step: int,
) -> None:
    """Place (`step` 1) or remove (-1) one LUT."""
    state[signal, _CUT], state[signal, _LEVEL], state[signal, _PLACED] = cut, level, step > 0
    flip_flops = -step * level
    for i in range(size[signal, cut]):
        leaf = leaves[signal, cut, i]
        state[leaf, _READERS] += step
        state[leaf, _READS + level] += step
        last = max(state[leaf, _LAST], level)
        while last and not state[leaf, _READS + last]:
            last -= 1
        flip_flops += last - state[leaf, _LAST]
        state[leaf, _LAST] = last
    sums[_LUTS] += step
    sums[_INPUTS] += step * size[signal, cut]
    sums[_FLIP_FLOPS] += flip_flops


@njit(cache=True, inline="always")
def _latest(state: Numbers, signal: int) -> int:
    """The level just before the signal's first reader, which it must have."""
    stage = 0
    while not state[signal, _READS + stage]:
        stage += 1
    return stage - 1


@njit(cache=True, inline="always")
def _likely_level(
    held: Numbers, size: NDArray[np.int8], leaves: Numbers, state: Numbers, signal: int, cut: int
) -> int:
    """A level worth trying: mostly the last at which no more than one input must wait longer."""
    earliest = 0
    soonest_gone = next_gone = state.shape[1]
    for i in range(size[signal, cut]):
        leaf = leaves[signal, cut, i]
        if held[leaf] > 1:
            if not state[leaf, _PLACED]:
                earliest = max(earliest, state[leaf, _EARLIEST] + 1)
                continue
            earliest = max(earliest, state[leaf, _LEVEL] + 1)
        next_gone = min(next_gone, max(soonest_gone, state[leaf, _LAST]))
        soonest_gone = min(soonest_gone, state[leaf, _LAST])
    luck = np.random.random()
    wanted = next_gone if luck < 0.6 else soonest_gone if luck < 0.88 else 0
    return min(max(earliest, wanted), _latest(state, signal))


@njit(cache=True)
def _survey(held: Numbers, size: NDArray[np.int8], leaves: Numbers, state: Numbers) -> None:
    """Renew each signal's earliest level."""
    for signal in range(len(held)):
        earliest, cut = 0, state[signal, _CUT]
        for i in range(size[signal, cut] if held[signal] > 1 else 0):
            leaf = leaves[signal, cut, i]
            earliest = max(earliest, state[leaf, _EARLIEST] + (held[leaf] > 1))
        state[signal, _EARLIEST] = earliest

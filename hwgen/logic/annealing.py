"""Simulated annealing of each signal's cone and layer together, for few LUTs and few registers.

A LUT in layer n reads its inputs in stage n. Its result then takes a flip-flop for each stage up to
the last that reads it, and so does a port's bit, which is there from stage 0.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.logic.cones import Cones

type Numbers = NDArray[np.int32]

#: Flip-flops are dear while there are more than this for each LUT. A slice has room for two.
FLIP_FLOPS_PER_LUT = 1.9
# A flip-flop's price in LUTs moves between these, by this factor every few sweeps.
_CHEAPEST, _DEAREST, _PRICE_STEP = 0.1, 0.6, 1.1
# An input costs wiring, and on a LUT4 device logic too.
_INPUT_PRICE = 0.03
_HOT, _COLD = 0.5, 0.08
_SURVEYS, _SWEEPS_PER_SURVEY = 40, 16
# The share of moves that try another cone; the rest shift a LUT by one layer.
_NEW_CONES = 0.8
# A move is given up once it has made this many edits, and none can make more than the second.
_MOST_PLACEMENTS, _MOST_EDITS = 24, 400

# A signal's columns in the state. `_PLACED` is 1 if it has a LUT, `_LAST` the last stage to read
# it, and `_EARLIEST` its layer if it and all before it came as early as their cones allow.
# `_READS + n` counts its readers in stage n.
_CONE, _LAYER, _PLACED, _READERS, _LAST, _EARLIEST, _READS = range(7)
# The sums that are kept over the placed LUTs.
_LUTS, _INPUTS, _FLIP_FLOPS = range(3)


class Placement(NamedTuple):
    """Arrays by signal. Those with `readers` and a cone other than themselves have a LUT."""

    cone: Numbers
    layer: Numbers
    readers: Numbers
    flip_flops: int


def anneal(
    cones: Cones,
    roots: Numbers,
    start: tuple[Numbers, Numbers],
    spare_layers: int,
    clocked: bool,
    random: np.random.Generator,
) -> Placement:
    """Improve on the signals' cones and layers at the `start`, with `spare_layers` more layers.

    Flip-flops are free unless the logic will be `clocked` after every layer.
    """
    arrays = cones.held, cones.size, cones.leaves
    state = np.zeros((len(cones.held), _READS), np.int32)
    state[:, _CONE], state[:, _LAYER] = start
    _survey(*arrays, state)
    layers = int(state[roots, _EARLIEST].max()) + 1 + spare_layers
    state = np.pad(state, ((0, 0), (0, layers + 1)))
    state[roots, _READERS] = state[roots, _READS + layers] = 1
    state[roots, _LAST] = layers
    sums = np.zeros(3, np.int64)
    sums[_FLIP_FLOPS] = layers * (len(set(roots.tolist())) + 1)  # the valid flag is one more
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
    return Placement(state[:, _CONE], state[:, _LAYER], state[:, _READERS], int(sums[_FLIP_FLOPS]))


@njit(cache=True)
def _place_all(
    held: Numbers, size: NDArray[np.int8], leaves: Numbers, state: Numbers, sums: NDArray[np.int64]
) -> None:
    """Place the LUTs that the roots need, each as near to its layer as it can be."""
    for signal in range(len(held) - 1, 1, -1):
        if state[signal, _READERS] and held[signal] > 1:
            layer = max(state[signal, _LAYER], state[signal, _EARLIEST])
            layer = min(layer, _latest(state, signal))
            _edit(size, leaves, state, sums, signal, state[signal, _CONE], layer, 1)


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

    A move gives a LUT a new cone or layer. The LUTs that it now reads are placed or pulled earlier,
    and those that nothing reads any more are removed.
    """
    np.random.seed(seed)
    journal = np.zeros((_MOST_EDITS, 4), np.int32)
    stack = np.zeros((_MOST_EDITS + 2) * leaves.shape[2], np.int32)
    for turn in range(_SWEEPS_PER_SURVEY * len(signals)):
        moved = signals[turn % len(signals)]
        if not state[moved, _PLACED]:
            continue
        old_cone, old_layer = state[moved, _CONE], state[moved, _LAYER]
        if np.random.random() < _NEW_CONES:
            cone = 1 + int(np.random.random() * (held[moved] - 1))
            layer = _likely_layer(held, size, leaves, state, moved, cone)
        else:
            cone, layer = old_cone, old_layer + (1 if np.random.random() < 0.5 else -1)
        if not 0 <= layer <= _latest(state, moved) or (cone == old_cone and layer == old_layer):
            continue
        before = sums[_LUTS] + _INPUT_PRICE * sums[_INPUTS] + price * sums[_FLIP_FLOPS]

        # The stack holds the signals to look at again: first the new inputs, and then the old.
        edits, pending, signal = 0, size[moved, old_cone], moved
        for i in range(pending):
            stack[i] = leaves[moved, old_cone, i]
        old_inputs, placing, possible = pending, True, True
        while possible:
            if placing and state[signal, _PLACED]:
                present_cone, present_layer = state[signal, _CONE], state[signal, _LAYER]
                _edit(size, leaves, state, sums, signal, present_cone, present_layer, -1)
                edits = _note(journal, edits, signal, present_cone, present_layer, -1)
            step = 1 if placing else -1
            _edit(size, leaves, state, sums, signal, cone, layer, step)
            edits = _note(journal, edits, signal, cone, layer, step)
            for i in range(size[signal, cone]):
                stack[pending] = leaves[signal, cone, i]
                pending += held[stack[pending]] > 1
            signal = -1
            while pending and signal < 0:
                pending -= 1
                other = stack[pending]
                if pending < old_inputs:
                    placing = False
                cone, layer = state[other, _CONE], state[other, _LAYER]
                if not placing:
                    if state[other, _PLACED] and not state[other, _READERS]:
                        signal = other
                elif not state[other, _PLACED]:
                    signal, layer = other, _likely_layer(held, size, leaves, state, other, cone)
                elif layer > _latest(state, other):
                    signal, layer = other, _latest(state, other)
            if signal < 0:
                break
            possible = layer >= 0 and edits < (_MOST_PLACEMENTS if placing else _MOST_EDITS)

        after = sums[_LUTS] + _INPUT_PRICE * sums[_INPUTS] + price * sums[_FLIP_FLOPS]
        too_dear = after > before and np.random.random() > np.exp((before - after) / heat)
        if too_dear or not possible:
            for i in range(edits - 1, -1, -1):
                signal, cone, layer = journal[i, 0], journal[i, 1], journal[i, 2]
                _edit(size, leaves, state, sums, signal, cone, layer, -journal[i, 3])


@njit(cache=True, inline="always")
def _note(journal: Numbers, edits: int, signal: int, cone: int, layer: int, step: int) -> int:
    journal[edits, 0], journal[edits, 1] = signal, cone
    journal[edits, 2], journal[edits, 3] = layer, step
    return edits + 1


@njit(cache=True, inline="always")
def _edit(
    size: NDArray[np.int8],
    leaves: Numbers,
    state: Numbers,
    sums: NDArray[np.int64],
    signal: int,
    cone: int,
    layer: int,
    step: int,
) -> None:
    """Place (`step` 1) or remove (-1) one LUT."""
    state[signal, _CONE], state[signal, _LAYER], state[signal, _PLACED] = cone, layer, step > 0
    flip_flops = -step * layer
    for i in range(size[signal, cone]):
        leaf = leaves[signal, cone, i]
        state[leaf, _READERS] += step
        state[leaf, _READS + layer] += step
        last = max(state[leaf, _LAST], layer)
        while last and not state[leaf, _READS + last]:
            last -= 1
        flip_flops += last - state[leaf, _LAST]
        state[leaf, _LAST] = last
    sums[_LUTS] += step
    sums[_INPUTS] += step * size[signal, cone]
    sums[_FLIP_FLOPS] += flip_flops


@njit(cache=True, inline="always")
def _latest(state: Numbers, signal: int) -> int:
    """The layer just before the signal's first reader, which it must have."""
    stage = 0
    while not state[signal, _READS + stage]:
        stage += 1
    return stage - 1


@njit(cache=True, inline="always")
def _likely_layer(
    held: Numbers, size: NDArray[np.int8], leaves: Numbers, state: Numbers, signal: int, cone: int
) -> int:
    """A layer worth trying: mostly the last at which no more than one input must wait longer."""
    earliest = 0
    soonest_gone = next_gone = state.shape[1]
    for i in range(size[signal, cone]):
        leaf = leaves[signal, cone, i]
        if held[leaf] > 1:
            if not state[leaf, _PLACED]:
                earliest = max(earliest, state[leaf, _EARLIEST] + 1)
                continue
            earliest = max(earliest, state[leaf, _LAYER] + 1)
        next_gone = min(next_gone, max(soonest_gone, state[leaf, _LAST]))
        soonest_gone = min(soonest_gone, state[leaf, _LAST])
    luck = np.random.random()
    wanted = next_gone if luck < 0.6 else soonest_gone if luck < 0.88 else 0
    return min(max(earliest, wanted), _latest(state, signal))


@njit(cache=True)
def _survey(held: Numbers, size: NDArray[np.int8], leaves: Numbers, state: Numbers) -> None:
    """Renew each signal's earliest layer."""
    for signal in range(len(held)):
        earliest, cone = 0, state[signal, _CONE]
        for i in range(size[signal, cone] if held[signal] > 1 else 0):
            leaf = leaves[signal, cone, i]
            earliest = max(earliest, state[leaf, _EARLIEST] + (held[leaf] > 1))
        state[signal, _EARLIEST] = earliest

"""Giving each LUT a clock stage, by logic depth and with few registers."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from treegate.hwgen.logic.cover import Lut

# Past this many LUTs the linear program is slow, and each is simply put as early as it can go.
_MOST_OPTIMIZED = 20_000


def earliest_layers(luts: Mapping[int, Lut]) -> dict[int, int]:
    """How many LUTs lie before each one, on its longest path from the ports."""
    layers: dict[int, int] = {}
    for signal, lut in luts.items():
        layers[signal] = max((layers[i] + 1 for i in lut.inputs if i in luts), default=0)
    return layers


def depth(luts: Mapping[int, Lut]) -> int:
    """The LUTs on the longest path, and at least one."""
    return max(earliest_layers(luts).values(), default=0) + 1


def schedule(luts: Mapping[int, Lut], outputs: list[int], stages: int) -> dict[int, int]:
    """Each LUT's stage, from 0, with the layers of logic spread evenly over the stages."""
    layers = depth(luts)
    optimize = stages > 1 and 0 < len(luts) <= _MOST_OPTIMIZED
    placed = _shortest_lives(luts, outputs, layers) if optimize else earliest_layers(luts)
    return {signal: layer * min(stages, layers) // layers for signal, layer in placed.items()}


def _shortest_lives(luts: Mapping[int, Lut], outputs: list[int], layers: int) -> dict[int, int]:
    """The layers at which signals wait least, in sum, between being made and last being read.

    Every constraint is a difference of two variables, so each vertex is in whole numbers.
    """
    signals = sorted({*luts, *outputs, *(i for lut in luts.values() for i in lut.inputs)})
    made = {signal: index for index, signal in enumerate(signals)}
    last_read = len(signals)
    differences = []
    for signal, lut in luts.items():
        for source in lut.inputs:
            differences.append((made[source], made[signal], -(source in luts)))
            differences.append((made[signal], last_read + made[source], 0))
    smaller, larger, most = np.array(differences).T
    rows = np.arange(len(most))
    matrix = coo_array(
        (np.repeat([1, -1], len(rows)), (np.tile(rows, 2), np.concatenate([smaller, larger]))),
        shape=(len(rows), 2 * len(signals)),
    )
    bounds = [(0, layers - 1 if signal in luts else 0) for signal in signals]
    bounds += [(layers if signal in outputs else 0, layers) for signal in signals]
    cost = np.repeat([-1, 1], len(signals))
    solution = linprog(cost, A_ub=matrix, b_ub=most, bounds=bounds, method="highs-ipm")
    return {signal: round(solution.x[made[signal]]) for signal in luts}

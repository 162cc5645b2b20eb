"""Multiplexers in a row, in the forms that let the cover take several at once.

`a ? x : b ? y : z` is also `(a | b) ? (a ? x : y) : z`. There the deep signal z passes one
multiplexer, not two, and the tests are combined early, so that they need not each wait for it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from treegate.hwgen.logic.graph import FALSE, TRUE, Graph, Mux

#: The numbers of multiplexers that are offered as one.
JUMPS = (2, 3, 4, 6, 8)
_SHORTEST_HALVED = 4


class _Step(NamedTuple):
    """A multiplexer that leads `onward` to its deeper arm, unless it leaves for `value`."""

    selects: Sequence[int]
    leaves_if_set: bool
    value: int
    onward: int
    height: int

    def forms(self, leaving: int, staying: int) -> list[Mux]:
        arms = (leaving, staying) if self.leaves_if_set else (staying, leaving)
        return [Mux(select, *arms) for select in self.selects]


class Paths:
    """Adds multiplexers to a graph, each with a further form for every length in `jumps`."""

    def __init__(self, graph: Graph, jumps: Sequence[int]) -> None:
        self._graph, self._jumps = graph, jumps
        self._steps: dict[int, _Step] = {}

    def multiplexer(self, name: str, selects: Sequence[int], high: int, low: int) -> int:
        """`high if select else low`, where any one of `selects` may serve."""
        forms = [Mux(select, high, low) for select in selects]
        if high == low or selects[0] in (FALSE, TRUE) or not self._jumps:
            return self._graph.signal(name, *forms)
        above_high, above_low = self._height(high) + 1, self._height(low) + 1
        if above_high < above_low:
            path = [_Step(selects, True, high, low, above_low)]
        else:
            path = [_Step(selects, False, low, high, above_high)]
        while len(path) < max(self._jumps) and path[-1].onward in self._steps:
            path.append(self._steps[path[-1].onward])
        for length in self._jumps:
            if length <= len(path) and path[length - 1].onward not in (FALSE, TRUE):
                part = path[:length]
                forms.append(
                    Mux(self._leaves(name, part), self._value(name, part), part[-1].onward)
                )
        signal = self._graph.signal(name, *forms)
        self._steps.setdefault(signal, path[0])
        return signal

    def _height(self, signal: int) -> int:
        return self._steps[signal].height if signal in self._steps else 0

    def _leaves(self, name: str, path: list[_Step]) -> int:
        """Whether a flow leaves at any step."""
        if not path:
            return FALSE
        forms = path[0].forms(TRUE, self._leaves(name, path[1:]))
        if len(path) >= _SHORTEST_HALVED:
            early, late = path[: len(path) // 2], path[len(path) // 2 :]
            forms.append(Mux(self._leaves(name, early), TRUE, self._leaves(name, late)))
        return self._graph.signal(f"{name}_exit", *forms)

    def _value(self, name: str, path: list[_Step]) -> int:
        """What a flow leaves for, given that it does."""
        if len(path) == 1:
            return path[0].value
        forms = path[0].forms(path[0].value, self._value(name, path[1:]))
        if len(path) >= _SHORTEST_HALVED:
            early, late = path[: len(path) // 2], path[len(path) // 2 :]
            values = self._value(name, early), self._value(name, late)
            forms.append(Mux(self._leaves(name, early), *values))
        return self._graph.signal(f"{name}_on_exit", *forms)

"""Sums and an arg-max, built directly from LUTs. Numbers are unsigned, lowest bit first."""

import heapq
from collections.abc import Callable, Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.logic.cover import Lut, TruthTable
from treegate.hwgen.logic.graph import FALSE, TRUE
from treegate.hwgen.logic.schedule import earliest_layers

Number = list[int]
Bits = NDArray[np.int64]


class Arithmetic:
    """Adds LUTs to `luts`, numbering their signals from `first_free`."""

    def __init__(self, luts: dict[int, Lut], first_free: int, lut_size: int) -> None:
        self._luts, self._next, self.lut_size = luts, first_free, lut_size
        self._layer = earliest_layers(luts)
        self._known: dict[tuple[tuple[int, ...], int], int] = {}

    def function(self, name: str, inputs: Sequence[int], value: Callable[..., Bits]) -> int:
        """The signal for the lowest bit of `value`, which gets an array of bits for each input."""
        distinct = sorted(set(inputs) - {FALSE, TRUE})
        rows = np.arange(1 << len(distinct))
        bits = {FALSE: rows * 0, TRUE: rows * 0 + 1}
        bits |= {signal: rows >> place & 1 for place, signal in enumerate(distinct)}
        return self._table(name, distinct, value(*(bits[signal] for signal in inputs)) & 1)

    def lookup(self, name: str, code: Number, values: Bits) -> Number:
        """`values[code]`."""

        def bit(place: int) -> Callable[..., Bits]:
            return lambda *bits: values[_number(bits)] >> place

        width = int(values.max()).bit_length()
        return [self.function(f"{name}_bit{place}", code, bit(place)) for place in range(width)]

    def add(self, name: str, terms: Sequence[Number], constant: int, largest: int) -> Number:
        """The sum, which is at most `largest`.

        Each LUT-wide group of bits is replaced by its count, earliest bits first. That makes a
        tree of adders with no long carry before the last.
        """
        width = largest.bit_length()
        columns: list[list[tuple[int, int]]] = [[] for _ in range(width + 3)]

        def put(place: int, signal: int) -> None:
            if signal != FALSE:
                heapq.heappush(columns[place], (self._layer.get(signal, -1), signal))

        for term in terms:
            for place, signal in enumerate(term):
                put(place, signal)
        ones = [constant >> place & 1 for place in range(width + 1)]
        for place, column in enumerate(columns[:width]):
            while len(column) > 1 or (column and ones[place]):
                size = self.lut_size if self.lut_size > 4 else 3
                low = [heapq.heappop(column)[1] for _ in range(min(size, len(column)))]
                low, ones[place] = low + [TRUE] * ones[place], 0
                # Spare inputs take bits of the next column, as far as three bits hold the count.
                spare = min(self.lut_size - len(set(low) - {TRUE}), (7 - len(low)) // 2)
                spare = min(spare, len(columns[place + 1])) * (len(low) > 3 or size > 3)
                high = [heapq.heappop(columns[place + 1])[1] for _ in range(spare)]
                for bit, signal in enumerate(self._count(f"{name}_sum{place}", low, high)):
                    put(place + bit, signal)
        return [
            column[0][1] if column else one
            for column, one in zip(columns[:width], ones, strict=False)
        ]

    def arg_max(self, scores: Sequence[Number], width: int) -> Number:
        """The index of the first highest score."""
        field = [(s, [index >> bit & 1 for bit in range(width)]) for index, s in enumerate(scores)]
        while len(field) > 1:
            pairs = [self._winner(*pair) for pair in zip(field[::2], field[1::2], strict=False)]
            field = pairs + field[2 * len(pairs) :]
        return field[0][1]

    def _winner(self, a: tuple[Number, Number], b: tuple[Number, Number]) -> tuple[Number, Number]:
        def beats(carry: Bits, *bits: Bits) -> Bits:
            return np.asarray(_number(bits[1::2]) + carry > _number(bits[::2]), dtype=np.int64)

        b_wins, pending = FALSE, list[int]()
        for pair in zip_longest(a[0], b[0], fillvalue=FALSE):
            if len({b_wins, *pending, *pair} - {FALSE, TRUE}) > self.lut_size:
                b_wins, pending = self.function("later_wins", [b_wins, *pending], beats), []
            pending += pair
        b_wins = self.function("later_wins", [b_wins, *pending], beats)

        def pick(name: str, one: Number, other: Number) -> Number:
            pairs = zip_longest(other, one, fillvalue=FALSE)
            return [self.function(name, [b_wins, *pair], np.where) for pair in pairs]

        return pick("best_score", a[0], b[0]), pick("best_class", a[1], b[1])

    def _count(self, name: str, low: list[int], high: list[int]) -> Number:
        def bit(place: int) -> Callable[..., Bits]:
            return lambda *bits: np.asarray(sum(bits) + sum(bits[len(low) :])) >> place

        return [self.function(name, low + high, bit(place)) for place in range(3)]

    def _table(self, name: str, inputs: list[int], rows: Bits) -> int:
        for place in reversed(range(len(inputs))):
            halves = rows.reshape(-1, 2, 1 << place)
            if np.array_equal(halves[:, 0], halves[:, 1]):
                inputs, rows = inputs[:place] + inputs[place + 1 :], halves[:, 0].ravel()
        if not inputs or rows.tolist() == [0, 1]:
            return inputs[0] if inputs else int(rows[0])
        if len(inputs) > self.lut_size:
            # One LUT picks among the tables of the other inputs.
            selects = 2 if self.lut_size >= 6 and len(inputs) > self.lut_size + 1 else 1
            parts = [self._table(name, inputs[:-selects], p) for p in np.split(rows, 1 << selects)]
            return self.function(
                name,
                inputs[-selects:] + parts,
                lambda *bits: np.choose(_number(bits[:selects]), bits[selects:]),
            )
        table = int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little")
        signal = self._known.setdefault((tuple(inputs), table), self._next)
        if signal == self._next:
            self._luts[signal] = Lut(tuple(inputs), TruthTable(name, table))
            self._layer[signal] = 1 + max(self._layer.get(source, -1) for source in inputs)
            self._next += 1
        return signal


def _number(bits: Sequence[Bits]) -> Bits:
    return np.asarray(sum(bit << place for place, bit in enumerate(bits)))

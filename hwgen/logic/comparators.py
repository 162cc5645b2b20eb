"""Comparisons of a port with constants, in every form that lets them share parts.

Cut a word in two at any bit. Then `word >= limit` is `top >= limit_top` where the bottom reaches
the limit's bottom, and `top >= limit_top + 1` where it does not. Each part is again a comparison
with a constant, and one that other thresholds of the feature are likely to need too.
"""

from treegate.hwgen.logic.graph import FALSE, TRUE, Graph, Mux
from treegate.hwgen.model.ports import Input

# How far above a limit's top bit a shared test for leading zeros may start.
_ZERO_TEST_REACH = 4
# Every comparison may be cut at multiples of this, which keeps wide ones shallow.
_GROUP = 6
# Past this many significant bits, the forms of a comparison are too many to try.
_MOST_BITS_EXPLORED = 16


class Comparators:
    """The comparisons of one input. If `rough`, each has only its lowest cut and its highest."""

    def __init__(self, graph: Graph, source: Input, rough: bool = False) -> None:
        self._graph = graph
        self._input = source
        self._rough = rough
        self._known: dict[tuple[int, int, int], int] = {}

    def goes_right(self, bound: int, missing_left: bool, open_bits: int) -> list[int]:
        """Signals for `ordinal > bound`, given that only the lowest `open_bits` are in doubt."""
        source = self._input
        lowest, highest = source.ends
        if not lowest <= bound < highest:
            tests = [FALSE if bound >= highest else TRUE]
        elif source.sign_magnitude:
            tests = [self._float_above(bound)]
        else:
            limit = bound + 1 - lowest
            tops = {source.width, open_bits, min(open_bits + 1, source.width)}
            tests = [self._at_least(0, top, limit % (1 << top)) for top in sorted(tops)]
        if source.missing_port is None:
            return tests
        missing, fallback = self._graph.bit(source.missing_port, 0), int(not missing_left)
        name = f"{source.port}_gt_{_spelled(bound)}_{'not' if missing_left else 'or'}_missing"
        return [self._graph.signal(name, Mux(missing, fallback, test)) for test in tests]

    def _float_above(self, bound: int) -> int:
        graph, port = self._graph, self._input.port
        name, sign = f"{port}_gt_{_spelled(bound)}", graph.bit(port, 31)
        if bound >= 0:
            return graph.signal(name, Mux(sign, FALSE, self._at_least(0, 31, bound + 1)))
        small = graph.signal(f"{name}_magnitude", Mux(self._at_least(0, 31, ~bound), FALSE, TRUE))
        return graph.signal(name, Mux(sign, small, TRUE))

    def _at_least(self, start: int, stop: int, limit: int) -> int:
        """`word[start:stop] >= limit`, with a sign bit inverted so that the word is unsigned."""
        if limit <= 0 or limit >> stop - start:
            return TRUE if limit <= 0 else FALSE
        zeros = (limit & -limit).bit_length() - 1
        key = start + zeros, stop, limit >> zeros
        if key not in self._known:
            self._known[key] = self._graph.signal(self._name(*key), *self._forms(*key))
        return self._known[key]

    def _forms(self, start: int, stop: int, limit: int) -> list[Mux]:
        if stop - start == 1:
            bit = self._graph.bit(self._input.port, start)
            is_sign = self._input.signed and stop == self._input.width
            return [Mux(bit, FALSE, TRUE) if is_sign else Mux(bit, TRUE, FALSE)]
        forms = []
        for cut in self._cuts(start, stop, limit):
            top, bottom = divmod(limit, 1 << cut - start)
            arms = self._at_least(cut, stop, top), self._at_least(cut, stop, top + 1)
            forms.append(Mux(self._at_least(start, cut, bottom), *arms))
        return forms

    def _cuts(self, start: int, stop: int, limit: int) -> list[int]:
        zeros_from = start + limit.bit_length()
        cuts = set(range(0, stop if limit == 1 else zeros_from, _GROUP))
        explored = limit.bit_length() <= _MOST_BITS_EXPLORED
        if explored:
            cuts |= {start + 1, *range(zeros_from, zeros_from + _ZERO_TEST_REACH)}
            if stop <= zeros_from + _ZERO_TEST_REACH:
                cuts.add(stop - 1)
        if explored and not self._rough:
            # Every significant bit, and whole groups of leading zeros from either end.
            cuts |= {*range(start, zeros_from), start + _GROUP - 1, start + _GROUP}
            cuts |= {*range(0, stop, _GROUP), *range(stop, zeros_from, -_GROUP)}
        inside = sorted(cut for cut in cuts if start < cut < stop)
        if self._rough:
            del inside[1:-1]
        return inside

    def _name(self, start: int, stop: int, limit: int) -> str:
        source = self._input
        if stop == source.width:
            return f"{source.port}_gt_{_spelled((limit << start) - 1 + source.ends[0])}"
        return f"{source.port}_low{stop}_gt_{(limit << start) - 1}"


def _spelled(number: int) -> str:
    return str(number).replace("-", "minus")

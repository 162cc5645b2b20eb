"""What a LUT computes, as a truth table and where possible as a comparison."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from treegate.hwgen.logic.cover import Lut, Operand, TruthTable
from treegate.hwgen.logic.graph import FALSE, TRUE, PortBit


class Inequality(NamedTuple):
    """`word >= limit`, or `word < limit` if `below`. `bits` spell the word, lowest first."""

    bits: tuple[int, ...]
    limit: int
    below: bool


def as_comparison(lut: Lut, sources: Mapping[int, PortBit]) -> Inequality | None:
    """The LUT as a comparison of its inputs with a constant, if some order of them makes it one.

    Where there is a choice, the bits of a port keep their own order.
    """
    columns = dict(zip(lut.inputs, _columns(len(lut.inputs)), strict=True))
    port_bits = sorted(columns.keys() & sources.keys(), key=sources.__getitem__)
    # The last are tried first for the top of the word.
    columns = {s: columns[s] for s in [*port_bits, *lut.inputs]}
    always = (1 << (1 << len(columns))) - 1
    tables = {FALSE: 0, TRUE: always, **columns}

    def table(operand: Operand) -> int:
        if isinstance(operand, int):
            return tables[operand]
        select = table(operand.select)
        return select & table(operand.high) | ~select & table(operand.low)

    function = lut.logic.rows if isinstance(lut.logic, TruthTable) else table(lut.logic)
    for below in (False, True):
        found = _peel(function ^ always if below else function, columns, always)
        if found and len(found[0]) > 1:
            return Inequality(*found, below)
    return None


def _peel(function: int, columns: dict[int, int], rows: int) -> tuple[tuple[int, ...], int] | None:
    """Find a word's bits from the top: each settles `>=` where it differs from the limit's."""
    if function & rows in (0, rows):
        return ((), 0) if function & rows else None
    for signal, column in reversed(columns.items()):
        for limit_bit, settled, open_rows in (
            (1, not function & rows & ~column, rows & column),
            (0, not ~function & rows & column and function & rows & ~column, rows & ~column),
        ):
            if settled:
                rest = _peel(function, {s: c for s, c in columns.items() if s != signal}, open_rows)
                return rest and ((*rest[0], signal), rest[1] | limit_bit << len(rest[0]))
    return None


@cache
def _columns(inputs: int) -> list[int]:
    """Each input's own truth table."""
    return [sum(1 << row for row in range(1 << inputs) if row >> i & 1) for i in range(inputs)]

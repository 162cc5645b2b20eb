"""A key against a threshold, with a register in the middle that holds two bits for each chunk."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Value

from treegate.hwgen.engines.memory.signals import delayed, lut, wire


class Order(NamedTuple):
    """How some bits of a key compare with those of the threshold."""

    above: Value
    equal: Value


def chunk_orders(m: Module, key: Value, threshold: Value, lut_size: int, name: str) -> list[Order]:
    """The order of each chunk that a LUT can compare, lowest first."""
    above = wire(m, key & ~threshold, f"{name}_bit_above")
    equal = wire(m, ~(key[1:] ^ threshold[1:]), f"{name}_bit_equal")
    return list(map(_joined, batched(_orders(above, equal), lut_size // 2, strict=False)))


def is_above(m: Module, orders: list[Order], lut_size: int, name: str) -> Value:
    """A clock later, whether the highest chunk that is not equal is above.

    Two LUTs join as many chunks as one has inputs, and a third says whether all of those are equal.
    """
    above = delayed(m, Cat(order.above for order in orders), 1, f"{name}_above")
    equal = delayed(m, Cat(order.equal for order in orders[1:]), 1, f"{name}_equal")
    orders = _orders(above, equal)
    while len(orders) > lut_size:
        groups = list(batched(orders, lut_size, strict=False))
        orders = []
        for number, (above, equal) in enumerate(map(_joined, groups)):
            part = f"{name}_part{number}of{len(groups)}"
            equal = lut(m, equal, f"{part}_equal") if number else Const(0)
            orders.append(Order(lut(m, above, f"{part}_above"), equal))
    return lut(m, _joined(orders).above, f"{name}_goes_right")


def _orders(above: Value, equal: Value) -> list[Order]:
    """Nothing asks if the lowest part is equal, so `equal` has a bit fewer."""
    return list(map(Order, above, [Const(0), *equal], strict=True))


def _joined(orders: Sequence[Order]) -> Order:
    above, equal = orders[0]
    for higher in orders[1:]:
        above, equal = higher.above | higher.equal & above, higher.equal & equal
    return Order(above, equal)

"""What the parts of a tree cost in LUTs: the prices by which fitting weighs a tree.

They are not calibrated: a regression prices some part too low, and fitting buys too much of it.
"""

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.integer import class_width

_TEST, _FURTHER_CLASS_BIT = 0.295, 0.084
_COMPARATOR, _COMPARATOR_BIT = 0.084, 0.169
# A LUT takes in five more bits of a port. The first LUT's six are in the price of a comparator.
_PORT_BIT, _FREE_PORT_BITS = 0.2, 6
_VOTE_BIT = 0.5


def comparator_luts(bits: NDArray[np.intp]) -> NDArray[np.float64]:
    """One distinct comparator, by the significant bits of its constant."""
    return np.asarray(_COMPARATOR + _COMPARATOR_BIT * bits, dtype=np.float64)


def port_luts(bits: int) -> float:
    """Reading a port at all: any test of it must look at its top bits."""
    return _PORT_BIT * max(bits - _FREE_PORT_BITS, 0)


def vote_bit_luts(trees: int, classes: int) -> float:
    """One more bit in each tree's vote, which is added up for every class but one."""
    return _VOTE_BIT * trees * (classes - 1)


def node_luts(classes: int) -> float:
    """The multiplexers of one test."""
    return _TEST + _FURTHER_CLASS_BIT * (class_width(classes) - 1)

"""What the parts of a tree cost in LUTs."""

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.integer import class_width


def comparator_luts(bits: NDArray[np.intp]) -> NDArray[np.float64]:
    """One distinct comparator, by the significant bits of its constant."""
    return 0.1 + 0.2 * bits


def node_luts(classes: int) -> float:
    """The multiplexers of one test."""
    return 0.25 + 0.1 * class_width(classes)

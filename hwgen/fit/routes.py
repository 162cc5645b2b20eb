"""Where a TTL can be cut, so that the verdict does not depend on the length of the route."""

import numpy as np
from numpy.typing import NDArray

# A route may be this many routers longer or shorter.
HOPS = 3
# What hosts send. No shorter route takes a TTL past the one that it started from.
_INITIAL_TTLS = np.array([0, 1, 32, 64, 128, 255])
_STEPS = np.arange(1, 256)
# A step may be crossed by this share of all flows, and by this share of any one subclass.
_MOST_MOVED, _MOST_MOVED_OF_A_SUBCLASS = 0.001, 0.05


def steady_steps(
    ttls: NDArray[np.floating], subclass: NDArray[np.intp], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The steps, rising, that next to no flow crosses when its route changes by `HOPS`.

    >>> steps = steady_steps(np.array([62.0, 64, 128]), np.zeros(3, int), np.ones(3))
    >>> np.setdiff1d(np.arange(1, 256), steps).tolist()
    [60, 61, 62, 63, 64, 126, 127, 128]
    """
    values = np.arange(_INITIAL_TTLS[-1] + 1)
    # A gap crosses no step, and neither does 0, which means that no packet was seen.
    whole = np.nan_to_num(ttls).clip(0, values[-1]).astype(np.intp)
    flows = np.zeros((subclass.max() + 1, len(values)))
    np.add.at(flows, (subclass, whole), weights)
    initial = _INITIAL_TTLS[np.searchsorted(_INITIAL_TTLS, values)]
    lowest, highest = values - HOPS, np.minimum(values + HOPS, initial)
    moved = flows @ ((lowest[:, None] < _STEPS) & (highest[:, None] >= _STEPS))
    few_in_all = moved.sum(axis=0) <= _MOST_MOVED * flows.sum()
    few_in_each = moved <= _MOST_MOVED_OF_A_SUBCLASS * flows.sum(axis=1, keepdims=True)
    return np.asarray(_STEPS[few_in_all & few_in_each.all(axis=0)], dtype=np.float64)

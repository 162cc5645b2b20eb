"""Choosing the stages for a clock rate, in few runs of the router."""

import logging
import math
from bisect import bisect_left
from collections.abc import Callable

from treegate.hwgen.model.limits import MAX_STAGES

log = logging.getLogger(__name__)


def stage_choices(depth: int) -> list[int]:
    """The numbers of stages, rising, at which logic of `depth` layers gets shallower stages."""
    choices = {math.ceil(depth / layers) for layers in range(1, depth + 1)}
    return sorted(stages for stages in choices if stages <= MAX_STAGES)


def fewest_stages(depth: int, rate: Callable[[int], float], mhz: float) -> int:
    """The fewest stages whose `rate` reaches `mhz`, for logic of `depth` layers.

    Shallower stages are taken to be faster, so up to 16 layers need three routes at most.
    """
    choices, rates = stage_choices(depth), {}

    def reaches(stages: int) -> bool:
        log.info("Routing a core of %d stage(s)", stages)
        rates[stages] = rate(stages)
        return rates[stages] >= mhz

    if (first := bisect_left(choices, True, key=reaches)) < len(choices):
        return choices[first]
    fastest = max(rates, key=rates.__getitem__)
    raise ValueError(
        f"no pipeline reaches {mhz:g} MHz; "
        f"the fastest is {rates[fastest]} MHz, with {fastest} stage(s)"
    )

"""What lower rates of false alarms would cost, read off the quick fits that came with a core."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line loads this module before it needs numpy
    from treegate.hwgen.fit.tradeoff import OperatingPoint

_ROUND_CAPS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001)
# Each cap that is offered is at most this share of the rate before it.
_FIRST_STEP, _SECOND_STEP = 1 / 3, 1 / 2


@dataclass(frozen=True)
class Offer:
    """With `cap` as `max_false_alarms`, accuracy and detection would fall by about this much."""

    cap: float
    accuracy_lost: float
    detection_lost: float


def offers(points: Sequence[OperatingPoint]) -> list[Offer]:
    """Up to two round caps well below the rate of the first point, which is like the core."""
    if not points:
        return []
    now, found = points[0], list[Offer]()
    for cap in _ROUND_CAPS:
        highest = found[-1].cap * _SECOND_STEP if found else now.false_alarms * _FIRST_STEP
        within = [point for point in points if point.cap <= cap]
        if cap <= highest and within:
            best = max(within, key=lambda point: point.accuracy)
            lost = now.accuracy - best.accuracy, now.detection - best.detection
            found.append(Offer(cap, *(max(each, 0) for each in lost)))
    return found[:2]

"""Known faults of exporters, told by a column's values.

A model that rests on a faulty field fails behind any correct probe. A layout names the fault that
a field may have. The field is left out only where its values show it, so the same column from a
correct exporter stays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type FaultName = Literal["wrapped-timer", "joined-digits", "stray-icmp", "clock"]

_FEWEST_WITNESSES = 5  # Flows that must show a fault, so that one odd flow condemns no column.
_TIMER_TOP = 2**32 // 1000  # A 32-bit count of microseconds, in milliseconds.
_LONGEST_FLOW = 130_000  # In milliseconds: nProbe ends a flow after two minutes.
_ICMP_PROTOCOLS = (1, 58)
_ELEVEN_DAYS = 1e6  # In seconds.
_LAST_EXACT = 2.0**53


@dataclass(frozen=True)
class Fault:
    """`shows` takes the column's values, then those of the layout's `beside` column if any."""

    reason: str
    shows: Callable[..., bool]
    needs_other_column: bool = False


def _share_is_over(share: float, witnesses: NDArray[np.bool_]) -> bool:
    return bool(witnesses.sum() >= max(_FEWEST_WITNESSES, share * len(witnesses)))


def _wrapped_timer(durations: Floats) -> bool:
    """The exporter took the end from the start, so durations count down from the timer's top."""
    timed = durations[durations > 0]
    return _share_is_over(0.25, (timed <= _TIMER_TOP) & (timed > _TIMER_TOP - _LONGEST_FLOW))


def _joined_digits(values: Floats, totals: Floats) -> bool:
    """Each second's bytes were written side by side: 28 and 28 give 2828 for a total of 56.

    Numbers side by side have the digits of their sum, so both leave the same remainder by nine.
    A true rate does so only by chance, or as a multiple of the total.
    """
    usable = (totals > 0) & (values < _LAST_EXACT)
    values, totals = np.unique([values[usable], totals[usable]], axis=1)
    same_remainder = (values - totals) % 9 == 0
    no_multiple = values % totals != 0
    # Flows of two seconds can hide among other miscounts; those of three or more stand out.
    return any(
        _share_is_over(0.5, same_remainder[no_multiple & (values > excess * totals)])
        for excess in (10, 1000)
    )


def _stray_icmp(types: Floats, protocols: Floats) -> bool:
    return _share_is_over(0.1, ~np.isin(protocols[types > 0], _ICMP_PROTOCOLS))


def _clock(intervals: Floats) -> bool:
    return _share_is_over(0.5, intervals > _ELEVEN_DAYS)


FAULTS: dict[FaultName, Fault] = {
    "wrapped-timer": Fault(
        f"broken: a wrapped timer, {_TIMER_TOP:,} minus the duration", _wrapped_timer
    ),
    "joined-digits": Fault(
        "broken: the digits of each second's count run together", _joined_digits, True
    ),
    "stray-icmp": Fault("broken: set on flows that are not ICMP", _stray_icmp, True),
    "clock": Fault("broken: it holds the time of the capture, not an interval", _clock),
}

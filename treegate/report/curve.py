"""The coordinates of the trade-off between false alarms and accuracy, for an inline picture."""

import math
from collections.abc import Sequence

from treegate.hwgen.fit.tradeoff import OperatingPoint

_Y_SPACINGS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_MOST_Y_TICKS = 5


class TradeOffPlot:
    """False alarms run along a logarithmic axis. A rate of 0 stands a decade below the others.

    Attributes:
        lines: For accuracy and detection, each point's place.
        x_ticks, y_ticks: Each tick's place and text.
    """

    WIDTH, HEIGHT = 560, 280
    LEFT, RIGHT, TOP, BOTTOM = 50, 470, 12, 240

    def __init__(self, points: Sequence[OperatingPoint]) -> None:
        powers = [math.log10(point.false_alarms) for point in points if point.false_alarms]
        has_zero = len(powers) < len(points)
        self._first, self._last = math.floor(min(powers)) - has_zero, math.floor(max(powers)) + 1
        self.x_ticks = [
            (self._x(power), "0" if has_zero and power == self._first else f"{10**power * 100:g}%")
            for power in range(self._first, min(self._last, 0) + 1)
        ]
        rates = {
            "Accuracy": [point.accuracy for point in points],
            "Detection": [point.detection for point in points],
        }
        least = min(map(min, rates.values()))
        spacing = next(spacing for spacing in _Y_SPACINGS if 1 - least <= spacing * _MOST_Y_TICKS)
        count = max(math.ceil((1 - least) / spacing), 1)
        self._span = count * spacing
        self.y_ticks = [
            (self._y(1 - n * spacing), f"{100 - 100 * n * spacing:g}%") for n in range(count + 1)
        ]
        places = [*map(self._x, powers), *[self._x(self._first)] * has_zero]
        self.lines = {
            name: list(zip(places, map(self._y, values), strict=True))
            for name, values in rates.items()
        }

    def _x(self, power: float) -> int:
        share = (power - self._first) / (self._last - self._first)
        return round(self.LEFT + share * (self.RIGHT - self.LEFT))

    def _y(self, rate: float) -> int:
        return round(self.TOP + (1 - rate) / self._span * (self.BOTTOM - self.TOP))

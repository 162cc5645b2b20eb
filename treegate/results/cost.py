"""What a design costs on a device."""

from dataclasses import asdict, astuple, dataclass
from typing import Any

from treegate.hwgen.cost.synthesis import Area
from treegate.hwgen.cost.targets import find_target
from treegate.records import Record


@dataclass(frozen=True)
class Cost(Record):
    """`wrapper` leaves out the core inside it. `stream_mhz` is the rate of the two together.

    `detector` is the whole of a detector, with its core, and `detector_mhz` its rate.
    """

    target: str
    lut_size: int
    core: Area
    wrapper: Area
    mhz: float | None = None
    stream_mhz: float | None = None
    detector: Area | None = None
    detector_mhz: float | None = None

    @property
    def slices(self) -> int:
        """The fewest of the target's slices that can hold the core."""
        return find_target(self.target).slices(self.core.luts, self.core.flip_flops)

    @property
    def meter(self) -> Area | None:
        """What a detector adds to its core: parser, flow table, frame queue and registers."""
        if self.detector is None:
            return None
        pairs = zip(astuple(self.detector), astuple(self.core), strict=True)
        return Area(*(max(whole - core, 0) for whole, core in pairs))

    def shown(self) -> dict[str, Any]:
        """The core's counts stand at the top level."""
        figures = asdict(self)
        if self.meter:
            figures["meter"] = asdict(self.meter)
        else:
            del figures["detector"], figures["detector_mhz"]
        return {**figures.pop("core"), "slices": self.slices, **figures}


@dataclass(frozen=True)
class Estimate(Record):
    """The LUTs of a core with the default pipeline, told from its tree without synthesis."""

    target: str
    lut_size: int
    luts: int
    estimated: bool = True

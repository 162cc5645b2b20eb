"""What a design costs on a device."""

from dataclasses import asdict, dataclass
from typing import Any

from treegate.hwgen.cost.synthesis import Area
from treegate.records import Record


@dataclass(frozen=True)
class Cost(Record):
    """`wrapper` leaves out the core inside it. `stream_mhz` is the rate of the two together."""

    target: str
    lut_size: int
    core: Area
    wrapper: Area
    mhz: float | None = None
    stream_mhz: float | None = None

    def shown(self) -> dict[str, Any]:
        """The core's counts stand at the top level."""
        figures = asdict(self)
        return {**figures.pop("core"), **figures}


@dataclass(frozen=True)
class Estimate(Record):
    """The LUTs of a core with the default pipeline, told from its tree without synthesis."""

    target: str
    lut_size: int
    luts: int
    estimated: bool = True

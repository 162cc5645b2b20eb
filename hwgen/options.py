"""The choices that turn a model into a core. It loads no library, for the sake of `--help`."""

from dataclasses import dataclass
from typing import Annotated, get_args

from treegate.hwgen.cost.targets import TARGETS, Target, check_router, find_target
from treegate.hwgen.model.capacity import check_room
from treegate.hwgen.model.limits import EngineName, check_stages, check_user_width
from treegate.hwgen.model.names import check_identifier

TargetName = Annotated[str, f"the FPGA family: {', '.join(TARGETS)}"]


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """How a model becomes a core. `stages` and `mhz` each set the pipeline; give at most one."""

    HEADING = "hardware"

    target: TargetName = "xc7"
    stages: Annotated[int | None, "clocks of latency (default: enough for a high rate)"] = None
    mhz: Annotated[float | None, "the fewest stages that reach this rate after routing"] = None
    name: Annotated[str, "the module's name"] = "classifier"
    user_width: Annotated[int, "the bits of TUSER"] = 1
    engine: Annotated[EngineName | None, "LUTs (default) or block RAM"] = None
    reloadable: Annotated[bool, "a memory engine that loads new trees"] = False
    levels: Annotated[int | None, "the levels of a reloadable core"] = None
    level_nodes: Annotated[int | None, "the nodes that each of those holds"] = None

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        """Refuse choices that are out of range or do not go together."""
        find_target(self.target)
        check_identifier(self.name, "the name")
        check_user_width(self.user_width)
        self._check_engine()
        if self.stages is not None:
            check_stages(self.stages)
        if self.mhz is not None:
            check_router(self.device)
            if self.stages is not None:
                raise ValueError("`stages` and `mhz` both set the pipeline: give one of them")
            if not self.mhz > 0:
                raise ValueError(f"the clock rate must be above 0 MHz, not {self.mhz}")

    def _check_engine(self) -> None:
        if self.engine not in (None, *get_args(EngineName)):
            raise ValueError(f"the engine must be 'network' or 'memory', not {self.engine!r}")
        if self.reloadable and self.engine == "network":
            raise ValueError("only the memory engine is `reloadable`")
        if not self.reloadable and (self.levels, self.level_nodes) != (None, None):
            raise ValueError("`levels` and `level_nodes` are the capacity of a `reloadable` core")
        if self.engine_name == "memory" and (self.stages, self.mhz) != (None, None):
            raise ValueError("the memory engine's pipeline is fixed: it takes no `stages` or `mhz`")
        check_room(self.levels, self.level_nodes)

    @property
    def engine_name(self) -> EngineName:
        return self.engine or ("memory" if self.reloadable else "network")

    @property
    def device(self) -> Target:
        return find_target(self.target)

"""The path from a fitted model to a design."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import Target, find_target
from treegate.hwgen.cost.timing import check_router, clock_rate
from treegate.hwgen.gateware.core import Core
from treegate.hwgen.gateware.verilog import core_verilog, wrapper_verilog
from treegate.hwgen.logic.network import Logic, check_stages, map_logic, pipeline
from treegate.hwgen.model.ensemble import Trees, trees_of
from treegate.hwgen.model.integer import on_ports
from treegate.hwgen.model.interface import Interface, Label, check_user_width
from treegate.hwgen.model.names import check_identifier
from treegate.hwgen.model.quantize import USUAL_WIDTH, Column, choose_inputs

log = logging.getLogger(__name__)

# A single stage is mapped by synthesis alone, which does best when it starts from small pieces.
_SINGLE_STAGE_LUT_SIZE = 3


@dataclass(frozen=True)
class Hardware:
    """How a model becomes a core. `stages` and `mhz` each set the pipeline; give at most one.

    A real-valued feature that needs more than `widest_fixed` bits gets a float32 port.
    """

    target: str = "xc7"
    stages: int | None = None
    mhz: float | None = None
    name: str = "classifier"
    user_width: int = 1
    widest_fixed: int = USUAL_WIDTH

    def __post_init__(self) -> None:
        find_target(self.target)
        check_identifier(self.name, "the name")
        check_user_width(self.user_width)
        if self.stages is not None:
            check_stages(self.stages)
        if self.mhz is not None:
            check_router(self.device)
            if self.stages is not None:
                raise ValueError("--stages and --mhz both set the pipeline: give one of them")
            if not self.mhz > 0:
                raise ValueError(f"the clock rate must be above 0 MHz, not {self.mhz}")

    @property
    def device(self) -> Target:
        return find_target(self.target)


def compile_model(model: Any, columns: Sequence[Column], **hardware: Any) -> Design:
    """Hardware that equals `model`, whose features `columns` describe. See `Hardware`."""
    trees, classes = trees_of(model), tuple(model.classes_.tolist())
    interface, core = _core(trees, classes, columns, Hardware(**hardware))
    return Design(interface, model, core, wrapper_verilog(interface))


def core_luts(trees: Trees, columns: Sequence[Column], hardware: Hardware) -> int:
    """The LUTs, by synthesis, of the core that `compile_model` would make."""
    interface, core = _core(trees, tuple(range(trees[0].shares.shape[1])), columns, hardware)
    return count_cells(core, interface.core_name, hardware.device).luts


def _core(
    trees: Trees, classes: tuple[Label, ...], columns: Sequence[Column], hardware: Hardware
) -> tuple[Interface, str]:
    inputs = choose_inputs(columns, *trees, widest_fixed=hardware.widest_fixed)
    small_pieces = hardware.stages == 1 and len(trees) == 1
    lut_size = _SINGLE_STAGE_LUT_SIZE if small_pieces else hardware.device.lut_size
    logic = map_logic(on_ports(trees, inputs), lut_size)
    if hardware.mhz is None:
        return _pipelined(logic, classes, hardware, hardware.stages)

    def rate(stages: int) -> float:
        log.info("Routing a core of %d stage(s)", stages)
        interface, core = _pipelined(logic, classes, hardware, stages)
        return clock_rate(core, interface.core_name, hardware.device)

    # Only where a stage loses a level of logic can the rate rise.
    rates = {}
    for stages in sorted({-(-logic.depth // levels) for levels in range(1, logic.depth + 1)}):
        rates[stages] = rate(stages)
        if rates[stages] >= hardware.mhz:
            return _pipelined(logic, classes, hardware, stages)
    fastest = max(rates, key=rates.__getitem__)
    raise ValueError(
        f"no pipeline reaches {hardware.mhz:g} MHz on {hardware.target}; "
        f"the fastest is {rates[fastest]} MHz, with {fastest} stage(s)"
    )


def _pipelined(
    logic: Logic, classes: tuple[Label, ...], hardware: Hardware, stages: int | None
) -> tuple[Interface, str]:
    network = pipeline(logic, stages)
    interface = Interface(
        hardware.name, logic.inputs, classes, network.latency, hardware.user_width
    )
    return interface, core_verilog(interface, Core(network))

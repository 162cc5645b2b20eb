"""The network engine behind the `Engine` protocol."""

import logging
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.cost.estimate import estimate_luts, feature_shares
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.engines.base import Compiled, Engine
from treegate.hwgen.engines.network.core import Core
from treegate.hwgen.gateware.verilog import core_verilog
from treegate.hwgen.host.tools import together
from treegate.hwgen.logic.network import Logic, map_logic, pipeline
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.integer import IntegerModel, on_ports
from treegate.hwgen.model.interface import Interface, Label
from treegate.hwgen.model.limits import MAX_STAGES
from treegate.hwgen.model.quantize import Column, choose_inputs
from treegate.hwgen.options import Hardware

log = logging.getLogger(__name__)

# Synthesis maps a single stage afresh, and which size of piece it does best from is down to chance.
_SINGLE_STAGE_PIECES = (4, 6)
# It also balances long paths itself, for fewer LUTs, unless they are very long.
_SINGLE_STAGE_RUN = 64


class NetworkEngine(Engine):
    """Any model as logic in LUTs, cut into pipeline stages."""

    max_latency = MAX_STAGES

    @classmethod
    def compile(
        cls, trees: Trees, classes: tuple[Label, ...], columns: Sequence[Column], hardware: Hardware
    ) -> Compiled:
        model = on_ports(trees, choose_inputs(columns, *trees))
        if hardware.stages == 1 and isinstance(model, IntegerModel):
            return _smallest_in_one_stage(model, classes, hardware)
        logic = map_logic(model, hardware.device.lut_size)
        if hardware.mhz is None:
            return _pipelined(logic, classes, hardware, hardware.stages)
        return _shortest_at_rate(logic, classes, hardware, hardware.mhz)

    def component(self) -> Core:
        logic = map_logic(on_ports(self.trees, self.interface.inputs))
        return Core(pipeline(logic, self.interface.latency))

    def verilog(self) -> str:
        return core_verilog(self.interface, self.component())

    def estimate(self, lut_size: int) -> int:
        return estimate_luts(on_ports(self.trees, self.interface.inputs), lut_size)

    def feature_shares(self, lut_size: int) -> NDArray[np.float64] | None:
        model = on_ports(self.trees, self.interface.inputs)
        return feature_shares(model, lut_size) if isinstance(model, IntegerModel) else None


def _pipelined(
    logic: Logic, classes: tuple[Label, ...], hardware: Hardware, stages: int | None
) -> Compiled:
    network = pipeline(logic, stages)
    interface = Interface(
        hardware.name, logic.inputs, classes, network.latency, hardware.user_width
    )
    return interface, core_verilog(interface, Core(network))


def _smallest_in_one_stage(
    model: IntegerModel, classes: tuple[Label, ...], hardware: Hardware
) -> Compiled:
    def counted(logic: Logic) -> tuple[int, Compiled]:
        interface, core = _pipelined(logic, classes, hardware, 1)
        return count_cells(core, interface.core_name, hardware.device).luts, (interface, core)

    one, other = (map_logic(model, size, False, _SINGLE_STAGE_RUN) for size in _SINGLE_STAGE_PIECES)
    both = together(partial(counted, one), partial(counted, other))
    return min(both, key=lambda pair: pair[0])[1]


def _shortest_at_rate(
    logic: Logic, classes: tuple[Label, ...], hardware: Hardware, mhz: float
) -> Compiled:
    """The pipeline of fewest stages that routes at `mhz`."""
    # The rate can rise only where the stages become a LUT shallower.
    choices = {math.ceil(logic.depth / deep) for deep in range(1, logic.depth + 1)}
    rates = {}
    for stages in sorted(choices):
        log.info("Routing a core of %d stage(s)", stages)
        interface, core = _pipelined(logic, classes, hardware, stages)
        rates[stages] = clock_rate(core, interface.core_name, hardware.device)
        if rates[stages] >= mhz:
            return interface, core
    fastest = max(rates, key=rates.__getitem__)
    raise ValueError(
        f"no pipeline reaches {mhz:g} MHz on {hardware.target}; "
        f"the fastest is {rates[fastest]} MHz, with {fastest} stage(s)"
    )

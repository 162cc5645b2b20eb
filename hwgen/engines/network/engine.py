"""The network engine behind the `Engine` protocol."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.cost.estimate import estimate_luts, feature_shares
from treegate.hwgen.cost.synthesis import Area, count_cells
from treegate.hwgen.cost.targets import Target
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.engines.base import Compiled, Engine
from treegate.hwgen.engines.network.core import Core
from treegate.hwgen.engines.network.rate import fewest_stages
from treegate.hwgen.gateware.verilog import core_verilog
from treegate.hwgen.host.tools import together
from treegate.hwgen.logic.network import Logic, map_logic, pipeline
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel, on_ports
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.limits import MAX_STAGES
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.quantize import Column, choose_inputs
from treegate.hwgen.options import Hardware

# Synthesis maps a single stage afresh, and which form of it does best is down to chance.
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
        if hardware.mhz is None:
            return _in_stages(model, classes, hardware, hardware.stages)
        cores: dict[int, Compiled] = {}

        def rate(stages: int) -> float:
            interface, core = cores[stages] = _in_stages(model, classes, hardware, stages)
            return clock_rate(core, interface.core_name, hardware.device)

        depth = remembered_logic(model, hardware.device.lut_size).depth
        return cores[fewest_stages(depth, rate, hardware.mhz)]

    def component(self) -> Core:
        logic = map_logic(on_ports(self.trees, self.interface.inputs))
        return Core(pipeline(logic, self.interface.latency))

    def verilog(self) -> str:
        return core_verilog(self.interface, self.component())

    def count(self, core: str, device: Target) -> Area:
        """With synthesis at its defaults, as a user would run it."""
        return super().count(core, device.at_defaults.without_ram)

    def estimate(self, lut_size: int) -> int:
        return estimate_luts(on_ports(self.trees, self.interface.inputs), lut_size)

    def feature_shares(self, lut_size: int) -> NDArray[np.float64] | None:
        model = on_ports(self.trees, self.interface.inputs)
        return feature_shares(model, lut_size) if isinstance(model, IntegerModel) else None


_tree_logic = lru_cache(maxsize=64)(map_logic)


def remembered_logic(model: IntegerModel | IntegerEnsemble, lut_size: int) -> Logic:
    """A tree's is remembered, since the searches for a budget and for a rate come back to it."""
    return (_tree_logic if isinstance(model, IntegerModel) else map_logic)(model, lut_size)


def _in_stages(
    model: IntegerModel | IntegerEnsemble,
    classes: tuple[Label, ...],
    hardware: Hardware,
    stages: int | None,
) -> Compiled:
    if stages == 1 and isinstance(model, IntegerModel):
        return _smallest_in_one_stage(model, classes, hardware)
    return _pipelined(remembered_logic(model, hardware.device.lut_size), classes, hardware, stages)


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
        area = count_cells(core, interface.core_name, hardware.device.at_defaults.without_ram)
        return area.luts, (interface, core)

    one, other = (
        _tree_logic(model, size, False, _SINGLE_STAGE_RUN) for size in _SINGLE_STAGE_PIECES
    )
    both = together(partial(counted, one), partial(counted, other))
    shallow = counted(remembered_logic(model, hardware.device.lut_size))
    return min(*both, shallow, key=lambda pair: pair[0])[1]

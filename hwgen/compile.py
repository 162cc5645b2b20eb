"""The path from a fitted model to a design."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import Target, find_target
from treegate.hwgen.cost.timing import check_router, clock_rate
from treegate.hwgen.engines.memory.capacity import check_room
from treegate.hwgen.engines.memory.core import layout_within, memory_verilog, reloadable_layout
from treegate.hwgen.engines.memory.layout import lay_out
from treegate.hwgen.gateware.core import Core
from treegate.hwgen.gateware.verilog import core_verilog, wrapper_verilog
from treegate.hwgen.host.tools import together
from treegate.hwgen.logic.network import Logic, check_stages, map_logic, pipeline
from treegate.hwgen.model.ensemble import Trees, trees_of
from treegate.hwgen.model.integer import integer_model, on_ports
from treegate.hwgen.model.interface import Engine, Interface, Label, check_user_width
from treegate.hwgen.model.names import check_identifier
from treegate.hwgen.model.quantize import USUAL_WIDTH, Column, choose_inputs
from treegate.hwgen.model.tree import Tree

log = logging.getLogger(__name__)

# Synthesis maps a single stage afresh, and which size of piece it does best from is down to chance.
_SINGLE_STAGE_PIECES = (4, 6)
# It also balances long paths itself, for fewer LUTs, unless they are very long.
_SINGLE_STAGE_RUN = 64


@dataclass(frozen=True)
class Hardware:
    """How a model becomes a core. `stages` and `mhz` each set the pipeline; give at most one.

    A real-valued feature that needs more than `widest_fixed` bits gets a float32 port.
    `reloadable` implies the memory `engine`; `levels` and `level_nodes` then set its capacity.
    """

    target: str = "xc7"
    stages: int | None = None
    mhz: float | None = None
    name: str = "classifier"
    user_width: int = 1
    widest_fixed: int = USUAL_WIDTH
    engine: Engine | None = None
    reloadable: bool = False
    levels: int | None = None
    level_nodes: int | None = None

    def __post_init__(self) -> None:
        find_target(self.target)
        check_identifier(self.name, "the name")
        check_user_width(self.user_width)
        self._check_engine()
        if self.stages is not None:
            check_stages(self.stages)
        if self.mhz is not None:
            check_router(self.device)
            if self.stages is not None:
                raise ValueError("--stages and --mhz both set the pipeline: give one of them")
            if not self.mhz > 0:
                raise ValueError(f"the clock rate must be above 0 MHz, not {self.mhz}")

    def _check_engine(self) -> None:
        if self.engine not in (None, *get_args(Engine)):
            raise ValueError(f"the engine must be 'network' or 'memory', not {self.engine!r}")
        if self.reloadable and self.engine == "network":
            raise ValueError("only the memory engine is --reloadable")
        if not self.reloadable and (self.levels, self.level_nodes) != (None, None):
            raise ValueError("--levels and --level-nodes are the capacity of a --reloadable core")
        if self.in_memory and (self.stages, self.mhz) != (None, None):
            raise ValueError("the memory engine's pipeline is fixed: it takes no --stages or --mhz")
        check_room(self.levels, self.level_nodes)

    @property
    def in_memory(self) -> bool:
        return self.engine == "memory" or self.reloadable

    @property
    def device(self) -> Target:
        return find_target(self.target)


def compile_model(model: Any, columns: Sequence[Column], **hardware: Any) -> Design:
    """Hardware that equals `model`, whose features `columns` describe. See `Hardware`."""
    trees, classes = trees_of(model), tuple(model.classes_.tolist())
    interface, core = _core(trees, classes, columns, Hardware(**hardware))
    return Design(interface, model, core, wrapper_verilog(interface))


def compile_within(model: Any, interface: Interface) -> Design:
    """A reloadable core with `model`, which has its features and classes, at power-up."""
    layout = layout_within(single_tree(trees_of(model)), interface)
    return Design(interface, model, memory_verilog(interface, layout), wrapper_verilog(interface))


def single_tree(trees: Trees) -> Tree:
    if len(trees) > 1:
        raise ValueError(f"the memory engine takes a single tree, not an ensemble of {len(trees)}")
    return trees[0]


def core_luts(trees: Trees, columns: Sequence[Column], hardware: Hardware) -> int:
    """The LUTs, by synthesis, of the core that `compile_model` would make."""
    interface, core = _core(trees, tuple(range(trees[0].shares.shape[1])), columns, hardware)
    return count_cells(core, interface.core_name, hardware.device).luts


def _core(
    trees: Trees, classes: tuple[Label, ...], columns: Sequence[Column], hardware: Hardware
) -> tuple[Interface, str]:
    if hardware.in_memory:
        return _in_memory(single_tree(trees), classes, columns, hardware)
    inputs = choose_inputs(columns, *trees, widest_fixed=hardware.widest_fixed)
    model = on_ports(trees, inputs)
    if hardware.stages == 1 and len(trees) == 1:
        one, other = (map_logic(model, size, _SINGLE_STAGE_RUN) for size in _SINGLE_STAGE_PIECES)
        return _smallest_in_one_stage(one, other, classes, hardware)
    logic = map_logic(model, hardware.device.lut_size)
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


def _smallest_in_one_stage(
    one: Logic, other: Logic, classes: tuple[Label, ...], hardware: Hardware
) -> tuple[Interface, str]:
    def counted(logic: Logic) -> tuple[int, tuple[Interface, str]]:
        interface, core = _pipelined(logic, classes, hardware, 1)
        return count_cells(core, interface.core_name, hardware.device).luts, (interface, core)

    both = together(lambda: counted(one), lambda: counted(other))
    return min(both, key=lambda pair: pair[0])[1]


def _in_memory(
    tree: Tree, classes: tuple[Label, ...], columns: Sequence[Column], hardware: Hardware
) -> tuple[Interface, str]:
    if hardware.reloadable:
        layout = reloadable_layout(tree, columns, hardware.levels, hardware.level_nodes)
    else:
        inputs = choose_inputs(columns, tree, widest_fixed=hardware.widest_fixed)
        layout = lay_out(integer_model(tree, inputs))
    outside = hardware.name, layout.inputs, classes, layout.latency, hardware.user_width
    interface = Interface(*outside, engine="memory", capacity=layout.capacity)
    return interface, memory_verilog(interface, layout)


def _pipelined(
    logic: Logic, classes: tuple[Label, ...], hardware: Hardware, stages: int | None
) -> tuple[Interface, str]:
    network = pipeline(logic, stages)
    interface = Interface(
        hardware.name, logic.inputs, classes, network.latency, hardware.user_width
    )
    return interface, core_verilog(interface, Core(network))

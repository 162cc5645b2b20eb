"""The path from a fitted model to a design."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.engines.network.engine import remembered_logic
from treegate.hwgen.engines.registry import engine_for
from treegate.hwgen.gateware.verilog import wrapper_verilog
from treegate.hwgen.host.tools import together
from treegate.hwgen.model.ensemble import Trees, trees_of
from treegate.hwgen.model.integer import on_ports
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.quantize import Column, choose_inputs
from treegate.hwgen.options import Hardware

__all__ = ["Hardware", "compile_model", "compile_within", "core_luts", "engine_for", "mapped_luts"]


def compile_model(model: Any, columns: Sequence[Column], **choices: Any) -> Design:
    """Hardware that equals `model`, a scikit-learn tree whose features `columns` describe.

    `choices` are the fields of `Hardware`.
    """
    hardware, classes = Hardware(**choices), tuple(model.classes_.tolist())
    interface, core = engine_for(hardware).compile(trees_of(model), classes, columns, hardware)
    return _wrapped(interface, model, core)


def compile_within(model: Any, interface: Interface) -> Design:
    """A reloadable core with `model`, which has its features and classes, at power-up."""
    return _wrapped(interface, model, Design(interface, model, {}).engine.verilog())


def core_luts(
    trees: Trees, columns: Sequence[Column], hardware: Hardware, classes: Sequence[Label] = ()
) -> int:
    """The LUTs, by synthesis, of the core that `compile_model` would make.

    Synthesis maps a stage of several LUT layers afresh, with a result that depends on its switches.
    So where the stages are chosen, this is the larger of the default count and the plain one.
    With the model's `classes` the Verilog is the very same, so its count is then in the cache.
    """
    classes = tuple(classes or range(trees[0].shares.shape[1]))
    interface, core = engine_for(hardware).compile(trees, classes, columns, hardware)
    count = partial(count_cells, core, interface.core_name)
    device = hardware.device.without_ram
    if hardware.stages is None and hardware.mhz is None:
        return count(device.at_defaults).luts
    areas = together(partial(count, device.at_defaults), partial(count, device))
    return max(area.luts for area in areas)


def mapped_luts(trees: Trees, columns: Sequence[Column], hardware: Hardware) -> int:
    """The LUTs of the network as treegate maps it. With the default pipeline, synthesis finds
    just about as many, and takes far longer."""
    model = on_ports(trees, choose_inputs(columns, *trees))
    return len(remembered_logic(model, hardware.device.lut_size).luts)


def _wrapped(interface: Interface, model: Any, core: str) -> Design:
    modules = {interface.core_name: core, interface.name: wrapper_verilog(interface)}
    return Design(interface, model, modules)

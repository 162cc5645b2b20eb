"""The path from a fitted model to a design."""

from collections.abc import Sequence
from typing import Any

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.gateware.core import Core
from treegate.hwgen.gateware.verilog import core_verilog, wrapper_verilog
from treegate.hwgen.logic.network import map_logic, pipeline
from treegate.hwgen.model.integer import integer_model
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.quantize import Column, choose_inputs
from treegate.hwgen.model.tree import from_sklearn


def compile_model(
    model: Any,
    columns: Sequence[Column],
    *,
    stages: int | None = None,
    name: str = "classifier",
    user_width: int = 1,
) -> Design:
    """Hardware that equals `model`, whose features `columns` describe."""
    tree = from_sklearn(model)
    inputs = choose_inputs(columns, tree)
    network = pipeline(map_logic(integer_model(tree, inputs)), stages)
    interface = Interface(name, inputs, tuple(model.classes_.tolist()), network.latency, user_width)
    core = core_verilog(interface, Core(network))
    return Design(interface, model, core, wrapper_verilog(interface))

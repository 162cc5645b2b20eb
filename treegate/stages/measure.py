"""Measuring what a design costs on a device."""

import logging
from dataclasses import replace

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.estimate import estimate_luts
from treegate.hwgen.cost.synthesis import Area, count_cells
from treegate.hwgen.cost.targets import Target, find_target
from treegate.hwgen.cost.timing import check_router, clock_rate
from treegate.hwgen.engines.memory.core import without_contents
from treegate.hwgen.host.tools import together
from treegate.results.cost import Cost

log = logging.getLogger(__name__)


def measure(design: Design, target: str, timing: bool = False) -> Cost:
    device, interface = find_target(target), design.interface
    if timing:
        check_router(device)
    log.info("Synthesizing for %s", target)
    areas = together(
        lambda: core_area(design, device),
        lambda: count_cells(design.wrapper, interface.name, device, without_contents(design.core)),
    )
    if not timing:
        return Cost(target, device.lut_size, *areas)
    log.info("Placing and routing")
    rates = together(
        lambda: clock_rate(design.core, interface.core_name, device),
        lambda: clock_rate(design.core + design.wrapper, interface.name, device),
    )
    return Cost(target, device.lut_size, *areas, *rates)


def core_area(design: Design, device: Target) -> Area:
    name = design.interface.core_name
    counting = _for_counting(device, name) if design.interface.engine == "memory" else device
    return count_cells(design.core, name, counting)


def estimated_luts(design: Design, lut_size: int) -> int:
    if design.interface.engine == "memory":
        raise ValueError(
            "only the network engine has an estimate; count a memory core by synthesis"
        )
    return estimate_luts(design.integer_model, lut_size)


def _for_counting(device: Target, top: str) -> Target:
    """Yosys takes half a second to spell out the contents of each Xilinx block RAM. They change no
    count once the memories have been optimized, so from there on they are left out."""
    if not device.synthesis.startswith("synth_xilinx"):
        return device
    steps = (
        f"{device.synthesis} -top {top} -run :map_memory",
        "setparam -set INIT 1'x a:rom_style=block a:ram_style=block",
        f"{device.synthesis} -run map_memory:",
    )
    return replace(device, synthesis="; ".join(steps))

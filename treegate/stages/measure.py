"""Measuring what a design costs on a device."""

import logging

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import check_router, find_target
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.host.tools import together
from treegate.results.cost import Cost

log = logging.getLogger(__name__)


def measure(design: Design, target: str, timing: bool = False) -> Cost:
    device, interface = find_target(target), design.interface
    if timing:
        check_router(device)
    log.info("Synthesizing for %s", target)
    core_box = design.engine.black_box(design.core)
    areas = together(
        lambda: design.engine.count(design.core, device),
        lambda: count_cells(design.wrapper, interface.name, device, core_box),
    )
    if not timing:
        return Cost(target, device.lut_size, *areas)
    log.info("Placing and routing")
    rates = together(
        lambda: clock_rate(design.core, interface.core_name, device),
        lambda: clock_rate(design.core + design.wrapper, interface.name, device),
    )
    return Cost(target, device.lut_size, *areas, *rates)

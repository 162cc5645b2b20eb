"""Measuring what a design costs on a device."""

import logging
from dataclasses import replace

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import check_router, find_target
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.host.tools import ToolError, together
from treegate.results.cost import Cost

log = logging.getLogger(__name__)


def measure(design: Design, target: str, timing: bool = False) -> Cost:
    """The cells of a design's modules, and with `timing` their routed clock rates."""
    if design.detector is None:
        return _measure_core(design, target, timing)
    device, (verilog, name) = find_target(target), design.whole_detector
    if timing:
        check_router(device)
    cost, area = together(
        lambda: _measure_core(design, target, timing), lambda: count_cells(verilog, name, device)
    )
    try:
        mhz = clock_rate(verilog, name, device) if timing else None
    except ToolError as error:  # as a rule, the device is too small for the table
        log.warning("The detector has no clock rate: %s", error)
        mhz = None
    return replace(cost, detector=area, detector_mhz=mhz)


def _measure_core(design: Design, target: str, timing: bool) -> Cost:
    device, interface = find_target(target), design.interface
    if timing:
        check_router(device)
    log.info("Synthesizing for %s", target)
    core_box = design.engine.black_box(design.core)
    areas = together(
        lambda: design.engine.count(design.core, device),
        lambda: count_cells(design.wrapper, interface.name, device.without_ram, core_box),
    )
    if not timing:
        return Cost(target, device.lut_size, *areas)
    log.info("Placing and routing")
    rates = together(
        lambda: clock_rate(design.core, interface.core_name, device),
        lambda: clock_rate(design.core + design.wrapper, interface.name, device),
    )
    return Cost(target, device.lut_size, *areas, *rates)

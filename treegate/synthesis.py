"""What a design costs on a device."""

import logging
import os
from dataclasses import asdict, dataclass, replace
from typing import Any

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import open_bundle
from treegate.hwgen.cost.estimate import estimate_luts
from treegate.hwgen.cost.synthesis import Area, count_cells
from treegate.hwgen.cost.targets import Target, find_target
from treegate.hwgen.cost.timing import check_router, clock_rate
from treegate.hwgen.engines.memory.core import without_contents
from treegate.hwgen.host.tools import together
from treegate.hwgen.model.integer import on_ports

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cost:
    """`wrapper` leaves out the core inside it. `stream_mhz` is the rate of the two together."""

    target: str
    lut_size: int
    core: Area
    wrapper: Area
    mhz: float | None = None
    stream_mhz: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The core's counts stand at the top level."""
        figures = asdict(self)
        return {**figures.pop("core"), **figures}


@dataclass(frozen=True)
class Estimate:
    """The LUTs of a core with the default pipeline, told from its tree without synthesis."""

    target: str
    lut_size: int
    luts: int

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "estimated": True}


def synth(bundle: str | os.PathLike[str], *, target: str = "xc7", timing: bool = False) -> Cost:
    """Count the cells of the Verilog in a bundle, and with `timing` place and route it."""
    return measure(open_bundle(bundle).design, target, timing)


def estimate(bundle: str | os.PathLike[str], *, target: str = "xc7") -> Estimate:
    """Estimate the LUTs of a bundle's tree on its ports. The Verilog is not read."""
    size, design = find_target(target).lut_size, open_bundle(bundle).design
    if design.interface.engine == "memory":
        raise ValueError(
            "only the network engine has an estimate; count a memory core by synthesis"
        )
    return Estimate(
        target, size, estimate_luts(on_ports(design.trees, design.interface.inputs), size)
    )


def measure(design: Design, target: str, timing: bool = False) -> Cost:
    device, interface = find_target(target), design.interface
    if timing:
        check_router(device)
    log.info("Synthesizing for %s", target)
    core = _for_counting(device, interface.core_name) if interface.engine == "memory" else device
    areas = together(
        lambda: count_cells(design.core, interface.core_name, core),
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

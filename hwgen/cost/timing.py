"""A design's clock rate after place and route with nextpnr."""

import json
from pathlib import Path
from typing import Any

from amaranth.back import rtlil
from amaranth.hdl import Cat, ClockSignal, Instance, Module, Signal

from treegate.hwgen.cost.synthesis import SECONDS
from treegate.hwgen.cost.targets import Target, check_router
from treegate.hwgen.host.cache import cached_result
from treegate.hwgen.host.tools import run_yowasp, tool_version, workspace

_CLOCKS = ("clk", "aclk")
_ROUTE = ("--freq", "400", "--timing-allow-fail", "--seed", "1")


def clock_rate(verilog: str, top: str, target: Target) -> float:
    """The routed MHz of module `top`, with a register on each of its inputs and outputs."""
    check_router(target)
    architecture, *device = target.router

    def route(folder: Path) -> float:
        script = "read_verilog -lib core.v; write_json ports.json"
        run_yowasp("yosys", ["-q", "-p", script], folder, SECONDS)
        ports = json.loads((folder / "ports.json").read_text())["modules"][top]["ports"]
        (folder / "harness.il").write_text(
            _harness(top, ports, serial="--out-of-context" not in device)
        )
        script = f"read_verilog core.v; read_rtlil harness.il; {target.synthesis} -top harness"
        script += " -json net.json"
        run_yowasp("yosys", ["-q", "-p", script], folder, SECONDS)
        files = ["--json", "net.json", "--report", "report.json"]
        run_yowasp(f"nextpnr-{architecture}", [*device, *_ROUTE, *files], folder, SECONDS)
        clocks = json.loads((folder / "report.json").read_text())["fmax"].values()
        return round(float(min(clock["achieved"] for clock in clocks)), 1)

    def measure() -> float:
        with workspace({"core.v": verilog}) as folder:
            return route(folder)

    versions = tool_version("yosys"), router_version(target)
    key = verilog, top, target.synthesis, target.router, _ROUTE, versions
    return cached_result("results", key, measure, float)


def router_version(target: Target) -> str:
    """The version of the family's nextpnr, on which a clock rate depends."""
    return tool_version(f"nextpnr-{target.router[0]}")


def _harness(top: str, ports: dict[str, Any], serial: bool) -> str:
    """Registers around a module. If `serial`, the inputs are shifted in, so that pins suffice."""
    m = Module()
    wires = {name: Signal(len(port["bits"]), reset_less=True) for name, port in ports.items()}
    inputs = [n for n, port in ports.items() if port["direction"] == "input" and n not in _CLOCKS]
    outputs = [name for name, port in ports.items() if port["direction"] == "output"]
    m.submodules.core = Instance(
        top,
        *(("i", name, ClockSignal()) for name in ports if name in _CLOCKS),
        *(("i", name, wires[name]) for name in inputs),
        *(("o", name, wires[name]) for name in outputs),
    )
    taken, given = Cat(wires[name] for name in inputs), Cat(wires[name] for name in outputs)
    pins_in, pins_out = Signal(1 if serial else len(taken)), Signal(len(given), reset_less=True)
    # The XOR keeps synthesis from merging the shift register with the design's own delays.
    m.d.sync += taken.eq(Cat(pins_in, taken[:-1] ^ taken[1:]) if serial else pins_in)
    m.d.sync += pins_out.eq(given)
    return str(rtlil.convert(m, "harness", ports=[pins_in, pins_out], emit_src=False))

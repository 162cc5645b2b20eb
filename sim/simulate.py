"""Running flows through a design: under cocotb on either simulator, or in the compiled loop."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import cocotb_tools.config as cocotb
import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.handoff.vectors import hexadecimal
from treegate.hwgen.host.tools import ToolError, workspace
from treegate.sim import builds, toolchain
from treegate.sim.builds import DesignFaultError, run_design
from treegate.sim.checks import Check, Flows, compare
from treegate.sim.directed import outermost_words
from treegate.sim.toolchain import Icarus, Verilator

TESTS = ("core", "full_rate", "gaps_and_stalls", "reset_in_mid_stream")


def run_benches(
    design: Design,
    tool: Icarus | Verilator,
    flows: Flows,
    timeout: float,
    tests: Sequence[str] = TESTS,
    waveform: Path | None = None,
    more: Mapping[str, object] | None = None,
) -> list[Check]:
    """The tests in `bench.py`. Those of the handshake take only the first flows.

    `more` is the further stimulus that the test in `reload_bench.py` needs.
    """
    interface = design.interface
    name = "icarus" if isinstance(tool, Icarus) else "verilator"
    try:
        if isinstance(tool, Icarus):
            command = builds.icarus_bench(design, tool, timeout, bool(waveform))
        else:
            command = builds.verilator_bench(design, tool, timeout, bool(waveform))
    except DesignFaultError as fault:
        return [Check(name, "compile", fault=str(fault))]

    shares = {"gaps_and_stalls": 20 * interface.stream_latency + 100, "reset_in_mid_stream": 32}
    stimulus = {
        "flows": hexadecimal(interface, flows.words),
        "verdicts": flows.verdicts.tolist(),
        "outermost": hexadecimal(interface, outermost_words(interface)),
        "padding": f"{interface.padding:x}",
        "latency": interface.latency,
        "stream_latency": interface.stream_latency,
        "bus_inputs": [name for name, (way, _) in interface.bus.items() if way == "input"],
        **shares,
        **(more or {}),
    }
    with workspace({"stimulus.json": json.dumps(stimulus)}) as folder:
        stopped = _run_cocotb(command, folder, f"{interface.name}_harness", tests, timeout)
        if waveform and (folder / "dump.vcd").exists():
            shutil.move(folder / "dump.vcd", waveform)
        checks: list[Check] = []
        for test in tests:
            try:
                result = json.loads((folder / f"{test}.json").read_text())
            except FileNotFoundError, ValueError:
                return [*checks, Check(name, test, fault=stopped)]
            given = np.array(result["verdicts"], dtype=np.intp)
            checks.append(compare(name, test, flows[: shares.get(test)], given, result["fault"]))
    return checks


def run_loop(design: Design, program: Path, flows: Flows, timeout: float) -> Check:
    """All the flows through the wrapper and its core at full rate, in `builds.verilator_loop`."""
    interface = design.interface
    command = [str(program), str(interface.flow_width // 8), str(interface.stream_latency)]
    with workspace({"verdicts.bin": ""}) as folder:
        (folder / "flows.bin").write_bytes(interface.pack(flows.words).data)
        try:
            run_design(command, folder, timeout, os.environ)
        except DesignFaultError as fault:
            return Check("verilator", "all_flows", fault=str(fault))
        given = np.fromfile(folder / "verdicts.bin", dtype=np.uint16)
    return compare("verilator", "all_flows", flows, given)


def _run_cocotb(
    command: list[str | Path], folder: Path, top: str, tests: Sequence[str], timeout: float
) -> str:
    """Run the bench in `folder`; gives the reason to report for any test that left no result."""
    # The benches get a package of their own, since the simulator's Python may not find treegate.
    package = folder / "treegate" / "sim"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    for name in ("__init__.py", "bench.py", "reload_bench.py"):
        shutil.copy(Path(__file__).with_name(name), package)
    bench = "reload_bench" if "reload" in tests else "bench"
    python, library = toolchain.embedded_python()
    settings = toolchain.environment(Path(command[0]).parent) | {
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": f"treegate.sim.{bench}",
        "COCOTB_TEST_FILTER": rf"\.({'|'.join(tests)})$",
        "COCOTB_LOG_LEVEL": "ERROR",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "GPI_USERS": f"{library};{cocotb.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": str(python),
        "PYTHONPATH": os.pathsep.join([str(folder), str(cocotb.base_cocotb_dir.parent)]),
        "PYTHONOPTIMIZE": "",  # the bench is made of assertions
    }
    try:
        output = run_design(command, folder, timeout, settings)
    except DesignFaultError as fault:
        return str(fault)
    if not (folder / "started").exists():
        raise ToolError(f"cocotb did not start: {' '.join(output.split()[-40:])}")
    return "the simulation ended before the test did"

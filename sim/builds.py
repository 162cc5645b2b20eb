"""Compiling a design for a simulator. Each build is cached by its content."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from multiprocessing.pool import ThreadPool
from pathlib import Path

import cocotb_tools.config as cocotb

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.handoff.templating import render
from treegate.hwgen.host.cache import cached_folder
from treegate.hwgen.host.tools import (
    ToolError,
    ToolTimeoutError,
    failure,
    run_tool,
    start_early,
    workspace,
)
from treegate.sim.toolchain import Icarus, Verilator, environment

log = logging.getLogger(__name__)

KEPT_BUILDS = 100
_COMPILE_SECONDS = 3600
_NOT_STARTED = (126, 127)  # the shell's statuses for a program that it cannot run
_PRODUCT = "simulation"
_VERILATOR_FLAGS = (
    *("--cc", "--prefix", "Vtop", "--Mdir", ".", "--no-timing", "--output-split-cfuncs", "500"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
)
# The compiler silently ignores precompiled headers that were made with other definitions, such as
# the one that -pthread brings.
_CXX_FLAGS = (
    *("-std=gnu++17", "-w", "-pipe", "-pthread", "-fcf-protection=none"),
    *("-DVERILATOR=1", "-DVM_VPI=1"),
)
_QUICK = "-O0"
_LEVELS = {False: _QUICK, True: "-O1"}  # by whether a program is to be optimized
_COCOTB_RUNTIME = ("verilated_vpi", "verilated_dpi")
_HEADERS = ("verilated.h", "verilated_vpi.h", "verilated_dpi.h")


class DesignFaultError(Exception):
    """A tool that works could not compile or run the Verilog: a failed check."""


@dataclass(frozen=True)
class _Recipe:
    """A program around a Verilated design: its C++ and optimization level, Verilator's `options`,
    the further parts of the `runtime` that it needs, and the compiler's `flags`."""

    main: str
    level: str
    options: Sequence[str] = ()
    runtime: Sequence[str] = ()
    flags: Sequence[str] = ()


def run_design(
    command: Sequence[str | Path], folder: Path, timeout: float, settings: Mapping[str, str]
) -> str:
    """Run a tool on the Verilog under test, which takes the blame if it fails or hangs."""
    name = Path(command[0]).name
    try:
        done = run_tool(
            command, folder, name=name, timeout=timeout, environment=settings, check=False
        )
    except ToolTimeoutError as error:
        raise DesignFaultError(str(error)) from error
    if done.returncode:
        blamed = ToolError if done.returncode in _NOT_STARTED else DesignFaultError
        raise blamed(failure(name, done))
    return done.stdout


def icarus_bench(design: Design, tool: Icarus, timeout: float, waveform: bool) -> list[str | Path]:
    """The command that runs the harness under cocotb."""
    bench = icarus_program(_sources(design, "harness.v", waveform), _top(design), tool, timeout)
    return [tool.folder / "vvp", "-n", "-m", cocotb.lib_entry("vpi", "icarus"), bench]


def icarus_program(files: Mapping[str, str], top: str, tool: Icarus, timeout: float) -> Path:
    """Verilog `files`, by name, compiled for `vvp`."""
    command = [str(tool.folder / "iverilog"), "-g2012", "-s", top, "-o", _PRODUCT, *files]

    def build(folder: Path) -> None:
        run_design(command, folder, timeout, environment(tool.folder))

    return _cached(files, [tool, command], build)


def verilator_bench(
    design: Design, tool: Verilator, timeout: float, waveform: bool
) -> list[str | Path]:
    """The command that runs the harness under cocotb."""
    trace = ["--trace"] if waveform else []
    linked = [f"-L{cocotb.libs_dir}", f"-Wl,-rpath,{cocotb.libs_dir}", "-lcocotbvpi_verilator"]
    recipe = _Recipe(
        main=(cocotb.share_dir / "lib" / "verilator" / "verilator.cpp").read_text(),
        level=_QUICK,
        options=["--vpi", *trace],
        runtime=[*_COCOTB_RUNTIME, *["verilated_vcd_c"] * waveform],
        flags=["-DVM_TRACE=1"] * waveform + linked,
    )
    files = _sources(design, "harness.v", waveform)
    return [_verilated(files, _top(design), tool, recipe, timeout), *trace]


def prepare_runtime_early(tool: Verilator) -> None:
    """Start on what Verilator's first use compiles, beside whatever the caller does next."""
    start_early(lambda: [_runtime_part(tool, _QUICK, n) for n in _runtime_names(_COCOTB_RUNTIME)])


def verilator_loop(design: Design, tool: Verilator, timeout: float, optimize: bool) -> Path:
    """The program in `loop.cpp`. Optimizing takes longer than it saves on few flows."""
    recipe = _Recipe(Path(__file__).with_name("loop.cpp").read_text(), _LEVELS[optimize])
    return _verilated(_sources(design, "loop.v", False), _top(design), tool, recipe, timeout)


def verilator_program(
    files: Mapping[str, str], top: str, tool: Verilator, timeout: float, optimize: bool = False
) -> Path:
    """A program that turns the clock `aclk` of a test bench until the bench finishes."""
    recipe = _Recipe(Path(__file__).with_name("clock.cpp").read_text(), _LEVELS[optimize])
    return _verilated(files, top, tool, recipe, timeout)


def _top(design: Design) -> str:
    return f"{design.interface.name}_harness"


def _sources(design: Design, harness: str, waveform: bool) -> dict[str, str]:
    text = render("treegate.sim", harness, it=design.interface, waveform=waveform)
    return {**design.verilog, f"{_top(design)}.v": text}


def _verilated(
    files: Mapping[str, str], top: str, tool: Verilator, recipe: _Recipe, timeout: float
) -> Path:
    """Verilator's makefile would compile its runtime and headers anew for each design."""
    verilate = [str(tool.program), *_VERILATOR_FLAGS, "--top-module", top, *recipe.options, *files]

    def build(folder: Path) -> None:
        run_design(verilate, folder, timeout, environment(tool.program.parent))
        parts = [path.read_text() for path in sorted(folder.glob("Vtop*.cpp"))]
        (folder / "all.cpp").write_text("\n".join([*parts, recipe.main]))
        header, *objects = _runtime(tool, recipe.level, recipe.runtime)
        source = [recipe.level, "-include", str(header.with_suffix("")), "all.cpp"]
        _compile(tool, [*source, *objects, *recipe.flags, "-o", _PRODUCT], folder)

    return _cached(files, [tool, verilate, recipe, _CXX_FLAGS, version("cocotb")], build)


def _compile(tool: Verilator, arguments: Sequence[str | Path], folder: Path) -> None:
    """Verilator has accepted the Verilog by now, so a failure here is the tools'."""
    includes = [f"-I{tool.include}", f"-I{tool.include / 'vltstd'}"]
    run_tool(
        [tool.compiler, *_CXX_FLAGS, *includes, *arguments],
        folder,
        name="the C++ compiler",
        timeout=_COMPILE_SECONDS,
        environment=environment(tool.program.parent),
    )


def _runtime(tool: Verilator, level: str, more: Sequence[str]) -> list[Path]:
    """Verilator's headers precompiled, then its runtime's objects, at an optimization level."""
    with ThreadPool(2) as pool:
        return pool.map(partial(_runtime_part, tool, level), _runtime_names(more), chunksize=1)


def _runtime_names(more: Sequence[str]) -> list[str]:
    return ["headers.h.gch", *(f"{part}.o" for part in ("verilated", "verilated_threads", *more))]


def _runtime_part(tool: Verilator, level: str, name: str) -> Path:
    def fill(folder: Path) -> None:
        log.info("Compiling Verilator's runtime, once")
        if name.endswith(".gch"):
            source = folder / Path(name).stem
            source.write_text("".join(f'#include "{header}"\n' for header in _HEADERS))
        else:
            source = tool.include / f"{Path(name).stem}.cpp"
        _compile(tool, [level, "-c", source, "-o", name], folder)

    key = tool, tool.compiler.stat().st_mtime, _CXX_FLAGS, _HEADERS, level, name
    return cached_folder("runtime", key, fill) / name


def _cached(files: Mapping[str, str], recipe: list[object], build: Callable[[Path], None]) -> Path:
    """The program that `build` makes in a folder of `files`."""

    def fill(entry: Path) -> None:
        with workspace(files) as folder:
            build(folder)
            shutil.move(folder / _PRODUCT, entry)

    return cached_folder("builds", [files, recipe], fill, KEPT_BUILDS) / _PRODUCT

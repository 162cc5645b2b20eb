"""Compiling a design for a simulator. Each build is cached by its content."""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from multiprocessing.pool import ThreadPool
from pathlib import Path

import cocotb_tools.config as cocotb
from filelock import FileLock

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.handoff.templating import render
from treegate.hwgen.tools import ToolTimeoutError, cache_folder, run_tool
from treegate.sim.toolchain import Icarus, Verilator, environment

log = logging.getLogger(__name__)

KEPT_BUILDS = 100
_RUNTIME_SECONDS = 1800
_CXX_FLAGS = ("-std=gnu++17", "-w", "-pipe", "-DVERILATOR=1", "-DVM_VPI=1", "-fcf-protection=none")


class DesignFaultError(Exception):
    """A tool that works could not compile or run the Verilog: a failed check."""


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
        lines = done.stdout.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise DesignFaultError(f"{name} failed: {cause.strip()}")
    return done.stdout


def icarus_bench(design: Design, tool: Icarus, timeout: float, waveform: bool) -> list[str | Path]:
    """The command that runs the harness under cocotb."""
    files = _sources(design, "harness.v", waveform)
    command = [tool.folder / "iverilog", "-g2012", "-s", _top(design), "-o", "bench", *files]

    def build(folder: Path) -> None:
        run_design(command, folder, timeout, environment(tool.folder))

    bench = _cached("bench", files, [tool], build)
    return [tool.folder / "vvp", "-n", "-m", cocotb.lib_entry("vpi", "icarus"), bench]


def verilator_bench(
    design: Design, tool: Verilator, timeout: float, waveform: bool
) -> list[str | Path]:
    """The command that runs the harness under cocotb."""
    main = (cocotb.share_dir / "lib" / "verilator" / "verilator.cpp").read_text()
    trace = ["--trace"] if waveform else []
    linked = [f"-L{cocotb.libs_dir}", f"-Wl,-rpath,{cocotb.libs_dir}", "-lcocotbvpi_verilator"]
    runtime = ["verilated_vpi", "verilated_dpi"] + ["verilated_vcd_c"] * waveform
    files = _sources(design, "harness.v", waveform)
    options = ["--vpi", *trace], "-O0", runtime, [f"-DVM_TRACE={waveform:d}", *linked]
    return [_verilated("bench", design, tool, files, main, *options, timeout), *trace]


def verilator_loop(design: Design, tool: Verilator, timeout: float, optimize: bool) -> Path:
    """The program in `loop.cpp`. Optimizing takes longer than it saves on few flows."""
    main = Path(__file__).with_name("loop.cpp").read_text()
    files = _sources(design, "loop.v", False)
    level = "-O1" if optimize else "-O0"
    return _verilated("loop", design, tool, files, main, [], level, [], [], timeout)


def _top(design: Design) -> str:
    return f"{design.interface.name}_harness"


def _sources(design: Design, harness: str, waveform: bool) -> dict[str, str]:
    text = render("treegate.sim", harness, it=design.interface, waveform=waveform)
    return {**design.verilog, f"{_top(design)}.v": text}


def _verilated(
    program: str,
    design: Design,
    tool: Verilator,
    files: Mapping[str, str],
    main: str,
    options: list[str],
    level: str,
    runtime: list[str],
    flags: list[str],
    timeout: float,
) -> Path:
    """Verilator's makefile would compile its runtime and headers anew for each design."""
    settings = environment(tool.program.parent)

    def build(folder: Path) -> None:
        verilate = [tool.program, "--cc", "--prefix", "Vtop", "--Mdir", ".", "--no-timing"]
        verilate += ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--output-split-cfuncs", "500"]
        verilate += ["--top-module", _top(design), *options, *files]
        run_design(verilate, folder, timeout, settings)
        parts = [path.read_text() for path in sorted(folder.glob("Vtop*.cpp"))]
        (folder / "all.cpp").write_text("\n".join([*parts, main]))
        header, *objects = _runtime(tool, level, runtime)
        compiler = [*_compiler(tool), level, "-include", header.with_suffix(""), "all.cpp"]
        run_design(
            [*compiler, *objects, *flags, "-pthread", "-o", program], folder, timeout, settings
        )

    return _cached(
        program, files, [tool, main, options, level, flags, _CXX_FLAGS, version("cocotb")], build
    )


def _compiler(tool: Verilator) -> list[str | Path]:
    return [tool.compiler, *_CXX_FLAGS, f"-I{tool.include}", f"-I{tool.include / 'vltstd'}"]


def _runtime(tool: Verilator, level: str, more: list[str]) -> list[Path]:
    """Verilator's headers precompiled, then its runtime's objects, at an optimization level."""
    built = tool.compiler.stat().st_mtime
    folder = cache_folder("runtime") / _digest([tool, built, _CXX_FLAGS, level])
    folder.mkdir(exist_ok=True)

    def make(name: str) -> Path:
        product = folder / name
        with FileLock(f"{product}.lock"):
            if product.exists():
                return product
            log.info("Compiling Verilator's runtime, once")
            if product.suffix == ".gch":
                source = product.with_suffix("")
                source.write_text('#include "verilated.h"\n#include "verilated_vpi.h"\n')
            else:
                source = tool.include / f"{product.stem}.cpp"
            command = [*_compiler(tool), level, "-c", source, "-o", f"{name}.part"]
            settings = environment(tool.program.parent)
            run_tool(
                command,
                folder,
                name="the C++ compiler",
                timeout=_RUNTIME_SECONDS,
                environment=settings,
            )
            return Path(f"{product}.part").replace(product)

    objects = [f"{part}.o" for part in ("verilated", "verilated_threads", *more)]
    with ThreadPool(2) as pool:
        return pool.map(make, ["headers.h.gch", *objects], chunksize=1)


def _cached(
    product: str, files: Mapping[str, str], recipe: list[object], build: Callable[[Path], None]
) -> Path:
    """The file that `build` makes in a folder of `files`. The least recently used are dropped."""
    builds = cache_folder("builds")
    entry = builds / _digest([files, recipe]) / product
    if not entry.exists():
        with tempfile.TemporaryDirectory(prefix="treegate-") as temporary:
            for name, text in files.items():
                Path(temporary, name).write_text(text, encoding="utf-8")
            build(Path(temporary))
            entry.parent.mkdir(exist_ok=True)
            part = entry.with_name(Path(temporary).name)
            shutil.move(Path(temporary, product), part)
            part.replace(entry)
    entry.parent.touch()
    with FileLock(f"{builds}.lock"):
        for stale in sorted(builds.iterdir(), key=lambda path: path.stat().st_mtime)[:-KEPT_BUILDS]:
            shutil.rmtree(stale, ignore_errors=True)
    return entry


def _digest(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:32]

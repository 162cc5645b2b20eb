"""Finding simulators: on PATH if new enough, else conda-forge's in the user's cache."""

import logging
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from find_libpython import find_libpython

from treegate.hwgen.host.cache import cache_folder
from treegate.hwgen.host.tools import ToolError, run_tool

log = logging.getLogger(__name__)

Simulator = Literal["icarus", "verilator"]

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_DOWNLOAD_SECONDS = 3600


@dataclass(frozen=True)
class _Package:
    folder: str
    title: str
    specs: tuple[str, ...]
    megabytes: int


_ICARUS = _Package("icarus", "Icarus Verilog 11 or later", ("iverilog>=12,<14",), 12)
_VERILATOR = _Package(
    "verilator",
    "Verilator 5.036 or later with a C++ compiler",
    ("verilator>=5.036,<6", f"python={_PYTHON}"),
    255,
)
_LIBPYTHON = _Package(
    f"python{_PYTHON}", f"the shared library libpython{_PYTHON}", (f"python={_PYTHON}",), 50
)


@dataclass(frozen=True)
class Icarus:
    """`folder` holds `iverilog` and `vvp`."""

    folder: Path
    version: str


@dataclass(frozen=True)
class Verilator:
    """`include` holds the sources of its runtime, which `compiler` builds."""

    program: Path
    version: str
    include: Path
    compiler: Path


def icarus() -> Icarus:
    """Icarus Verilog; ToolError if there is none and it cannot be installed."""
    found = _icarus_in(None) or _icarus_in(_install(_ICARUS) / "bin")
    if found is None:
        raise _unusable(_ICARUS)
    return found


def verilator() -> Verilator:
    """Verilator with a C++ compiler; ToolError if there is none and it cannot be installed."""
    found = _verilator_in(None) or _verilator_in(_install(_VERILATOR) / "bin")
    if found is None:
        raise _unusable(_VERILATOR)
    return found


def embedded_python() -> tuple[Path, Path]:
    """A Python and its shared library, which cocotb loads. Some systems ship Python without one."""
    if library := find_libpython():
        return Path(sys.executable), Path(library)
    prefix = _install(_LIBPYTHON)
    return prefix / "bin" / "python", prefix / "lib" / f"libpython{_PYTHON}.so"


def environment(programs: Path) -> dict[str, str]:
    """What the programs in a folder run in: it leads PATH, since Verilator needs the Perl beside
    it, and the settings of the user's own simulations are left out."""
    theirs = ("COCOTB", "GPI_", "PYGPI_", "VERILATOR_", "PYTHONHOME", "PYTHONPATH")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"PATH": os.pathsep.join([str(programs), *os.get_exec_path()])}


def _icarus_in(folder: Path | None) -> Icarus | None:
    program = shutil.which("iverilog", path=folder)
    if program is None or not Path(program).with_name("vvp").exists():
        return None
    version = re.search(r"version ((\d+)\.\d+)", _ask(program, "-V"))
    if version is None or int(version[2]) < 11:
        return None
    return Icarus(Path(program).absolute().parent, version[1])


def _verilator_in(folder: Path | None) -> Verilator | None:
    program = shutil.which("verilator", path=folder)
    if program is None:
        return None
    version = re.search(r"Verilator ((\d+)\.(\d+))", _ask(program, "--version"))
    if version is None or (int(version[2]), int(version[3])) < (5, 36):
        return None
    root = _ask(program, "--getenv", "VERILATOR_ROOT").strip().rpartition("\n")[2]
    include = Path(root, "include")
    compilers = [*Path(program).parent.glob("*-conda-*-g++"), *map(shutil.which, ("g++", "c++"))]
    if not any(compilers) or not (include / "verilated.cpp").is_file():
        return None
    compiler = Path(next(filter(None, compilers))).absolute()
    return Verilator(Path(program).absolute(), version[1], include, compiler)


def _ask(program: str, *arguments: str) -> str:
    return _answer(program, arguments, Path(program).stat().st_mtime_ns)


@cache
def _answer(program: str, arguments: tuple[str, ...], changed: int) -> str:
    """What a program says of itself, which holds until it is `changed`."""
    return run_tool(
        [program, *arguments],
        Path(tempfile.gettempdir()),
        name=Path(program).name,
        timeout=60,
        environment=environment(Path(program).parent),
        check=False,
    ).stdout


def _install(package: _Package) -> Path:
    """The package's prefix. Programs hold its path, so it is filled in place and marked last."""
    prefix = cache_folder("simulators") / package.folder
    whole = prefix / "installed"

    def download(step: str) -> None:
        script = Path(__file__).with_name("download.py")
        command = [sys.executable, "-P", str(script), step, str(prefix), *package.specs]
        run_tool(command, prefix, name="the download from conda-forge", timeout=_DOWNLOAD_SECONDS)

    with FileLock(f"{prefix}.lock"):
        if whole.exists():
            return prefix
        advice = f"install {package.title}: none was found"
        if os.environ.get("TREEGATE_OFFLINE", "0") not in ("", "0"):
            raise ToolError(f"{advice}, and TREEGATE_OFFLINE forbids a download")
        if re.search(r"\s", str(prefix)):  # both simulators start their parts through a shell
            raise ToolError(
                f"{advice}; or set TREEGATE_CACHE to a path with no space, for a download"
            )
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir()
        try:
            download("find")
            notice = "Found no %s; installing conda-forge's in %s (once, about %d MB)"
            log.warning(notice, package.title.removeprefix("the "), prefix, package.megabytes)
            download("install")
        except ToolError as error:
            shutil.rmtree(prefix, ignore_errors=True)
            raise ToolError(f"{advice}, and {str(error)[:200]}") from error
        whole.touch()
    return prefix


def _unusable(package: _Package) -> ToolError:
    prefix = cache_folder("simulators") / package.folder
    return ToolError(f"install {package.title}, or delete {prefix}: the copy there does not run")

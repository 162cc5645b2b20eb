"""Running outside programs so that none hangs treegate or outlives it."""

import contextlib
import errno
import logging
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version
from multiprocessing.pool import ThreadPool
from pathlib import Path

from filelock import FileLock

from treegate.hwgen.host.cache import cache_folder

log = logging.getLogger(__name__)

_PREPARE_SECONDS = 1200
_LEAST_FREE_BYTES = 1 << 20
_OUT_OF_MEMORY = re.compile("Cannot allocate memory|MemoryError|bad_alloc|memory allocation of")


class ToolError(RuntimeError):
    """An outside program is missing, failed or took too long."""


class ToolTimeoutError(ToolError):
    """An outside program took too long."""


# Leads the tool's process group, and ends the group if treegate dies and so closes the pipe.
_GUARD = 'exec 3<&0; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


@contextlib.contextmanager
def workspace(files: Mapping[str, str]) -> Iterator[Path]:
    """A temporary folder that holds `files`, by name, for a program to work in."""
    with tempfile.TemporaryDirectory(prefix="treegate-") as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        yield Path(folder)


def run_tool(
    command: Sequence[str | Path],
    folder: Path,
    *,
    name: str,
    timeout: float,
    environment: Mapping[str, str] | None = None,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run a program in `folder`; `stdout` of the result holds both of its output streams."""
    lifeline, held = os.pipe()
    with (
        os.fdopen(lifeline),
        os.fdopen(held, "w"),
        subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, name, *command],
            cwd=folder,
            env={**(environment or os.environ), "TMPDIR": str(folder.absolute())},
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise ToolTimeoutError(f"{name} was stopped after {timeout:g} s") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    # On a full disk Icarus cuts its output short and still reports success.
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    done = subprocess.CompletedProcess(command, process.returncode, output)
    if check and done.returncode:
        raise ToolError(failure(name, done))
    return done


def failure(name: str, done: subprocess.CompletedProcess[str]) -> str:
    """One line on why a program failed."""
    if _OUT_OF_MEMORY.search(done.stdout):
        cap = resource.getrlimit(resource.RLIMIT_AS)[0]
        if cap == resource.RLIM_INFINITY:
            return f"{name} ran out of memory"
        return (
            f"{name} ran out of memory under this shell's cap of {cap / 1e9:.1f} GB on address "
            "space (ulimit -v); Yosys and nextpnr reserve over 4.4 GB, though they use far less"
        )
    if done.returncode == -signal.SIGKILL:
        return f"{name} was killed, as happens when the machine or container runs out of memory"
    lines = done.stdout.strip().splitlines() or [f"exit status {done.returncode}"]
    # A Python traceback ends with its cause; other programs start with theirs.
    errors = [line for line in lines if "error" in line.lower()] or lines[-1:]
    cause = errors[-1] if "Traceback (most recent call last)" in done.stdout else errors[0]
    return f"{name} failed: {cause.strip()}"


def tool_version(tool: str) -> str:
    """The version of `yosys` or a `nextpnr-*`; ToolError if it is not installed."""
    try:
        return version(f"yowasp-{tool}")
    except PackageNotFoundError:
        raise ToolError(f"{tool} is not installed: run pip install yowasp-{tool}") from None


def run_yowasp(tool: str, arguments: Sequence[str], folder: Path, timeout: float) -> str:
    """Run `yosys` or a `nextpnr-*`. They see only `folder`, so file names must be relative."""
    _prepare(tool)
    return run_tool([*_yowasp(tool), *arguments], folder, name=tool, timeout=timeout).stdout


def prepare_early(tool: str) -> None:
    """Start on the minute that a tool's first use takes, beside whatever the caller does next."""
    start_early(lambda: _prepare(tool))


def start_early(filling: Callable[[], object]) -> None:
    """Fill a part of the cache on a thread that nothing waits for."""

    def fill() -> None:
        with contextlib.suppress(ToolError, OSError):  # the first real use meets it again
            filling()

    threading.Thread(target=fill, daemon=True).start()


def _prepare(tool: str) -> None:
    """The first start compiles the tool into a cache, which two starts at once would corrupt."""
    prepared = cache_folder("tools") / f"{tool}-{tool_version(tool)}"
    if prepared.exists():
        return
    with FileLock(f"{prepared}.lock"):
        if not prepared.exists():
            log.warning("Preparing %s for its first use; this takes up to a minute", tool)
            command = [*_yowasp(tool), "--version"]
            run_tool(command, prepared.parent, name=tool, timeout=_PREPARE_SECONDS)
            prepared.touch()


def _yowasp(tool: str) -> list[str]:
    name = tool.replace("-", "_")
    program = f"import sys, yowasp_{name} as p; sys.exit(p.run_{name}(sys.argv[1:]))"
    return [sys.executable, "-P", "-c", program]


def together[A, B](one: Callable[[], A], other: Callable[[], B]) -> tuple[A, B]:
    """Both results, with `other` run on a thread. If `one` fails or is interrupted, nothing waits
    for `other`, as an executor would."""
    with ThreadPool(1) as pool:
        running = pool.apply_async(other)
        return one(), running.get()

"""Running outside programs so that none hangs treegate or outlives it."""

import contextlib
import errno
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path

log = logging.getLogger(__name__)

_PREPARE_SECONDS = 1200
_LEAST_FREE_BYTES = 1 << 20
_A = TypeVar("_A")
_B = TypeVar("_B")


class ToolError(RuntimeError):
    """An outside program is missing, failed or took too long."""


class ToolTimeoutError(ToolError):
    """An outside program took too long."""


# Leads the tool's process group, and ends the group if treegate dies and so closes the pipe.
_GUARD = 'exec 3<&0; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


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
    if check and process.returncode:
        lines = output.strip().splitlines() or [f"exit status {process.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise ToolError(f"{name} failed: {cause.strip()}")
    return subprocess.CompletedProcess(command, process.returncode, output)


def run_yowasp(tool: str, arguments: Sequence[str], folder: Path, timeout: float) -> str:
    """Run `yosys` or a `nextpnr-*`. They see only `folder`, so file names must be relative."""
    package = f"yowasp_{tool.replace('-', '_')}"
    if find_spec(package) is None:
        raise ToolError(f"{tool} is not installed: run pip install yowasp-{tool}")
    program = f"import sys, {package} as p; sys.exit(p.run_{tool.replace('-', '_')}(sys.argv[1:]))"

    def run(*arguments: str, timeout: float) -> str:
        command = [sys.executable, "-P", "-c", program, *arguments]
        return run_tool(command, folder, name=tool, timeout=timeout).stdout

    # The first start compiles the tool into a cache, which two starts at once would corrupt.
    prepared = cache_folder("tools") / f"{package}-{version(package)}"
    if not prepared.exists():
        with FileLock(f"{prepared}.lock"):
            if not prepared.exists():
                log.warning("Preparing %s for its first use; this takes up to a minute", tool)
                run("--version", timeout=_PREPARE_SECONDS)
                prepared.touch()
    return run(*arguments, timeout=timeout)


def together[A, B](one: Callable[[], _A], other: Callable[[], _B]) -> tuple[_A, _B]:
    """Both results, with `other` run on a thread. If `one` fails or is interrupted, nothing waits
    for `other`, as an executor would."""
    with ThreadPool(1) as pool:
        running = pool.apply_async(other)
        return one(), running.get()


def cache_root() -> Path:
    return Path(os.environ.get("TREEGATE_CACHE") or user_cache_path("treegate")).absolute()


def cache_folder(part: str) -> Path:
    """A folder in the cache. Anything in it can be deleted."""
    folder = cache_root() / part
    folder.mkdir(parents=True, exist_ok=True)
    return folder

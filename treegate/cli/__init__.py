"""The command line: exit status 0 when done, 1 when a check failed, 2 on bad input or usage."""

import errno
import gc
import os
import signal
import sys
import tempfile
from collections.abc import Sequence

from treegate.cli.arguments import parse

_INTERRUPTED = 128 + signal.SIGINT


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    # Imports and netlists make millions of objects that stay, so frequent collections only cost.
    gc.set_threshold(100_000)
    # Imported only now, so that --help answers at once.
    from treegate.cli.terminal import complain, progress

    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        raise KeyboardInterrupt

    # A polite kill unwinds as Ctrl-C does, which removes temporary files.
    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, stop)
    try:
        with progress():
            from treegate.cli.commands import run

            outcome = run(options)
        outcome.show(as_json=options["json"])
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Exception, KeyboardInterrupt) as error:
        # Compiled code turns an interrupt into an error of its own.
        if stops or isinstance(error, KeyboardInterrupt):
            complain("interrupted")
            return _INTERRUPTED
        if os.environ.get("TREEGATE_DEBUG"):
            raise
        complain(_cause(error))
        return 2
    return 0 if outcome.passed else 1


def _cause(error: BaseException) -> str:
    from treegate.hwgen.host.tools import ToolError, cache_root

    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        temporary, cache = tempfile.gettempdir(), cache_root()
        return f"a disk is full: the output's, {temporary} (TMPDIR) or {cache} (TREEGATE_CACHE)"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ValueError | OSError | ToolError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"unexpected {type(error).__name__}: {error} (TREEGATE_DEBUG=1 shows where)"

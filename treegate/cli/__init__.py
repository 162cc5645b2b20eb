"""The command line: exit status 0 when done, 1 when a check failed, 2 on bad input or usage.

All else is imported inside `main`: there Ctrl-C is handled, and `--help` waits for no library.
"""

import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence

_DONE, _CHECK_FAILED, _BAD_INPUT = 0, 1, 2
_INTERRUPTED = 128 + signal.SIGINT
# Netlists make millions of objects that stay, so frequent collections only cost.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, by default the process's own, and give its exit status."""
    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        raise KeyboardInterrupt

    earlier = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        # A polite kill unwinds as Ctrl-C does, which removes temporary files.
        signal.signal(signal.SIGTERM, stop)
        if earlier[signal.SIGINT] != signal.SIG_IGN:
            signal.signal(signal.SIGINT, stop)
        return _run(arguments)
    except (Exception, KeyboardInterrupt) as error:
        # Compiled code turns an interrupt into an error of its own.
        if stops or isinstance(error, KeyboardInterrupt):
            print("treegate: interrupted", file=sys.stderr)
            return _INTERRUPTED
        if os.environ.get("TREEGATE_DEBUG"):
            raise
        from treegate.cli.terminal import complain

        complain(_cause(error))
        return _BAD_INPUT
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _run(arguments: Sequence[str] | None) -> int:
    from treegate.cli.arguments import parse

    options = parse(arguments)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from treegate.cli.terminal import progress

    with progress():
        from treegate.cli.commands import run

        reply = run(options)
    try:
        reply.show(as_json=options["json"])
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, which changes no verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return _DONE if reply.passed else _CHECK_FAILED


def _cause(error: BaseException) -> str:
    import tempfile

    from treegate.hwgen.host.cache import cache_root
    from treegate.hwgen.host.tools import ToolError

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

"""The terminal: progress and messages on standard error, results on standard output."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.status import Status
from rich.text import Text

from treegate.hwgen.handoff.text import printable
from treegate.keywords import with_flags

_REPEAT_SECONDS = 5


@dataclass(frozen=True)
class Reply:
    """A command's result, as JSON values and as lines for people."""

    data: Callable[[], dict[str, Any]]
    lines: Callable[[], Iterable[str]]
    passed: bool = True

    def show(self, as_json: bool) -> None:
        if not as_json:
            print("\n".join(map(printable, self.lines())))
            return
        print(json.dumps(self.data(), allow_nan=False))
        if not self.passed:
            for line in self.lines():
                _errors().print(printable(line))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], right: int = 0) -> list[str]:
    """Aligned lines; the last `right` columns are set to the right."""
    cells = [["" if cell is None else printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = "<" * (len(widths) - right) + ">" * right
    return [
        "  ".join(
            f"{c:{side}{width}}" for c, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def percent(rate: float | None) -> str:
    """A rate from 0 to 1, or a dash where there is none."""
    return "-" if rate is None else f"{rate:.2%}"


def complain(message: str) -> None:
    """Print an error as one line, with its keywords spelled as flags."""
    _errors().print(printable(f"treegate: {with_flags(' '.join(message.splitlines()))}"))


@contextmanager
def progress() -> Iterator[None]:
    """Show the library's warnings, and its steps on one moving line or, in a log, now and then."""
    logger = logging.getLogger("treegate")
    level = logger.level
    logger.setLevel(logging.INFO)
    with _errors().status("Starting") as status:
        logger.addHandler(handler := _Progress(status))
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


class _Progress(logging.Handler):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self._last_step, self._last_time = "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        console, message = self._status.console, printable(with_flags(record.getMessage()))
        if not record.msg.startswith("%"):
            message = message[:1].upper() + message[1:]
        if record.levelno >= logging.WARNING:
            console.print(message)
        elif console.is_terminal:
            self._status.update(Text(message))
        elif record.msg != self._last_step or record.created > self._last_time + _REPEAT_SECONDS:
            self._last_step, self._last_time = record.msg, record.created
            console.print(message)


def _errors() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

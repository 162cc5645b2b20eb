"""How a result can be made again, told without a path of this machine."""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from treegate.ranking import Ranking

_FLAGS = {"k": "-k", "filters": "--filter"}
_FILES = ("test", "layout", "ranking")


@dataclass(frozen=True)
class Origin:
    """The command line, and the seed unless there are several."""

    command: str
    seed: int | None


def origin_of(command: str, flows: Any, options: Mapping[str, Any]) -> Origin:
    """The origin of what `command` makes of these flows, with options as the API takes them."""
    words = ["treegate", command, *_file_names(flows)]
    for name, value in options.items():
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            texts = _file_names(value) if name in _FILES else [_text(value)]
            for text in filter(None, texts):
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    output = ["-o", "out"] if command in ("build", "sweep") else []
    return Origin(
        shlex.join(words + output), None if options.get("seeds") else options.get("seed", 0)
    )


def _file_names(source: Any) -> Iterator[str]:
    if isinstance(source, pd.DataFrame | Ranking):
        yield "FLOWS" if isinstance(source, pd.DataFrame) else "RANKING"
    else:
        paths = [source] if isinstance(source, str | os.PathLike) else source
        yield from (Path(path).name or "." for path in paths)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={bits}".removeprefix("*=") for name, bits in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)

"""How a result can be made again, told without a path of this machine."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from treegate.keywords import File, Folder, ObjectOrFile, Source, flag_of, options_of
from treegate.options import DataOptions
from treegate.results.ranking import Ranking

_PATH_TYPES = {File, Folder, ObjectOrFile, Source}


@dataclass(frozen=True)
class Origin:
    """The command line, and the seed unless there are several."""

    command: str
    seed: int | None


def origin_of(command: str, options: DataOptions) -> Origin:
    """The origin of what `command` makes with these options."""
    words, given = ["treegate", command, *_file_names(options.flows)], options.given()
    for option in options_of(type(options)):
        if option.is_positional or option.name not in given:
            continue
        flag, value = flag_of(option.name), given[option.name]
        if bool in option.types:
            words.append(flag if value else flag.replace("--", "--no-"))
            continue
        for text in _file_names(value) if _PATH_TYPES & set(option.types) else [_text(value)]:
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    output = ["-o", "out"] if hasattr(options, "output") else []
    return Origin(shlex.join(words + output), None if "seeds" in given else options.seed)


def _file_names(source: Any) -> list[str]:
    if isinstance(source, pd.DataFrame | Ranking):
        return ["FLOWS" if isinstance(source, pd.DataFrame) else "RANKING"]
    paths = [source] if isinstance(source, str | os.PathLike) else source
    return [Path(path).name or "." for path in paths]


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={bits}".removeprefix("*=") for name, bits in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

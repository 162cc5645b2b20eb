"""How a result can be made again, told without a path of this machine."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from treegate.captures.finding import folder_label
from treegate.captures.reading import is_capture
from treegate.flows.files import InputFile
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
    given, by_folder = options.given(), options.labels is None
    words = ["treegate", command, *_file_names(options.flows, by_folder)]
    for option in options_of(type(options)):
        if option.is_positional or option.name not in given:
            continue
        flag, value = flag_of(option.name), given[option.name]
        if bool in option.types:
            words.append(flag if value else flag.replace("--", "--no-"))
            continue
        is_path = _PATH_TYPES & set(option.types)
        for text in _file_names(value, by_folder) if is_path else [_text(value)]:
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    output = ["-o", "out"] if hasattr(options, "output") else []
    return Origin(shlex.join(words + output), None if "seeds" in given else options.seed)


def _file_names(source: Any, by_folder: bool) -> list[str]:
    if isinstance(source, pd.DataFrame | Ranking):
        return ["FLOWS" if isinstance(source, pd.DataFrame) else "RANKING"]
    paths = [source] if isinstance(source, str | os.PathLike) else source
    return [_file_name(Path(path), by_folder) for path in paths]


def _file_name(path: Path, by_folder: bool) -> str:
    """Where captures are labelled `by_folder`, each keeps that folder's name."""
    if by_folder and path.is_file() and is_capture(file := InputFile(path)):
        return f"{folder_label(file)}/{path.name}"
    return path.name or "."


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={bits}".removeprefix("*=") for name, bits in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

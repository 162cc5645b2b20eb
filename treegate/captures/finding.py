"""Which of the files that a user names are captures."""

import re
from contextlib import suppress
from pathlib import PurePath

import pandas as pd

from treegate.captures.reading import is_capture
from treegate.flows.files import NOT_FLOWS, InputFile, find_files
from treegate.keywords import Source

# What may lie beside captures in a folder: notes, label rules, and flows that came of them.
_NOT_CAPTURES = re.compile(
    r"(readme|licen[cs]e|thumbs\.db|desktop\.ini)[^.]*"
    r"|.*\.(md|txt|pdf|html?|png|jpe?g|toml|ya?ml|json|py|md5|sha\d*|csv(\.(gz|zst|bz2))?|parquet)",
    re.IGNORECASE,
)


def find_captures(source: Source) -> list[InputFile]:
    """The captures in some files, folders, globs or zip archives. Any other file is refused."""
    if isinstance(source, pd.DataFrame):
        raise ValueError("a DataFrame holds no packets; give capture files")
    try:
        files = find_files(source, _NOT_CAPTURES)
    except (FileNotFoundError, ValueError) as error:
        raise type(error)(str(error).replace("flow files", "captures")) from None
    for file in files:
        if not is_capture(file):
            raise ValueError(f"{file} is not a pcap or pcapng capture")
    return files


def holds_captures(source: Source | None, preferred: bool = False) -> bool:
    """Whether a source is to be metered.

    Data sets come as folders with both flow files and *.pcap in them. Those are read for their
    flows, unless captures are `preferred`.
    """
    if source is None or isinstance(source, pd.DataFrame):
        return False
    for passed_over in (_NOT_CAPTURES,) if preferred else (NOT_FLOWS, _NOT_CAPTURES):
        with suppress(OSError, ValueError):  # what is wrong is for the reader to say
            return any(map(is_capture, find_files(source, passed_over)))
    return False


def folder_label(file: InputFile) -> str:
    """The name of the folder that holds a capture; of an archive, if none in it does."""
    if file.member:
        return PurePath(file.member).parent.name or file.path.stem
    folder = file.path.absolute().parent
    return (folder.resolve() if folder.name == ".." else folder).name

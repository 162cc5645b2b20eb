"""Which of the files that a user names are captures."""

import logging
import re
from contextlib import suppress
from pathlib import PurePath

import pandas as pd

from treegate.captures.reading import is_capture
from treegate.captures.table import is_table
from treegate.flows.files import NOT_FLOWS, InputFile, find_files
from treegate.keywords import Source

log = logging.getLogger(__name__)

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
    flows, unless captures are `preferred`, or the meter wrote all the flow files.
    """
    if source is None or isinstance(source, pd.DataFrame):
        return False
    for passed_over in (_NOT_CAPTURES,) if preferred else (NOT_FLOWS, _NOT_CAPTURES):
        with suppress(OSError, ValueError):  # what is wrong is for the reader to say
            files = find_files(source, passed_over)
            if not all(map(is_table, files)):
                return any(map(is_capture, files))
    return False


def warn_of_unread_captures(source: Source) -> None:
    """For a source that is read for its flow files."""
    if holds_captures(source, preferred=True):
        log.warning(
            "The flow files are read, and not the captures beside them, so there is no detector. "
            "To learn from the captures, give `packets`"
        )


def folder_label(file: InputFile) -> str:
    """The name of the folder that holds a capture; of an archive, if none in it does."""
    if file.member:
        return PurePath(file.member).parent.name or file.path.stem
    folder = file.path.absolute().parent
    return (folder.resolve() if folder.name == ".." else folder).name

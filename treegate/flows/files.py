"""From what the user names (files, folders, globs, zip archives) to streams of bytes."""

import glob
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from treegate.flows.names import one_line
from treegate.keywords import File

# Each group is named as Arrow names the codec. A zstd file may start with a skippable frame.
_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bz2>BZh[1-9])|(?P<xz>\xfd7zX)"
)
NOT_FLOWS = re.compile(
    r"(readme|licen[cs]e|_success|_metadata|_common_metadata|thumbs\.db|desktop\.ini|~\$).*"
    r"|.*\.(md|pdf|html?|docx?|xlsx?|png|jpe?g|toml|ya?ml|names|py|ipynb|md5|sha\d*|pcap(ng)?)",
    re.IGNORECASE,
)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or one member of a zip archive."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        name = f"{self.path}:{self.member}" if self.member else str(self.path)
        return name if name.isprintable() else repr(name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed. Damage met while reading is reported with the file's name."""
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            with _blame(self):
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    try:
                        stream = stack.enter_context(archive.open(self.member))
                    except RuntimeError as error:  # A password, or an unknown compression.
                        raise ValueError(f"cannot read {self}: unpack it first") from error
                codec = _COMPRESSED.match(stream.read(4))
                stream.seek(0)
                if codec and codec["xz"]:
                    stream = stack.enter_context(lzma.LZMAFile(stream))
                elif codec:
                    stream = stack.enter_context(pa.input_stream(stream, codec.lastgroup))
                yield stream

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        # A byte that is not UTF-8 stays visible, as in `\x96`, so no two labels become one.
        with (
            self.open() as stream,
            io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace") as text,
        ):
            yield text


@contextmanager
def _blame(file: InputFile) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"cannot read {file}: {one_line(error)}") from error


def find_files(source: File | Sequence[File], skip: re.Pattern[str] = NOT_FLOWS) -> list[InputFile]:
    """Each file once, in the order given; a folder's or a glob's files in order of name.

    In folders and archives, hidden files and names that match `skip` are passed over. So is what
    treegate wrote there, such as a bundle.
    """
    names = [source] if isinstance(source, str | os.PathLike) else source
    found = (path for name in names for path in _expand(Path(name).expanduser(), skip))
    paths = {path.resolve(): path for path in found}
    if not paths:
        raise ValueError("no flow files were given")
    return [file for path in paths.values() for file in _members(path, skip)]


def _expand(path: Path, skip: re.Pattern[str]) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        inside = {found for found in path.rglob("*") if found.is_file()}
        inside -= {own for found in inside if found.suffix == ".json" for own in _listed_in(found)}
        if paths := sorted(found for found in inside if _is_wanted(found.relative_to(path), skip)):
            return paths
        raise FileNotFoundError(f"the folder {InputFile(path)} holds no flow files")
    if path.exists():
        raise ValueError(f"{InputFile(path)} is a pipe or a device; save the flows to a file first")
    # Path.glob takes no absolute pattern.
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [found for name in matches for found in _expand(Path(name), skip)]
    raise FileNotFoundError(f"no such file: {InputFile(path)}")


def _listed_in(index: Path) -> list[Path]:
    """The index of a bundle, a sweep or a failure, with the files that it lists; else nothing."""
    with index.open("rb") as stream, suppress(ValueError, KeyError):
        if re.match(rb'{\s*"generator": "treegate"', stream.read(64)):
            names = json.loads(index.read_bytes())["files"]
            return [index, *(index.parent / name for name in names)]
    return []


def _is_wanted(path: PurePath, skip: re.Pattern[str]) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return not hidden and not skip.fullmatch(path.name)


def _members(path: Path, skip: re.Pattern[str]) -> list[InputFile]:
    with path.open("rb") as stream:
        if stream.read(4) != b"PK\x03\x04":
            return [InputFile(path)]
    with _blame(InputFile(path)), zipfile.ZipFile(path) as archive:
        names = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise ValueError(f"{InputFile(path)} is a spreadsheet or a document; save it as CSV")
    if members := [InputFile(path, name) for name in names if _is_wanted(PurePath(name), skip)]:
        return members
    raise ValueError(f"the archive {InputFile(path)} holds no flow files")

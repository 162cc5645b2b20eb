"""From what the user names (files, folders, globs, zip archives) to streams of bytes."""

import glob
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from treegate.flows.values import PathName

_CODECS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f": "zstd", b"BZh": "bz2"}
_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|_success|_metadata|_common_metadata|thumbs\.db|desktop\.ini|~\$).*"
    r"|.*\.(md|pdf|html?|docx?|xlsx?|png|jpe?g|toml|ya?ml|names|py|ipynb|md5|sha\d*|pcap(ng)?)",
    re.IGNORECASE,
)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class File:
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
                start = stream.read(4)
                stream.seek(0)
                if codec := _CODECS.get(start[:3]):
                    stream = stack.enter_context(pa.CompressedInputStream(stream, codec))
                elif start == b"\xfd7zX":
                    stream = stack.enter_context(lzma.LZMAFile(stream))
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
def _blame(file: File) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"cannot read {file}: {repr(str(error)[:200])[1:-1]}") from error


def find_files(source: PathName | Sequence[PathName]) -> list[File]:
    """Each file once, in the order given; a folder's or a glob's files in order of name."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    paths = {path.resolve(): path for name in names for path in _expand(Path(name).expanduser())}
    if not paths:
        raise ValueError("no flow files were given")
    return [file for path in paths.values() for file in _members(path)]


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        inside = (found for found in sorted(path.rglob("*")) if found.is_file())
        if paths := [found for found in inside if _may_hold_flows(found.relative_to(path))]:
            return paths
        raise FileNotFoundError(f"the folder {File(path)} holds no flow files")
    if path.exists():
        raise ValueError(f"{File(path)} is a pipe or a device; save the flows to a file first")
    # Path.glob takes no absolute pattern.
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [found for name in matches for found in _expand(Path(name))]
    raise FileNotFoundError(f"no such file: {File(path)}")


def _may_hold_flows(path: PurePath) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return not hidden and not _PAPERWORK.fullmatch(path.name)


def _members(path: Path) -> list[File]:
    with path.open("rb") as stream:
        if stream.read(4) != b"PK\x03\x04":
            return [File(path)]
    with _blame(File(path)), zipfile.ZipFile(path) as archive:
        names = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise ValueError(f"{File(path)} is a spreadsheet or a document; save it as CSV")
    if members := [File(path, name) for name in names if _may_hold_flows(PurePath(name))]:
        return members
    raise ValueError(f"the archive {File(path)} holds no flow files")

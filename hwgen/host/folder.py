"""Putting files into a user's folder, all or none, with no harm to what else is there."""

import fcntl
import hashlib
import json
import logging
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

log = logging.getLogger(__name__)

_STAGING = ".treegate-staging-"
_MARK_WITHIN = 1000


def publish(
    folder: Path, files: Mapping[str, bytes], index_name: str, index: Mapping[str, Any]
) -> None:
    """Write `files`, and `index` as JSON with their digests added, in place of an earlier set.

    The index is how a later call knows which files are treegate's. Any other file stays as it is,
    and one of treegate's that has been edited since is kept under another name.
    """
    digests = {name: _digest(content) for name, content in sorted(files.items())}
    text = json.dumps({"generator": "treegate", **index, "files": digests}, indent=2)
    files = {**files, index_name: f"{text}\n".encode()}
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, fcntl.LOCK_EX):
        earlier = check_replaceable(folder, files, index_name)
        for abandoned in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(dir=folder, prefix=_STAGING) as staging:
            for name, content in files.items():
                Path(staging, name).write_bytes(content)
            with _uninterrupted():
                _set_aside_edits(folder, earlier)
                for name in files:
                    Path(staging, name).replace(folder / name)
                for name in earlier.keys() - files.keys():
                    (folder / name).unlink(missing_ok=True)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A file of the same name to write, which takes the place of `path` unless there is a fault."""
    path = path.resolve()
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".treegate-draft-") as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


@dataclass(frozen=True)
class OwnFile:
    """A sort of single file that treegate writes, and that may replace only its like.

    `what` is its name in a message, such as "a report". `recognizes` says whether a file is one.
    """

    what: str
    recognizes: Callable[[Path], bool]

    @classmethod
    def marked(cls, what: str, mark: bytes) -> Self:
        """The sort whose files have `mark` near their start."""

        def has_mark(path: Path) -> bool:
            with path.open("rb") as file:
                return mark in file.read(_MARK_WITHIN)

        return cls(what, has_mark)

    def check(self, path: Path) -> None:
        """Raise the OSError that `write` would, so that it can come before a long job."""
        check_writable(path.resolve().parent)
        replaceable = path.is_file() and (not path.stat().st_size or self.recognizes(path))
        if path.exists() and not replaceable:
            raise FileExistsError(f"{path} exists and is not {self.what}; name another file")

    def write(self, path: Path, content: bytes) -> None:
        """Write the file whole or not at all."""
        self.check(path)
        with drafted(path) as draft:
            draft.write_bytes(content)


def check_writable(folder: Path) -> None:
    """The folder need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"{nearest} is read-only")


def check_replaceable(folder: Path, names: Iterable[str], index_name: str) -> dict[str, str]:
    """Refuse names that others' files hold; gives the digests of treegate's files in `folder`."""
    check_writable(folder)
    earlier = _written_before(folder / index_name)
    ours = set() if earlier is None else {*earlier, index_name}
    for name in (index_name, *names):
        if name not in ours and os.path.lexists(folder / name):
            raise FileExistsError(
                f"{folder / name} would be replaced, and no {index_name} there shows that "
                "treegate wrote it; move it or choose another folder"
            )
    return earlier or {}


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Keep `publish` out of a folder while it is being read."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def _written_before(index_path: Path) -> dict[str, str] | None:
    try:
        index = json.loads(index_path.read_bytes())
        files = dict(index["files"]) if index["generator"] == "treegate" else None
    except OSError, ValueError, KeyError, TypeError:
        return None
    here = {path.name for path in index_path.parent.iterdir() if path.is_file()}
    return None if files is None else {name: files[name] for name in files if name in here}


def _set_aside_edits(folder: Path, earlier: Mapping[str, str]) -> None:
    for name, digest in earlier.items():
        if _digest((folder / name).read_bytes()) != digest:
            copies = (folder / f"{name}.edited{number or ''}" for number in count())
            kept = next(path for path in copies if not os.path.lexists(path))
            shutil.copy2(folder / name, kept)
            log.warning("%s had been edited; that version is kept as %s", folder / name, kept.name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and polite kills until the block ends."""
    caught: list[int] = []
    try:
        stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        handlers = {s: signal.signal(s, lambda number, _: caught.append(number)) for s in stops}
    except ValueError:  # not the main thread, which alone is interrupted
        handlers = {}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in caught:
            signal.raise_signal(number)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

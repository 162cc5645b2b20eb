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
from contextlib import ExitStack, contextmanager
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
    files = {**files, index_name: _sealed({"generator": "treegate", **index, "files": digests})}
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, fcntl.LOCK_EX):
        earlier = check_replaceable(folder, files, index_name)
        for abandoned in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(dir=folder, prefix=_STAGING) as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            new.mkdir()
            old.mkdir()
            for name, content in files.items():
                (new / name).write_bytes(content)
            for name in earlier:
                shutil.copy2(folder / name, old, follow_symlinks=False)
            with _uninterrupted():
                _set_aside_edits(folder, earlier)
                _swap(folder, [*(earlier.keys() - files.keys()), *files], new, old)


def _swap(folder: Path, names: Iterable[str], new: Path, old: Path) -> None:
    """Make each name in `folder` what it is in `new`, or after a fault what it is in `old`."""

    def take(name: str, source: Path) -> None:
        if os.path.lexists(source / name):
            (source / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)

    with ExitStack() as undo:
        for name in names:
            take(name, new)
            undo.callback(take, name, old)
        undo.pop_all()


def _sealed(index: Mapping[str, Any]) -> bytes:
    """The index as JSON, with a digest of the rest of it, by which an edit shows."""
    rest = {key: value for key, value in index.items() if key != "digest"}
    seal = _digest(json.dumps(rest).encode())
    return f"{json.dumps(rest | {'digest': seal}, indent=2)}\n".encode()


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
    for name in (index_name, *names):
        if name not in earlier and os.path.lexists(folder / name):
            raise FileExistsError(
                f"{folder / name} would be replaced, and no {index_name} there shows that "
                "treegate wrote it; move it or choose another folder"
            )
    return earlier


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Keep `publish` out of a folder while it is being read."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def _written_before(index_path: Path) -> dict[str, str]:
    """The digests that an index and the files in it had when they were written."""
    try:
        index = json.loads(index_path.read_bytes())
        if index["generator"] != "treegate":
            return {}
        files = dict(index["files"]) | {index_path.name: _digest(_sealed(index))}
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        return {}
    here = {path.name for path in index_path.parent.iterdir() if path.is_file()}
    return {name: files[name] for name in files if name in here}


def _set_aside_edits(folder: Path, earlier: Mapping[str, str]) -> None:
    for name, digest in earlier.items():
        if _digest((folder / name).read_bytes()) != digest:
            copies = (folder / f"{name}.edited{number or ''}" for number in count())
            kept = next(path for path in copies if not os.path.lexists(path))
            shutil.copy2(folder / name, kept)
            log.warning("%s may have been edited; it is kept as %s", folder / name, kept.name)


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

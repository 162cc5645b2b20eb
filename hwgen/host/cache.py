"""The user's cache. Anything in it can be deleted at any time.

An *entry* is a small folder, named by a digest of all that went into it. It holds the digests of
its own files too, so a damaged entry counts as absent and is made again.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock
from platformdirs import user_cache_path

_SEAL, _RESULT = ".digests.json", "result.json"
# Entries share a lock if their names start alike, which bounds the number of lock files.
_LOCK_DIGITS = 3


def cache_root() -> Path:
    """The folder that TREEGATE_CACHE names, or else the user's usual one."""
    return Path(os.environ.get("TREEGATE_CACHE") or user_cache_path("treegate")).absolute()


def cache_folder(part: str) -> Path:
    """The folder for one sort of thing in the cache."""
    folder = cache_root() / part
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def file_digest(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_entry(part: str, key: object) -> Path | None:
    """The entry for `key`, if it is there and intact.

    A key is JSON values; anything else in it stands for its `str`.
    """
    entry = _place(part, key)
    with suppress(OSError):
        if (entry / _SEAL).read_bytes() == _seal(entry):
            with suppress(OSError):
                os.utime(entry)
            return entry
    return None


def cached_folder(
    part: str, key: object, fill: Callable[[Path], object], keep: int | None = None
) -> Path:
    """The entry for `key`. If there is none, `fill` writes its files into an empty folder.

    An entry appears whole or not at all, and others who want it meanwhile wait for it.
    With `keep`, only that many entries stay in `part`: the most recently used.
    """
    if found := find_entry(part, key):
        return found
    entry = _place(part, key)
    with FileLock(cache_folder("locks") / f"{part}-{entry.name[:_LOCK_DIGITS]}"):
        if not find_entry(part, key):
            with tempfile.TemporaryDirectory(dir=cache_folder("drafts")) as drafts:
                draft = Path(drafts, "entry")
                draft.mkdir()
                fill(draft)
                (draft / _SEAL).write_bytes(_seal(draft))
                with suppress(FileNotFoundError):
                    entry.rename(Path(drafts, "damaged"))
                draft.rename(entry)
    if keep is not None:
        with FileLock(cache_folder("locks") / part):
            by_use = sorted(entry.parent.iterdir(), key=lambda path: path.stat().st_mtime_ns)
            for stale in by_use[:-keep]:
                shutil.rmtree(stale, ignore_errors=True)
    return entry


def cached_result[T](part: str, key: object, compute: Callable[[], T], kind: type[T]) -> T:
    """What `compute` gives, kept as JSON. `kind` is its type, which msgspec must know."""

    def fill(folder: Path) -> None:
        (folder / _RESULT).write_bytes(msgspec.json.encode(compute()))

    return msgspec.json.decode((cached_folder(part, key, fill) / _RESULT).read_bytes(), type=kind)


def _place(part: str, key: object) -> Path:
    text = json.dumps(key, sort_keys=True, default=str)
    return cache_folder(part) / hashlib.sha256(text.encode()).hexdigest()[:32]


def _seal(entry: Path) -> bytes:
    """Each file's name, digest, and whether it may be run."""
    files = sorted(path for path in entry.iterdir() if path.name != _SEAL)
    return json.dumps([(f.name, file_digest(f), os.access(f, os.X_OK)) for f in files]).encode()

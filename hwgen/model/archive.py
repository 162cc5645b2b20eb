"""Reading a skops archive: a zip file of arrays, with a schema that says how they fit together.

skops's own loader hands each stored object to the installed library, which refuses what another
release wrote. This one gives plain values, and leaves it to the caller what becomes of an object.
It imports nothing that a file names.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from zipfile import ZipFile

import numpy as np

type Entry = dict[str, Any]

MAX_BYTES = 2 << 30
_NUMBER_TYPES = {
    f"{kind.__module__}.{kind.__name__}": kind for kind in (*np.sctypeDict.values(), int, float)
}
_COLLECTIONS: dict[str, type] = {"ListNode": list, "TupleNode": tuple, "SetNode": set}


@dataclass(frozen=True)
class Stored:
    """An object, function or class in an archive. Its attributes are read when they are asked for.

    `name` is in full, such as `sklearn.pipeline.Pipeline`.
    """

    name: str
    attributes: Mapping[str, Any]


class Archive:
    """`build` makes something of each `Stored` in `file`."""

    def __init__(self, file: ZipFile, build: Callable[[Stored], Any]) -> None:
        size = sum(member.file_size for member in file.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}")
        self._file, self._build = file, build
        self._arrays: dict[str, Any] = {}

    def root(self) -> Any:
        return self.value(json.loads(self._file.read("schema.json")))

    def value(self, entry: Entry) -> Any:
        name, content = f"{entry['__module__']}.{entry['__class__']}", entry.get("content", {})
        match entry["__loader__"]:
            case "JsonNode":
                return json.loads(content)
            case loader if loader in _COLLECTIONS:
                return _COLLECTIONS[loader](map(self.value, content))
            case "DictNode":
                keys = map(_key, content, entry["key_types"]["content"], strict=True)
                return dict(zip(keys, map(self.value, content.values()), strict=True))
            case "NdArrayNode":
                array = self._array(entry)
                return array if name == "numpy.ndarray" else array[()]
            case "DTypeNode":
                return self._array(content).dtype
            case "BytearrayNode":
                return bytearray(self._file.read(entry["file"]))
            case "SliceNode":
                return slice(content["start"], content["stop"], content["step"])
            case "TypeNode" if name in _NUMBER_TYPES:
                return _NUMBER_TYPES[name]
            case "PartialNode":
                arguments, keywords = self.value(content["args"]), self.value(content["kwds"])
                return partial(self.value(content["func"]), *arguments, **keywords)
            case "ObjectNode" | "TreeNode" if content.get("__loader__") == "DictNode":
                return self._build(Stored(name, _Attributes(self, content["content"])))
        return self._build(Stored(name, {}))

    def _array(self, entry: Entry) -> Any:
        if entry["type"] == "json":
            items = np.fromiter(map(self.value, entry["content"]), dtype=object)
            return items if len(self.value(entry["shape"])) == 1 else np.array(items.tolist())
        name = entry["file"]
        if name not in self._arrays:
            with self._file.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
        return self._arrays[name]


def _key(text: str, kind: Entry) -> int | str:
    """A dictionary's key, which JSON holds as text."""
    return int(text) if kind["__class__"].startswith("int") else text


class _Attributes(Mapping[str, Any]):
    def __init__(self, archive: Archive, entries: dict[str, Entry]) -> None:
        self._archive, self._entries = archive, entries

    def __getitem__(self, name: str) -> Any:
        return self._archive.value(self._entries[name])

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

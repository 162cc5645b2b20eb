"""The one way from a result to JSON values."""

from pathlib import PurePath
from typing import Any

import msgspec


class Record:
    """A dataclass that `--json` prints: by default its fields, or else whatever `shown` gives."""

    def shown(self) -> object:
        return self

    def to_dict(self) -> dict[str, Any]:
        """The object that the command prints with `--json`."""
        return dict(plain(self.shown()))


def plain(value: object) -> Any:
    """Records, paths and arrays as the lists, dictionaries and scalars that JSON holds."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_builtin))


def _builtin(value: Any) -> Any:
    if isinstance(value, PurePath | str):
        return str(value)
    return value.tolist()

"""Layouts: what is known about a data set's or a probe's columns. See layouts/*.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from treegate.flows.cells import NUMBER
from treegate.flows.names import listed, quoted, squash
from treegate.flows.values import PathName

_FOLDER = Path(__file__).parent / "layouts"
_ROLES = ("feature", "label", "identifier", "address", "port", "time", "other")
_LAYOUT_KEYS = {
    "title": str,
    "label": str,
    "benign": str,
    "classes": dict,
    "headerless": list,
    "columns": dict,
}
_FIELD_KEYS = {
    "role": str,
    "supply": str,
    "width": int,
    "text": bool,
    "optional": bool,
    "also": list,
    "blank": str,
}


@dataclass(frozen=True)
class Field:
    """One column. docs/flows.md describes each key."""

    name: str
    role: str = "feature"
    supply: str | None = None
    width: int | None = None
    text: bool = False
    optional: bool = False
    also: Sequence[str] = ()
    blank: str | None = None


@dataclass(frozen=True)
class Layout:
    """The empty layout stands for an unknown one."""

    title: str | None = None
    label: str | None = None
    benign: str | None = None
    classes: Mapping[str, str] = field(default_factory=dict)
    headerless: Sequence[int] = ()
    fields: Sequence[Field] = ()
    by_name: Mapping[str, Field] = field(default_factory=dict)

    def find(self, column: str) -> Field | None:
        return self.by_name.get(column) or self.by_name.get(squash(column))


@cache
def built_in() -> dict[str, Layout]:
    return {path.stem: _read(path) for path in sorted(_FOLDER.glob("*.toml"))}


def named_layout(name: PathName) -> Layout:
    """A built-in layout by name, or the user's own from a TOML file."""
    if str(name) in built_in():
        return built_in()[str(name)]
    if not Path(name).is_file():
        known = listed(built_in(), most=len(built_in()))
        raise ValueError(f"the layout {quoted(name)} is neither a file nor one of {known}")
    return _read(Path(name))


def recognise(columns: Sequence[str]) -> Layout:
    """The layout that knows the most columns, if it knows at least five and most of them."""

    def known(layout: Layout) -> int:
        return sum(layout.find(column) is not None for column in columns)

    best = max(built_in().values(), key=lambda layout: (known(layout), -len(layout.fields)))
    enough = known(best) >= max(5, 0.6 * min(len(columns), len(best.fields)))
    return best if enough else Layout()


def name_columns(flow: Sequence[str], given: Layout | None, file: str) -> list[str]:
    """Names for a file without a header, from the layout that its first flow fits."""
    for layout in [given] if given else built_in().values():
        if len(flow) in layout.headerless or (given and len(flow) == len(layout.fields)):
            fields = layout.fields[: len(flow)]
            if given or all(map(_fits, fields, flow, strict=True)):
                return [field.name for field in fields]
    cause = "the layout given has not" if given else "no known layout has"
    raise ValueError(
        f"{file} has no header, and {cause} these {len(flow)} columns; "
        "add a header, or name the columns in a file for --layout"
    )


def _fits(field: Field, cell: str) -> bool:
    if field.role != "feature" or cell in ("", "-"):
        return True
    return field.text != bool(NUMBER.fullmatch(cell))


def _read(path: Path) -> Layout:
    where = f"the layout {quoted(path)}"
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{where} is not TOML: {error}") from error
    _check(content, _LAYOUT_KEYS, where)
    _check(content.get("classes", {}), dict.fromkeys(content.get("classes", {}), str), where)
    fields = []
    for name, entry in content.pop("columns", {}).items():
        _check(entry, _FIELD_KEYS, f"column {quoted(name)} of {where}")
        fields.append(column := Field(name, **entry))
        if column.role not in _ROLES:
            raise ValueError(f"{where}: the role {quoted(column.role)} is none of {listed(_ROLES)}")
        if column.width is not None and not 1 <= column.width <= 64:
            raise ValueError(
                f"{where}: {quoted(name)} needs a width of 1 to 64, not {column.width}"
            )
    by_name = {squash(name): field for field in fields for name in (*field.also, field.name)}
    by_name |= {field.name: field for field in fields}
    return Layout(**{"title": path.stem, **content}, fields=fields, by_name=by_name)


def _check(table: Any, types: Mapping[str, type], where: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table, such as {{ width = 8 }}")
    for key, value in table.items():
        if key not in types:
            raise ValueError(f"{where} has the key {quoted(key)}, which is none of {listed(types)}")
        if type(value) is not types[key]:
            raise ValueError(f"{where}: {key} must be a {types[key].__name__}, not {quoted(value)}")
        item_type = int if key == "headerless" else str
        if isinstance(value, list) and any(type(item) is not item_type for item in value):
            raise ValueError(f"{where}: {key} must be a list of {item_type.__name__}")

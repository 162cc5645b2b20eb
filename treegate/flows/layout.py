"""Layouts: what is known about a data set's or a probe's columns. See layouts/*.toml."""

import tomllib
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from treegate.flows.cells import NUMBER
from treegate.flows.faults import FAULTS, FaultName
from treegate.flows.names import listed, match, one_line, quoted, squash
from treegate.flows.notation import Notation
from treegate.flows.values import Behaviour
from treegate.keywords import File

_FOLDER = Path(__file__).parent / "layouts"
_FEWEST_KNOWN = 5
_LEAST_SHARE_KNOWN = 0.6

type Role = Literal["feature", "label", "identifier", "address", "port", "time", "other"]


class LayoutField(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One column. docs/flows.md describes each key."""

    name: str
    role: Role = "feature"
    supply: str | None = None
    width: Annotated[int, msgspec.Meta(ge=1, le=64)] | None = None
    text: bool = False
    optional: bool = False
    also: tuple[str, ...] = ()
    blank: str | None = None
    benign: str | None = None
    notation: Notation | None = None
    behaviour: Behaviour | None = None
    fault: FaultName | None = None
    beside: str | None = None

    @property
    def keeps_text(self) -> bool:
        """Whether its cells would lose something if they were parsed as numbers at once."""
        return self.text or self.behaviour == "code-pair"

    def __post_init__(self) -> None:
        if self.fault and FAULTS[self.fault].needs_other_column != bool(self.beside):
            verb = "takes no" if self.beside else "needs the key"
            raise ValueError(f"the fault {quoted(self.fault)} {verb} 'beside'")


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """The empty layout stands for an unknown one."""

    title: str | None = None
    label: str | None = None
    benign: str | None = None
    classes: dict[str, str] = {}
    headerless: tuple[int, ...] = ()
    signature: tuple[str, ...] = ()
    fields: tuple[LayoutField, ...] = ()

    def find(self, column: str) -> LayoutField | None:
        """The field with this name, or with the same letters and digits."""
        return self._by_name.get(column) or self._by_name.get(squash(column))

    @cached_property
    def _by_name(self) -> dict[str, LayoutField]:
        alike = {squash(name): field for field in self.fields for name in (*field.also, field.name)}
        return alike | {field.name: field for field in self.fields}


@cache
def built_in() -> dict[str, Layout]:
    """The layouts that come with treegate, by name."""
    return {path.stem: _read(path) for path in sorted(_FOLDER.glob("*.toml"))}


def named_layout(name: File) -> Layout:
    """A built-in layout by name, or the user's own from a TOML file."""
    if str(name) in built_in():
        return built_in()[str(name)]
    if not Path(name).is_file():
        known = listed(built_in(), most=len(built_in()))
        raise ValueError(f"the layout {quoted(name)} is neither a file nor one of {known}")
    return _read(Path(name))


def recognise(columns: Sequence[str]) -> Layout:
    """Of the built-in layouts that these columns may have, the one that knows the most."""

    def known(layout: Layout) -> int:
        return sum(layout.find(column) is not None for column in columns)

    def is_likely(layout: Layout) -> bool:
        if layout.signature:  # Its other names are too common to prove anything.
            return bool(match(layout.signature, columns))
        comparable = min(len(columns), len(layout.fields))
        return known(layout) >= max(_FEWEST_KNOWN, _LEAST_SHARE_KNOWN * comparable)

    likely = filter(is_likely, built_in().values())
    return max(likely, key=lambda layout: (known(layout), -len(layout.fields)), default=Layout())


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
        "add a header, or name the columns in a file for `layout`"
    )


def _fits(field: LayoutField, cell: str) -> bool:
    if field.role != "feature" or cell in ("", "-"):
        return True
    return field.text != bool(NUMBER.fullmatch(cell))


def _read(path: Path) -> Layout:
    where = f"the layout {quoted(path)}"
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where} is not TOML: {error}") from error
    fields = []
    for name, keys in _convert(content.pop("columns", {}), dict[str, Any], where).items():
        if not isinstance(keys, dict):
            raise ValueError(f"{where}: {quoted(name)} must be a table, such as {{ width = 8 }}")
        fields.append(
            _convert(keys | {"name": name}, LayoutField, f"{where}, column {quoted(name)}")
        )
    return _convert({"title": path.stem, **content, "fields": fields}, Layout, where)


def _convert[Record](content: object, record: type[Record], where: str) -> Record:
    try:
        return msgspec.convert(content, record)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`").replace("`", "'")
        raise ValueError(f"{where}: {one_line(cause)}") from error

"""What turns a record of options into a function's keywords, and checks the values given.

An option is a field of a frozen dataclass, written as `name: Annotated[type, "help"] = default`.
This module imports no large library, so that `--help` answers at once.
"""

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import wraps
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

if TYPE_CHECKING:
    import pandas as pd

type File = str | os.PathLike[str]
type Folder = str | os.PathLike[str]
type Source = File | Sequence[File] | pd.DataFrame
type Names = Sequence[str]
type Numbers = Sequence[int]
# A fitted model or a ranking, as an object or as its file's path.
type ObjectOrFile = Any
# A number of features, several, or text such as "1-20" or "4,8".
type Sizes = int | str | Iterable[int]
# Bits by feature, where "data" is the fewest that hold the data and "*" any feature not named.
type Widths = Literal["data"] | Mapping[str, int | Literal["data"]]
# A share of the flows of every class, or one for each class by name, where "*" is any not named.
type Recalls = float | Mapping[str, float]

_ODD_FLAGS = {"k": "-k", "filters": "--filter"}
_TYPE_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "text",
    File: "a path",
    Folder: "a path",
    Names: "a list of names",
    Numbers: "a list of whole numbers",
    Recalls: "a number, or a mapping from classes to numbers",
    Widths: "'data' or a mapping from features to bits or 'data'",
}


@dataclass(frozen=True)
class Option:
    """One field of a record, whose value has one of `types`. `group` is the declaring record."""

    name: str
    annotation: Any
    help: str
    default: Any
    is_positional: bool
    group: type

    @property
    def types(self) -> tuple[Any, ...]:
        is_union = get_origin(self.annotation) is Union
        return get_args(self.annotation) if is_union else (self.annotation,)

    @property
    def choices(self) -> list[str]:
        literals = [kind for kind in self.types if get_origin(kind) is Literal]
        return [word for literal in literals for word in get_args(literal)]

    @property
    def described(self) -> str:
        """The help, with the default where that is a number or a word."""
        is_shown = type(self.default) in (int, float, str)
        return f"{self.help} (default: {self.default})" if is_shown else self.help

    def accept(self, value: Any) -> Any:
        """`value` in its plain form, such as a tuple for any list of names."""
        for kind in self.types:
            if (plain := _as_type(kind, value)) is not MISSING:
                return plain
        words = [_TYPE_WORDS[kind] for kind in self.types if kind in _TYPE_WORDS]
        wanted = " or ".join([*words, *map(repr, self.choices)])
        raise ValueError(f"`{self.name}` must be {wanted}, not {value!r:.60}")


@dataclass(frozen=True)
class Options:
    """The base of every record. It checks each value's type, then runs each base's `validate`."""

    def __post_init__(self) -> None:
        for option in options_of(type(self)):
            object.__setattr__(self, option.name, option.accept(getattr(self, option.name)))
        for record in reversed(type(self).__mro__):
            if "validate" in vars(record):
                vars(record)["validate"](self)

    def given(self, group: type | None = None) -> dict[str, Any]:
        """The values that are not the default: all, or those of one of the record's bases."""
        values = {option: getattr(self, option.name) for option in options_of(group or type(self))}
        return {
            option.name: value
            for option, value in values.items()
            if type(value) is not type(option.default) or value != option.default
        }

    def part[Record](self, record: type[Record], **changes: Any) -> Record:
        """Another record, filled with the values that it shares with this one."""
        shared = [option.name for option in options_of(record) if hasattr(self, option.name)]
        return record(**{name: getattr(self, name) for name in shared} | changes)


def options_of(record: Any) -> tuple[Option, ...]:
    """A record's options: the positional ones, its own, and then each base's."""
    declared = {field.name: field for field in fields(record)}
    found = {}
    for group in record.__mro__:
        for name in inspect.get_annotations(group):
            if (field := declared.get(name)) and name not in found:
                annotation, help_text = get_args(field.type)
                found[name] = Option(
                    name, annotation, help_text, field.default, not field.kw_only, group
                )
    positional = [found.pop(name) for name, field in declared.items() if not field.kw_only]
    return (*positional, *found.values())


def keywords[**Given, Record, Outcome](
    record: Callable[Given, Record],
) -> Callable[[Callable[[Record], Outcome]], Callable[Given, Outcome]]:
    """Make a function of one record take the record's fields, which `help` and editors show."""

    def decorate(function: Callable[[Record], Outcome]) -> Callable[Given, Outcome]:
        @wraps(function)
        def public(*positional: Given.args, **named: Given.kwargs) -> Outcome:
            return function(record(*positional, **named))

        options = options_of(record)
        vars(public)["__signature__"] = inspect.Signature(
            list(map(_parameter, options)),
            return_annotation=inspect.signature(function).return_annotation,
        )
        entries = [f"{option.name}: {option.described}" for option in options]
        listing = textwrap.indent("\n".join(entries), "    ")
        public.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:\n{listing}"
        return public

    return decorate


def flag_of(name: str) -> str:
    """An option as the command line spells it."""
    return _ODD_FLAGS.get(name, f"--{name.replace('_', '-')}")


def with_flags(message: str) -> str:
    """A message for the command line: `max_luts` becomes --max-luts, and `k=8` becomes -k 8."""

    def spell(mention: re.Match[str]) -> str:
        name, value = mention.groups()
        if value is None or value == "True":
            return flag_of(name)
        plain_word = re.fullmatch(r"'(\w+)'", value)
        return f"{flag_of(name)} {plain_word[1] if plain_word else value}"

    return re.sub(r"`([a-z_]+)(?:=([^`]+))?`", spell, message)


def _parameter(option: Option) -> inspect.Parameter:
    parameter = inspect.Parameter
    return parameter(
        option.name,
        parameter.POSITIONAL_OR_KEYWORD if option.is_positional else parameter.KEYWORD_ONLY,
        default=parameter.empty if option.default is MISSING else option.default,
        annotation=option.annotation,
    )


def _as_type(kind: Any, value: Any) -> Any:
    """`value` as one of `kind`, or `MISSING` if it is none."""
    if kind in (Names, Numbers):
        element = str if kind is Names else int
        is_several = isinstance(value, Iterable) and not isinstance(value, str)
        items = tuple(_as_type(element, item) for item in (value if is_several else [value]))
        return MISSING if MISSING in items else items
    if kind is Widths:
        widths = dict(value) if isinstance(value, Mapping) else {"*": value}
        plain = {name: b if b == "data" else _as_type(int, b) for name, b in widths.items()}
        return MISSING if MISSING in plain.values() or isinstance(value, Integral) else plain
    if kind is Recalls:
        if not isinstance(value, Mapping):
            return _as_type(float, value)
        recalls = {str(name): _as_type(float, recall) for name, recall in value.items()}
        return MISSING if MISSING in recalls.values() else recalls
    if kind in (int, float):
        is_number = isinstance(value, Integral if kind is int else Real)
        return kind(value) if is_number and not isinstance(value, bool) else MISSING
    if kind is bool:
        return bool(value) if value in (False, True) else MISSING
    if kind in (File, Folder):
        fits = isinstance(value, str | os.PathLike)
    elif get_origin(kind) is Literal:
        fits = isinstance(value, str) and value in get_args(kind)
    else:
        # The code that reads a source, a model or a label knows best what is wrong with one.
        fits = isinstance(value, kind) if isinstance(kind, type) else value is not None
    return value if fits else MISSING

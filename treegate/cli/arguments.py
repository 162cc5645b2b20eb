"""The commands' arguments, made from their records of options. One that is left out is absent."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

from treegate import options
from treegate.keywords import (
    File,
    Folder,
    Names,
    Numbers,
    ObjectOrFile,
    Option,
    Recalls,
    Sizes,
    Source,
    Widths,
    flag_of,
    options_of,
)

SYNTHETIC_FLOWS = 50_000

# These records add what only the command line has: in Python it is a further call.


@dataclass(frozen=True, kw_only=True)
class _Parallel:
    scheduler: Annotated[str | None, "work on the Dask cluster at this address"] = None


@dataclass(frozen=True, kw_only=True)
class _Reported(_Parallel):
    report: Annotated[File | None, "where the HTML page goes"] = None


@dataclass(frozen=True, kw_only=True)
class _Compare(_Reported):
    latex: Annotated[File | None, "where the LaTeX tables go (default: beside the page)"] = None


@dataclass(frozen=True, kw_only=True)
class _Rank(_Reported):
    output: Annotated[File | None, "save the ranking"] = None


@dataclass(frozen=True, kw_only=True)
class _Sweep(_Parallel):
    output: options.Output
    bundle: Annotated[Names, "write these points' bundles into it: k8, recommended"] = ()


@dataclass(frozen=True, kw_only=True)
class _Synth:
    estimate: Annotated[bool, "estimate the LUTs, without synthesis"] = False


@dataclass(frozen=True, kw_only=True)
class _Synthetic:
    output: Annotated[File, "a new CSV file; with --captures, a new folder"]
    captures: Annotated[bool, "write packets, as a capture for each class"] = False
    rows: Annotated[int, "how many flows"] = SYNTHETIC_FLOWS
    seed: Annotated[int, "seeds them"] = 0


_COMMANDS: dict[str, tuple[str, *tuple[type, ...]]] = {
    "build": ("flows in, a verified bundle of Verilog out", options.BuildOptions, _Parallel),
    "sweep": ("accuracy and LUTs for each number of features", options.SweepOptions, _Sweep),
    "meter": ("measure the flows in packet captures", options.MeterOptions, _Parallel),
    "inspect": ("show what was understood of flows or captures", options.DataOptions),
    "rank": ("order the features, best first", options.RankFeaturesOptions, _Rank),
    "compare": ("score feature selections with six models", options.CompareOptions, _Compare),
    "generate": ("a bundle from your own model", options.GenerateOptions),
    "update": ("make a retrained tree's load image", options.UpdateOptions),
    "verify": ("check a bundle's Verilog against its model", options.VerifyOptions),
    "synth": ("count a bundle's LUTs and flip-flops", options.SynthOptions, _Synth),
    "predict": ("print each flow's verdict", options.PredictOptions),
    "diff": ("show what changed between two bundles", options.DiffOptions),
    "synthetic": ("write made-up flows to try things on", _Synthetic),
}
# Positional in Python, but flags here.
_FLAGGED = {"output": ["-o", "--output"], "data": ["--data"]}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    """The command's name under `command`, and its options under their names in the API."""
    parser = _Parser(
        prog="treegate",
        description="Turn labelled network flows into a small, verified FPGA classifier.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"treegate {version('treegate')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, *records) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            argument_default=argparse.SUPPRESS,
            suggest_on_error=True,
        )
        _add_options(command, records)
        command.add_argument("--json", action="store_true", default=False, help="print one object")
    given = vars(parser.parse_args(arguments))
    for name in given.keys() & {"width", "min_recall"}:
        given[name] = dict(given[name])
    return given


def _add_options(command: argparse.ArgumentParser, records: Sequence[type]) -> None:
    declared = {option.name: option for record in records for option in options_of(record)}
    groups: dict[str | None, Any] = {None: command}
    for name, option in declared.items():
        settings: dict[str, Any] = _settings(option) | {"help": option.described.replace("%", "%%")}
        if option.is_positional and name not in _FLAGGED:
            settings["metavar"] = name.upper()
            command.add_argument(name, **settings)
            continue
        heading = vars(option.group).get("HEADING")
        if heading not in groups:
            groups[heading] = command.add_argument_group(heading)
        flags, is_required = _FLAGGED.get(name, [flag_of(name)]), option.default is MISSING
        groups[heading].add_argument(*flags, dest=name, required=is_required, **settings)


def _settings(option: Option) -> dict[str, Any]:
    """How argparse reads a value of the option's type."""
    kind = option.types[0]
    if kind is bool:
        is_optional = option.default is None
        return {"action": argparse.BooleanOptionalAction if is_optional else "store_true"}
    if kind is Source:
        # --test is repeated, since a list after it would swallow the training flows.
        several = {"action": "append"} if option.name == "test" else {"nargs": "+"}
        return several | {"metavar": "FLOWS"}
    if option.choices and kind is int:
        return {"type": _count_or(*option.choices), "metavar": "|".join(["N", *option.choices])}
    if option.choices:
        return {"choices": option.choices}
    return _BY_TYPE.get(kind, {})


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _numbers(text: str) -> list[int]:
    if not all(map(str.isdecimal, _names(text) or [""])):
        raise argparse.ArgumentTypeError(f"give numbers with commas between, not {text!r}")
    return list(map(int, _names(text)))


def _count_or(*words: str) -> Callable[[str], int | str]:
    def convert(text: str) -> int | str:
        if text not in words and not text.isdecimal():
            raise argparse.ArgumentTypeError(f"give a number or {' or '.join(words)}, not {text!r}")
        return text if text in words else int(text)

    return convert


def _widths(text: str) -> list[tuple[str, int | str]]:
    parts = (part.rpartition("=") for part in _names(text))
    return [(name or "*", _count_or("data")(bits.strip())) for name, _, bits in parts]


def _recalls(text: str) -> list[tuple[str, float]]:
    parts = (part.rpartition("=") for part in _names(text))
    try:
        return [(name.strip() or "*", float(share)) for name, _, share in parts]
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number or CLASS=NUMBER, not {text!r}") from None


_BY_TYPE: dict[Any, dict[str, Any]] = {
    int: {"type": int, "metavar": "N"},
    float: {"type": float, "metavar": "X"},
    File: {"metavar": "FILE"},
    ObjectOrFile: {"metavar": "FILE"},
    Folder: {"metavar": "DIR"},
    Sizes: {"metavar": "1-20|4,8"},
    Names: {"type": _names, "action": "extend", "metavar": "A,B"},
    Numbers: {"type": _numbers, "metavar": "N,M"},
    Recalls: {"type": _recalls, "action": "extend", "metavar": "X|CLASS=X"},
    Widths: {"type": _widths, "action": "extend", "metavar": "data|NAME=BITS"},
}

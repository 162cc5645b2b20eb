"""The commands' arguments. An option left out is absent, so defaults stand once, in the API."""

import argparse
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from treegate.choices import FILTERS, METHODS, MODELS, WEIGHTS
from treegate.hwgen.cost.targets import TARGETS

Group = Callable[[argparse.ArgumentParser], None]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    """The command's name under `command`, and its options under their names in the API."""
    parser = _Parser(
        prog="treegate",
        description="Turn labelled network flows into a small, verified FPGA classifier.",
    )
    parser.add_argument("--version", action="version", version=f"treegate {version('treegate')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, *groups) in _COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        for group in groups:
            group(command)
        command.add_argument("--json", action="store_true", default=False, help="print one object")
    options = vars(parser.parse_args(arguments))
    if "width" in options:
        options["width"] = dict(options["width"])
    return options


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _list(help: str, metavar: str = "A,B") -> dict[str, Any]:
    return {"type": _names, "action": "extend", "metavar": metavar, "help": help}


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


def _flows(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flows", nargs="+", metavar="FLOWS", help="flow files, folders or globs")


def _bundle(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="DIR", help="a bundle's folder")


def _output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write")


def _layout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layout", metavar="NAME|FILE", help="the files' layout, if not recognised"
    )


def _target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", choices=TARGETS, help="the FPGA family (default: xc7)")


def _simulator(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sim", choices=("icarus", "verilator"), help="use only this simulator")


def _nullable(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nullable", **_list("give these features a missing flag"))


def _data(parser: argparse.ArgumentParser) -> None:
    _flows(parser)
    add = parser.add_argument_group("data").add_argument
    add("--label", metavar="COLUMN", help="the column to learn")
    add("--benign", metavar="LABEL", help="set this class against all others")
    add("--test", action="append", metavar="FLOWS", help="test flows (default: 10%% held out)")
    add("--seed", type=int, help="seeds the split and the search (default: 0)")
    add("--drop", **_list("leave out these columns, or all with a supply tag"))
    add("--keep", **_list("make left-out columns eligible again"))
    _nullable(parser)
    _layout(parser)


def _scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def _ranking(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("ranking").add_argument
    add("--method", choices=METHODS, metavar="M", help=f"{', '.join(METHODS)} (default: the first)")
    add("--filter", dest="filters", **_list(f"apply first: {', '.join(FILTERS)}"))
    add("--require", **_list("force these features into the top k"))
    add("--weight", choices=WEIGHTS, help="what the ensemble weighs its classifiers by")
    add("--ranking", metavar="FILE", help="use a saved ranking")
    _scheduler(parser)


def _size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", type=_count_or("auto"), help="how many features (default: auto)")


def _fitting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("fitting").add_argument
    add("--model", choices=("tree", "forest", "boosted"), help="what to fit (default: tree)")
    add("--trees", type=int, metavar="N", help="how many, in a forest or a boosted model")
    add("--tree", choices=("lean", "full"), help="fit for LUTs (the default), or grow in full")
    add("--max-luts", type=int, metavar="N", help="the most accurate core within N LUTs")
    add("--min-accuracy", type=float, metavar="A", help="the smallest core that reaches A, 0 to 1")
    add("--max-false-alarms", type=float, metavar="R", help="for two classes: the rate allowed")
    add("--class-weight", choices=("balanced",), help="count each class alike, however rare")


def _hardware(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("hardware").add_argument
    add("--stages", type=int, metavar="N", help="clocks of latency (default: for a high rate)")
    add("--mhz", type=float, metavar="F", help="the fewest stages that reach F after routing")
    add(
        "--width",
        type=_widths,
        action="extend",
        metavar="data|NAME=BITS",
        help="narrow all ports to the data, or set one port's width",
    )
    add("--name", help="the module's name (default: classifier)")
    add("--user-width", type=int, metavar="BITS", help="the width of TUSER (default: 1)")
    add("--engine", choices=("network", "memory"), help="LUTs (the default), or block RAM")
    add("--reloadable", action="store_true", help="a memory engine that loads new trees")
    add("--levels", type=int, metavar="N", help="the levels of a reloadable core")
    add("--level-nodes", type=int, metavar="N", help="the nodes that each of those holds")
    _target(parser)
    _simulator(parser)


def _build(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--features", **_list("use these features, and do not rank"))
    parser.add_argument("--within", metavar="DIR", help="fit a tree for this reloadable bundle")


def _sweep(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sweep").add_argument
    add("-k", metavar="1-20|4,8", help="the numbers of features (default: 1-20)")
    add("--methods", **_list("try each of these ranking methods"))
    add("--models", **_list("try each of these models"))
    add("--budgets", type=_numbers, metavar="N,M", help="try each of these LUT budgets")
    add("--seeds", type=_numbers, metavar="N,M", help="repeat with these seeds, for intervals")
    add("--flow-bytes", type=int, metavar="N", help="a flow's size, for Gbit/s (default: 64)")
    add("--need-accuracy", type=float, metavar="A", help="recommend a point that reaches A")
    add("--need-luts", type=int, metavar="N", help="recommend one within N LUTs")
    add("--need-rate", type=float, metavar="R", help="recommend one that takes R flows a second")
    add("--bundle", **_list("write these points' bundles into DIR: k8, recommended", "POINT"))


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE", help="where the HTML page goes")


def _rank(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="save the ranking")


def _compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--methods", **_list("the selections to compare"))
    add("--models", **_list(f"what scores them: {', '.join(MODELS)}"))
    add("-k", type=_count_or("paper", "auto"), help="features in each selection")
    add("--rows", type=int, metavar="N", help="the most training flows to fit on")


def _generate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a fitted tree or ensemble, as a file")
    add("--data", nargs="+", required=True, metavar="FLOWS", help="flows like those it will see")
    add("--snap", action="store_true", help="move thresholds to cheap values")
    add(
        "--check",
        action=argparse.BooleanOptionalAction,
        help="verify and count LUTs too (default: unless the core is large)",
    )
    add("--features", **_list("the model's columns, if it has no names"))


def _update(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a retrained tree, as a skops file")
    add("-o", "--output", metavar="NEW", help="its bundle's folder (default: in DIR/updates)")
    add("--data", nargs="+", metavar="FLOWS", help="also verify it on these flows")
    add("--features", **_list("the tree's columns, if it has no names"))


def _verify(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", nargs="+", metavar="FLOWS", help="also run all of these flows")
    add("--formal", action="store_true", help="also prove the core and the wrapper")
    add("--junit", metavar="FILE", help="write the result as JUnit XML")
    add("--failures", metavar="DIR", help="where a failure's waveform and flows go")
    add("--timeout", type=float, metavar="SECONDS", help="the most that one tool may take")


def _synth(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--timing", action="store_true", help="also place and route")
    add("--estimate", action="store_true", help="estimate the LUTs, without synthesis")


def _diff(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a bundle's folder")
    add("new", metavar="NEW", help="another")
    add("--data", nargs="+", metavar="FLOWS", help="flows to compare them on")
    add("--label", metavar="COLUMN", help="the flows' label, for accuracy")


def _synthetic(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="FILE", help="a new CSV file")
    add("--rows", type=int, default=50_000, metavar="N", help="how many flows (default: 50,000)")
    add("--seed", type=int, help="default: 0")


_COMMANDS: dict[str, tuple[str, *tuple[Group, ...]]] = {
    "build": (
        "flows in, a verified bundle of Verilog out",
        *(_output, _size, _build, _data, _ranking, _fitting, _hardware),
    ),
    "sweep": (
        "accuracy and LUTs for each number of features",
        *(_output, _sweep, _synth, _data, _ranking, _fitting, _hardware),
    ),
    "inspect": ("show what was understood of flow files", _data),
    "rank": ("order the features, best first", _size, _rank, _report, _data, _ranking),
    "compare": ("score feature selections with six models", _compare, _report, _data, _scheduler),
    "generate": ("a bundle from your own model", _generate, _output, _nullable, _layout, _hardware),
    "update": ("make a retrained tree's load image", _bundle, _update, _simulator, _layout),
    "verify": ("check a bundle's Verilog against its model", _bundle, _verify, _simulator, _layout),
    "synth": ("count a bundle's LUTs and flip-flops", _bundle, _target, _synth),
    "predict": ("print each flow's verdict", _bundle, _flows, _layout),
    "diff": ("show what changed between two bundles", _diff),
    "synthetic": ("write made-up flows to try things on", _synthetic),
}

"""The keyword options that several public functions share. docs/commands.md describes each."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from treegate.flows import DataOptions
from treegate.ranking import RankOptions
from treegate.sim.toolchain import Simulator

# "data" narrows every port to its data. In a mapping, "*" stands for the features not named.
Widths = Literal["data"] | Mapping[str, int | Literal["data"]] | None


class FitOptions(TypedDict, total=False):
    model: Literal["tree", "forest", "boosted"]
    trees: int | None
    tree: Literal["lean", "full"]
    max_luts: int | None
    min_accuracy: float | None
    max_false_alarms: float | None
    class_weight: Literal["balanced"] | None


class HardwareOptions(TypedDict, total=False):
    target: str
    stages: int | None
    mhz: float | None
    name: str
    user_width: int
    engine: Literal["network", "memory"] | None
    reloadable: bool
    levels: int | None
    level_nodes: int | None


class CoreOptions(HardwareOptions, total=False):
    width: Widths
    sim: Simulator | None


class BuildOptions(DataOptions, RankOptions, FitOptions, CoreOptions, total=False):
    """All that `build` takes."""


def pick(options: Mapping[str, Any], group: Any) -> Any:
    """The options that belong to one of the groups above."""
    return {key: value for key, value in options.items() if key in group.__optional_keys__}


def check_known(options: Mapping[str, Any], group: Any) -> None:
    if unknown := options.keys() - group.__optional_keys__:
        raise TypeError(f"unknown option: {', '.join(sorted(unknown))}")

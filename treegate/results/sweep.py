"""What a sweep found: its points, their front, and the one to build."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from treegate.flows.names import listed
from treegate.keywords import Folder, Label
from treegate.records import Record
from treegate.results.bundle import Result
from treegate.results.origin import Origin
from treegate.results.ranking import Ranking

# With no accuracy asked for, a smaller core is recommended if it is this close to the best.
AS_GOOD = 0.001


@dataclass(frozen=True)
class Setting:
    """The options of `build` that may differ from point to point."""

    k: int
    method: str
    model: str
    max_luts: int | None
    seed: int


def names_of(settings: Sequence[Setting]) -> list[str]:
    """Short names, such as `k8` or `k8-forest-seed1`, that spell only what differs."""
    spellings = {"k": "k{}", "method": "{}", "model": "{}", "max_luts": "max{}", "seed": "seed{}"}
    rows = list(map(asdict, settings))
    varied = [key for key in spellings if key == "k" or len({row[key] for row in rows}) > 1]
    return ["-".join(spellings[key].format(row[key]) for key in varied) for row in rows]


@dataclass(frozen=True)
class Point(Setting):
    """One core. Rates are measured on held-out flows; docs/sweep.md describes each field."""

    name: str
    features: tuple[str, ...]
    input_bits: int
    accuracy: float
    macro_f1: float
    precision: float
    recall: float
    false_alarms: float | None
    expected_accuracy: float
    leaves: int
    luts: int
    estimated: bool
    flip_flops: int | None
    block_rams: int | None
    latency: int
    software_flows_per_second: int
    mhz: float | None
    flows_per_second: float | None
    gbit_per_second: float | None


@dataclass(frozen=True)
class Group(Record):
    """The points that differ in their seed alone."""

    name: str
    points: tuple[Point, ...]

    def mean(self, figure: str) -> float:
        return float(np.mean([getattr(point, figure) for point in self.points]))

    def margin(self, figure: str) -> float | None:
        """Half the width of the mean's 95% confidence interval; `None` for a single seed."""
        values = [getattr(point, figure) for point in self.points]
        if len(values) == 1:
            return None
        return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))

    def shown(self) -> dict[str, Any]:
        figures = {"name": self.name, "k": self.points[0].k, "seeds": len(self.points)}
        for figure in ("accuracy", "macro_f1", "luts"):
            figures |= {figure: self.mean(figure), f"{figure}_margin": self.margin(figure)}
        return figures


@dataclass(frozen=True)
class Needs:
    """What the recommended point must reach: an accuracy, at most `luts`, flows a second."""

    accuracy: float | None = None
    luts: int | None = None
    rate: float | None = None

    def __str__(self) -> str:
        words = {
            "accuracy": "{:.2%} expected accuracy",
            "luts": "at most {:,} LUTs",
            "rate": "{:,.0f} flows/s",
        }
        given = {name: need for name, need in asdict(self).items() if need is not None}
        return " and ".join(words[name].format(need) for name, need in given.items())

    def met_by(self, group: Group) -> bool:
        return (
            group.mean("expected_accuracy") >= (self.accuracy or 0)
            and (self.luts is None or all(point.luts <= self.luts for point in group.points))
            and all((point.flows_per_second or 0) >= (self.rate or 0) for point in group.points)
        )


@dataclass(frozen=True)
class Sweep(Record):
    """`skipped` says why a point is missing, and `ranking` is the first method's and seed's."""

    points: tuple[Point, ...]
    skipped: Mapping[str, str]
    needs: Needs
    target: str
    lut_size: int
    flow_bytes: int
    ranking: Ranking
    origin: Origin
    folder: Path | None
    _deliver: Callable[[Point, Path], Result] = field(repr=False, compare=False)
    benign: Label | None = None

    @cached_property
    def groups(self) -> list[Group]:
        members = defaultdict(list)
        for point in self.points:
            members[Setting(point.k, point.method, point.model, point.max_luts, 0)].append(point)
        return list(map(Group, names_of(list(members)), map(tuple, members.values()), strict=True))

    @cached_property
    def front(self) -> list[Group]:
        """The groups that no other beats in both accuracy and LUTs, smallest first."""
        front: list[Group] = []
        for group in sorted(self.groups, key=lambda g: (g.mean("luts"), -g.mean("accuracy"))):
            if not front or group.mean("accuracy") > front[-1].mean("accuracy"):
                front.append(group)
        return front

    @cached_property
    def recommended(self) -> Point | None:
        """The smallest core that meets the needs, judged without the held-out flows."""
        groups = list(filter(self.needs.met_by, self.groups))
        if groups and self.needs.accuracy is None:
            bar = max(group.mean("expected_accuracy") for group in groups) - AS_GOOD
            groups = [group for group in groups if group.mean("expected_accuracy") >= bar]
        return min(groups, key=lambda group: group.mean("luts")).points[0] if groups else None

    @property
    def advice(self) -> str:
        """Why that point is recommended, or none."""
        if self.recommended is None:
            return f"no point has {self.needs}"
        if self.needs.accuracy is not None:
            return f"the smallest core with {self.needs}"
        among = f" with {self.needs}" if str(self.needs) else ""
        return f"the smallest core within {AS_GOOD:.1%} of the best expected accuracy{among}"

    @property
    def lut_unit(self) -> str:
        return f"{'estimated ' * self.points[0].estimated}LUT{self.lut_size}s"

    @property
    def table(self) -> pd.DataFrame:
        """One row for each point, by name."""
        return pd.DataFrame(self.to_dict()["points"]).set_index("name")

    def point(self, name: str) -> Point:
        """The point of that name. `8` stands for `k8`, and `recommended` for that one."""
        if name == "recommended":
            if self.recommended is None:
                raise ValueError(f"{self.advice}, so none is recommended")
            return self.recommended
        for point in self.points:
            if point.name in (name, f"k{name}"):
                return point
        names = listed(point.name for point in self.points)
        raise ValueError(f"the sweep has no point {name!r}, only {names}")

    def bundle(self, name: str, output: Folder) -> Result:
        """Verify the point of that name and write its bundle, as `build` would have."""
        return self._deliver(self.point(name), Path(output))

    def shown(self) -> dict[str, Any]:
        on_front = {point.name for group in self.front for point in group.points}
        return {
            "points": [
                {"name": point.name, **asdict(point), "pareto": point.name in on_front}
                for point in self.points
            ],
            "means": [group.to_dict() for group in self.groups if len(group.points) > 1],
            "skipped": self.skipped,
            "recommended": self.recommended and self.recommended.name,
            "recommended_k": self.recommended and self.recommended.k,
            "needs": self.needs,
            "target": self.target,
            "lut_size": self.lut_size,
            "flow_bytes": self.flow_bytes,
            "benign": self.benign,
            "test_flows": self.ranking.test_flows,
        }

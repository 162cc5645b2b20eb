"""What a sweep found: its points, their front, and the one to build."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from treegate.flows.names import listed
from treegate.flows.splits import Split
from treegate.hwgen.model.names import Label
from treegate.keywords import Folder
from treegate.records import Record
from treegate.results.bundle import Result
from treegate.results.means import times_chosen
from treegate.results.origin import Origin
from treegate.results.points import Baseline, Group, Point, group_baselines, group_points
from treegate.results.ranking import Ranking

# With no accuracy asked for, a smaller core is recommended if it is this close to the best.
AS_GOOD = 0.001
# The names of baselines: the core on all features, and what a plain tree's name starts with.
ALL, PLAIN = "all", "sklearn-"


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

    def met_by(self, group: Group[Point]) -> bool:
        return (
            group.mean("expected_accuracy") >= (self.accuracy or 0)
            and (self.luts is None or all(point.luts <= self.luts for point in group.points))
            and all((point.flows_per_second or 0) >= (self.rate or 0) for point in group.points)
        )


@dataclass(frozen=True)
class Sweep(Record):
    """`skipped` says why a point is missing, and `ranking` is the first method's and run's."""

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
    baselines: tuple[Baseline, ...] = ()
    split: Split = field(default_factory=Split)

    @cached_property
    def groups(self) -> list[Group[Point]]:
        """The points that differ only in seed and fold, together, with their means."""
        return group_points(self.points)

    @cached_property
    def baseline_groups(self) -> dict[str, Group[Baseline]]:
        """The same for the baselines, by name."""
        return group_baselines(self.baselines)

    @property
    def runs(self) -> int:
        """How many seeds times folds there were."""
        return len({(point.seed, point.fold) for point in self.points})

    @property
    def method(self) -> str:
        """How the rates were measured, as a sentence."""
        if self.runs == 1:
            first = self.points[0]
            return f"Rates are of {first.test_flows:,} flows, held out {first.held_out}."
        seeds, folds = (len({getattr(p, axis) for p in self.points}) for axis in ("seed", "fold"))
        counts = [f"{n} {what}" for n, what in ((seeds, "seeds"), (folds, "folds")) if n > 1]
        return (
            f"Rates are means over {' and '.join(counts)}, with 95% intervals, "
            f"of flows held out {self.split.rule}."
        )

    @cached_property
    def front(self) -> list[Group[Point]]:
        """The groups that no other beats in both accuracy and LUTs, smallest first."""
        front: list[Group[Point]] = []
        for group in sorted(self.groups, key=lambda g: (g.mean("luts"), -g.mean("accuracy"))):
            if not front or group.mean("accuracy") > front[-1].mean("accuracy"):
                front.append(group)
        return front

    @cached_property
    def recommended_group(self) -> Group[Point] | None:
        """The smallest cores that meet the needs, judged without the held-out flows."""
        groups = list(filter(self.needs.met_by, self.groups))
        if groups and self.needs.accuracy is None:
            bar = max(group.mean("expected_accuracy") for group in groups) - AS_GOOD
            groups = [group for group in groups if group.mean("expected_accuracy") >= bar]
        return min(groups, key=lambda group: group.mean("luts"), default=None)

    @property
    def recommended(self) -> Point | None:
        """The first run's core of `recommended_group`. Quote the group's figures, not its own."""
        return self.recommended_group.points[0] if self.recommended_group else None

    @property
    def yardsticks(self) -> list[Group[Baseline]]:
        """The baselines to show: those on all features, and the plain tree of the recommended k."""
        names = [ALL, PLAIN + ALL, *([f"{PLAIN}k{self.recommended.k}"] if self.recommended else [])]
        return [self.baseline_groups[name] for name in names if name in self.baseline_groups]

    @property
    def rows(self) -> list[Group[Point] | Group[Baseline]]:
        """All `groups`, and then the `yardsticks`."""
        return [*self.groups, *self.yardsticks]

    @property
    def featured(self) -> list[Group[Point] | Group[Baseline]]:
        """The recommended group, if there is one, and the `yardsticks`."""
        return [*filter(None, [self.recommended_group]), *self.yardsticks]

    @property
    def chosen(self) -> dict[str, int]:
        """How many of the points take each feature, most first."""
        return times_chosen(point.features for point in self.points)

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
        """What the LUT counts are, such as "LUT6s" or "estimated LUT4s"."""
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
            "headline": self.recommended_group and self.recommended_group.to_dict(),
            "baselines": self.baselines,
            "baseline_means": [
                group.to_dict() for group in self.baseline_groups.values() if len(group.points) > 1
            ],
            "chosen": self.chosen,
            "split": self.split.kind,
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

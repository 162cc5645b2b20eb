"""The rows of a sweep: its cores, what they are compared with, and their means over the runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from treegate.hwgen.model.names import Label
from treegate.records import Record
from treegate.results.means import Mean, mean_of, times_chosen, with_margins
from treegate.results.scores import Scores, attack_class

# The figures that a group gives as means.
AVERAGED = (
    "accuracy", "balanced_accuracy", "mcc", "novel_accuracy", "macro_f1", "precision", "recall",
    "false_alarms", "luts", "slices",
)  # fmt: skip


@dataclass(frozen=True)
class Setting:
    """The options of `build` that may differ from point to point."""

    k: int
    method: str
    model: str
    max_luts: int | None
    seed: int
    fold: int


def names_of(settings: Sequence[Setting]) -> list[str]:
    """Short names, such as `k8` or `k8-forest-seed1`, that spell only what differs."""
    spellings = {"k": "k{}", "method": "{}", "model": "{}", "max_luts": "max{}"}
    spellings |= {"seed": "seed{}", "fold": "fold{}"}
    rows = list(map(asdict, settings))
    varied = [key for key in spellings if key == "k" or len({row[key] for row in rows}) > 1]
    return ["-".join(spellings[key].format(row[key]) for key in varied) for row in rows]


def series_of(name: str) -> str:
    """Such a name without its k. The points of one series differ in k alone."""
    return name.partition("-")[2]


@dataclass(frozen=True)
class Tested:
    """A model, and how it did on one run's held-out flows. docs/sweep.md describes each field."""

    name: str
    features: tuple[str, ...]
    held_out: str
    test_flows: int
    accuracy: float
    balanced_accuracy: float
    mcc: float
    novel_flows: int
    novel_accuracy: float | None
    macro_f1: float
    precision: float
    recall: float
    false_alarms: float | None
    class_recall: Mapping[str, float | None]
    classes: tuple[Label, ...]
    confusion: list[list[int]]
    leaves: int


def rates_of(scores: Scores) -> dict[str, Any]:
    """The fields of `Tested` that follow from the scores."""
    names = ["accuracy", "balanced_accuracy", "mcc", "novel_flows", "novel_accuracy", "macro_f1"]
    names += ["false_alarms", "class_recall", "classes"]
    rows = scores.confusion if scores.unseen else scores.confusion[:-1]
    counts = {"test_flows": scores.flows, "confusion": rows.tolist()}
    return {name: getattr(scores, name) for name in names} | counts | _detection(scores)


def _detection(scores: Scores) -> dict[str, float]:
    """The rates of the one attack class; or else means over the classes that have test flows."""
    counted = [index for index, flows in enumerate(scores.support) if flows]
    never_found = [0.0] * len(scores.unseen)
    attack = attack_class(len(scores.classes), scores.benign)
    if attack is not None and not scores.unseen:
        counted = [attack]
    rates = {"precision": scores.precision, "recall": scores.recall}
    return {
        name: float(np.mean([by_class[index] or 0 for index in counted] + never_found))
        for name, by_class in rates.items()
    }


@dataclass(frozen=True)
class Point(Tested, Setting):
    """One core. Only a core from captures has a detector, whose cost includes the core's."""

    input_bits: int
    needed_bits: int
    expected_accuracy: float
    luts: int
    estimated: bool
    flip_flops: int | None
    slices: int | None
    block_rams: int | None
    latency: int
    software_flows_per_second: int
    mhz: float | None
    flows_per_second: float | None
    gbit_per_second: float | None
    slot_bits: int | None = None
    detector_luts: int | None = None
    detector_block_rams: int | None = None


@dataclass(frozen=True)
class Baseline(Tested):
    """What points are compared with: a core on every feature, or a plain scikit-learn tree.

    Its name is `all`, `sklearn-all`, or as in `sklearn-k8`. A plain tree has no `luts` or `slices`.
    """

    k: int
    seed: int
    fold: int
    luts: int | None
    slices: int | None


@dataclass(frozen=True)
class Group[Row: Point | Baseline](Record):
    """The points, or the baselines, that differ only in their seed and their fold."""

    name: str
    points: tuple[Row, ...]

    def over_runs(self, figure: str) -> Mean | None:
        """The figure's mean and interval; `None` if no run defines it."""
        return mean_of(getattr(point, figure) for point in self.points)

    def mean(self, figure: str) -> float:
        """Of a figure that every run defines."""
        return float(np.mean([getattr(point, figure) for point in self.points]))

    def margin(self, figure: str) -> float | None:
        """Half the width of the mean's 95% confidence interval; `None` for a single run."""
        mean = self.over_runs(figure)
        return mean.margin if mean else None

    @property
    def chosen(self) -> dict[str, int]:
        """In how many of the runs each feature was chosen, most first."""
        return times_chosen(point.features for point in self.points)

    @property
    def class_recall(self) -> dict[str, Mean | None]:
        """Over the runs that tested each class."""
        names = sorted({name for point in self.points for name in point.class_recall})
        return {name: mean_of(p.class_recall.get(name) for p in self.points) for name in names}

    def shown(self) -> dict[str, Any]:
        seeds = len({point.seed for point in self.points})
        return {
            "name": self.name,
            "k": self.points[0].k,
            "seeds": seeds,
            "runs": len(self.points),
            "chosen": self.chosen,
            **with_margins({figure: self.over_runs(figure) for figure in AVERAGED}),
        }


def group_points(points: Sequence[Point]) -> list[Group[Point]]:
    """A group for each setting, named as a point would be with one run."""
    members = defaultdict(list)
    for point in points:
        members[Setting(point.k, point.method, point.model, point.max_luts, 0, 0)].append(point)
    names = names_of(list(members))
    return [Group(name, tuple(own)) for name, own in zip(names, members.values(), strict=True)]


def group_baselines(baselines: Sequence[Baseline]) -> dict[str, Group[Baseline]]:
    """A group for each name."""
    members = defaultdict(list)
    for baseline in baselines:
        members[baseline.name].append(baseline)
    return {name: Group(name, tuple(own)) for name, own in members.items()}

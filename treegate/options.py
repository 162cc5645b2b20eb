"""Every option's type, default and help. The functions' keywords and the flags come from here.

The first records are groups that several commands share, under their `HEADING` in `--help`. The
others hold all that one command takes.

A record's `validate` refuses what can be refused before any file is read.
"""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal, cast, get_args

from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.limits import DEFAULT_BUS, DEFAULT_SLOTS, check_size
from treegate.hwgen.model.names import Label
from treegate.hwgen.options import Hardware, TargetName
from treegate.keywords import (
    File,
    Folder,
    Names,
    Numbers,
    ObjectOrFile,
    Options,
    Recalls,
    Sizes,
    Source,
    Widths,
)

MODELS = ("tree", "extra-tree", "forest", "extra-trees", "adaboost", "gradient-boosting")
FILTERS = (
    "missing",
    "single-valued",
    "collinear",
    "correlated",
    "zero-importance",
    "low-importance",
)
METHODS = (
    "forward",
    "ensemble",
    *(f"rfe-{model}" for model in MODELS),
    "chi2",
    "anova",
    "mutual-info",
    "exhaustive",
    *FILTERS,
)
Weight = Literal["accuracy", "precision", "recall"]
WEIGHTS = get_args(Weight)
type SplitKind = Literal["random", "time", "distinct", "group"]

USUAL_TEST_SHARE, LARGEST_TEST_SHARE = 0.1, 0.9
MOST_FOLDS = 100
SMALLEST_FRAME = 64
LONGEST_TIMEOUT = 1_000_000

Output = Annotated[Folder, "the folder to write"]
BundleFolder = Annotated[Folder, "a bundle's folder"]
Flows = Annotated[Source, "flow files or captures, folders or globs"]
Nullable = Annotated[Names, "give these features a missing flag"]
Size = Annotated[int | Literal["auto"], "how many features"]
Timing = Annotated[bool, "also place and route, for the clock rate"]
ModelColumns = Annotated[Names | None, "the model's columns, in order, if it has no names"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    HEADING = "data"

    layout: Annotated[File | None, "the files' layout, by name or file, if not recognised"] = None
    decimal: Annotated[Literal[".", ","] | None, "the decimal mark, where 1.234 is unclear"] = None

    def check_for_captures(self) -> None:
        if given := self.given(ReadOptions):
            raise ValueError(f"`{min(given)}` is for flow files, and these are captures")


@dataclass(frozen=True, kw_only=True)
class MeasureOptions(Options):
    HEADING = "captures"

    packets: Annotated[
        int | None,
        f"measure only a flow's first N packets (default: {Settings.packets}; meter: all)",
    ] = None
    idle: Annotated[
        float | None, f"seconds of silence that end a flow, or 0 (default: {Settings.idle:g})"
    ] = None
    labels: Annotated[File | None, "label flows by these rules, not by their folders"] = None

    def validate(self) -> None:
        self.settings(Settings())

    def settings(self, defaults: Settings) -> Settings:
        """The meter's settings, with `defaults` for those not given."""
        return Settings(
            defaults.packets if self.packets is None else self.packets,
            defaults.idle if self.idle is None else self.idle,
        )


@dataclass(frozen=True)
class MeterOptions(MeasureOptions):
    captures: Annotated[Source, "pcap or pcapng files, folders or globs"]
    output: Annotated[File, "the Parquet or CSV file to write"]


@dataclass(frozen=True)
class DataOptions(ReadOptions, MeasureOptions):
    HEADING = "data"

    flows: Flows
    _: KW_ONLY
    label: Annotated[str | None, "the column to learn"] = None
    benign: Annotated[Label | None, "set this class against all others"] = None
    test: Annotated[Source | None, "test flows, in place of a tenth that is held out"] = None
    split: Annotated[
        str, "how flows are held out: random, time, time:COLUMN, distinct, group:COLUMN, group:file"
    ] = "random"
    test_share: Annotated[float | None, "the share held out (default: 0.1, or a fold)"] = None
    folds: Annotated[int | None, "hold out so many parts in turn, for intervals"] = None
    fold: Annotated[int | None, "hold out only this one of those parts, from 1"] = None
    seed: Annotated[int, "seeds the split and the search"] = 0
    drop: Annotated[Names, "leave out these columns, or all with a supply tag"] = ()
    same_route: Annotated[bool, "let the core rely on exact TTLs and on ECN bits"] = False
    keep: Annotated[Names, "make left-out columns eligible again"] = ()
    nullable: Nullable = ()

    def validate(self) -> None:
        _check_range("seed", self.seed, 0)
        kind, _ = self.split_parts
        _check_range("folds", self.folds, 2, MOST_FOLDS)
        if self.fold is not None and self.folds is None:
            raise ValueError("`fold` is one of several: say how many with `folds`")
        _check_range("fold", self.fold, 1, self.folds or 1)
        if self.test is not None and (self.folds or self.test_share is not None):
            raise ValueError("`test` gives the test flows, so give no `test_share` or `folds`")
        if self.test_share is None:
            return
        if not 0 < self.test_share <= LARGEST_TEST_SHARE:
            raise ValueError(
                f"`test_share` must be above 0 and at most {LARGEST_TEST_SHARE}, "
                f"not {self.test_share}"
            )
        most = LARGEST_TEST_SHARE if kind == "time" else 1
        if round(self.test_share * (self.folds or 1), 9) > most:
            raise ValueError(f"`folds` do not overlap, so times `test_share` they may reach {most}")

    @property
    def split_parts(self) -> tuple[SplitKind, str | None]:
        """The kind of split, and the column that it names."""
        match self.split.split(":", 1):
            case ["random" | "time" | "distinct" as kind]:
                return cast("SplitKind", kind), None
            case ["time" | "group" as kind, column] if column.strip():
                return cast("SplitKind", kind), column
        raise ValueError(
            "`split` must be random, time, time:COLUMN, distinct or group:COLUMN, "
            f"not {self.split!r}"
        )

    @property
    def runs_every_fold(self) -> bool:
        return self.folds is not None and self.fold is None


@dataclass(frozen=True, kw_only=True)
class RankOptions(Options):
    HEADING = "ranking"

    method: Annotated[str | None, f"{', '.join(METHODS)} (default: the first)"] = None
    filters: Annotated[Names, f"rank last what these drop: {', '.join(FILTERS)}"] = ()
    require: Annotated[Names, "force these columns into the top k"] = ()
    weight: Annotated[Weight, "what the ensemble weighs its classifiers by"] = "accuracy"
    ranking: Annotated[ObjectOrFile | None, "use this saved ranking"] = None

    def validate(self) -> None:
        if self.method is not None:
            check_method(self.method)


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    HEADING = "fitting"

    model: Annotated[Literal["tree", "forest", "boosted"], "what to fit"] = "tree"
    trees: Annotated[int | None, "how many, in a forest or a boosted model"] = None
    tree: Annotated[Literal["lean", "full"], "fit for LUTs, or grow in full"] = "lean"
    max_luts: Annotated[int | None, "the most accurate core within this many LUTs"] = None
    max_slot_bits: Annotated[int | None, "from captures: the most bits stored for a flow"] = None
    min_accuracy: Annotated[float | None, "the smallest core that reaches this, 0 to 1"] = None
    max_false_alarms: Annotated[float | None, "the most benign flows to flag, 0 to 1"] = None
    min_recall: Annotated[Recalls | None, "the share to find of every class, or of named ones"] = (
        None
    )
    class_weight: Annotated[Literal["balanced"] | None, "count each class alike"] = None

    def validate(self) -> None:
        _check_range("max_luts", self.max_luts, 0)
        _check_range("min_accuracy", self.min_accuracy, 0, 1)
        _check_range("max_false_alarms", self.max_false_alarms, 0, 1)
        recalls = self.min_recall
        for recall in recalls.values() if isinstance(recalls, Mapping) else [recalls]:
            _check_range("min_recall", recall, 0, 1)
        unused = self.given(FitOptions).keys() - {"tree", "class_weight"}
        if self.tree == "full" and unused:
            raise ValueError(f"a fully grown tree, `tree='full'`, takes no `{min(unused)}`")


@dataclass(frozen=True, kw_only=True)
class CoreOptions(Options, Hardware):
    HEADING = "hardware"

    width: Annotated[Widths | None, "narrow all ports to the data, or set one port's bits"] = None


@dataclass(frozen=True, kw_only=True)
class SimulatorOptions(Options):
    HEADING = "checking"

    sim: Annotated[Literal["icarus", "verilator"] | None, "use only this simulator"] = None


@dataclass(frozen=True, kw_only=True)
class DetectorOptions(Options):
    HEADING = "captures"

    bus: Annotated[int, "the bits of the detector's frame bus, 8 to 512"] = DEFAULT_BUS
    slots: Annotated[int, "the flows that the detector's table holds"] = DEFAULT_SLOTS

    def validate(self) -> None:
        check_size(self.bus, self.slots)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(FitOptions, CoreOptions, DetectorOptions):
    """All that decides which core comes of some flows and features."""


@dataclass(frozen=True)
class BuildOptions(DataOptions, RankOptions, TrainOptions, SimulatorOptions):
    output: Output
    _: KW_ONLY
    k: Size = "auto"
    features: Annotated[Names | None, "use these features, and do not rank"] = None
    within: Annotated[Folder | None, "fit a tree for this reloadable bundle's core"] = None

    def validate(self) -> None:
        ranks = self.k != "auto" or self.given(RankOptions)
        if self.features == ():
            raise ValueError("`features` must name at least one column")
        if self.features and ranks:
            raise ValueError("`features` is taken as given, with no `k` and no ranking option")
        if self.within and (ranks or self.features):
            raise ValueError("`within` keeps the core's features, so it ranks and takes no others")
        if self.within and (hardware := self.given(CoreOptions) | self.given(DetectorOptions)):
            raise ValueError(
                f"`within` keeps the core's hardware, so it takes no `{min(hardware)}`"
            )


@dataclass(frozen=True)
class SweepOptions(DataOptions, RankOptions, TrainOptions, SimulatorOptions):
    output: Annotated[Folder | None, "the folder to write"] = None
    _: KW_ONLY
    k: Annotated[Sizes, "the numbers of features, as in 1-20 or 4,8"] = "1-20"
    methods: Annotated[Names, "try each of these ranking methods"] = ()
    models: Annotated[Names, "try each of these models"] = ()
    budgets: Annotated[Numbers, "try each of these LUT budgets"] = ()
    seeds: Annotated[Numbers, "repeat with these seeds, for intervals"] = ()
    baselines: Annotated[
        bool | None, "also a core on all features, and plain scikit-learn trees (default: yes)"
    ] = None
    estimate: Annotated[bool, "estimate the LUTs, without synthesis"] = False
    timing: Timing = False
    flow_bytes: Annotated[int, "the traffic in one flow, for Gbit/s"] = SMALLEST_FRAME
    need_accuracy: Annotated[float | None, "recommend a point that reaches this"] = None
    need_luts: Annotated[int | None, "recommend one within this many LUTs"] = None
    need_rate: Annotated[float | None, "recommend one that takes this many flows a second"] = None

    def validate(self) -> None:
        _check_range("flow_bytes", self.flow_bytes, 1)
        _check_range("need_accuracy", self.need_accuracy, 0, 1)
        _check_range("need_luts", self.need_luts, 0)
        _check_range("need_rate", self.need_rate, 0)
        if self.need_rate is not None and not self.timing:
            raise ValueError("a flow rate is known only after routing: add `timing`")
        if self.estimate and (self.timing or self.stages or self.mhz):
            raise ValueError(
                "`estimate` knows the default pipeline only: no `stages`, `mhz` or `timing`"
            )


@dataclass(frozen=True, kw_only=True)
class RankFeaturesOptions(DataOptions, RankOptions):
    k: Size = "auto"


@dataclass(frozen=True, kw_only=True)
class CompareOptions(DataOptions):
    methods: Annotated[
        Names | None,
        "the selections, each with any filters after a plus sign, as in chi2+collinear "
        "(default: all but exhaustive)",
    ] = None
    models: Annotated[Names, f"what scores them: {', '.join(MODELS)}"] = MODELS
    k: Annotated[
        int | Literal["paper", "auto"], "each selection's size; paper is its method's own rule"
    ] = "paper"
    rows: Annotated[int, "the most training flows that a model is fitted on"] = 20_000

    def validate(self) -> None:
        if self.rows < 1 or not self.models:
            raise ValueError("a comparison needs at least one model, and one row to fit it on")


@dataclass(frozen=True)
class GenerateOptions(CoreOptions, SimulatorOptions, ReadOptions):
    model: Annotated[ObjectOrFile, "a fitted tree or ensemble"]
    data: Annotated[Source, "flows like those that the core will see"]
    output: Output
    _: KW_ONLY
    snap: Annotated[bool, "move thresholds to cheap values, as far as the flows allow"] = False
    check: Annotated[bool | None, "verify and count LUTs (default: verify; count unless large)"] = (
        None
    )
    features: ModelColumns = None
    nullable: Nullable = ()


@dataclass(frozen=True)
class UpdateOptions(SimulatorOptions, ReadOptions):
    bundle: BundleFolder
    model: Annotated[ObjectOrFile, "a retrained tree"]
    output: Annotated[Folder | None, "its bundle's folder (default: in the old one)"] = None
    _: KW_ONLY
    data: Annotated[Source | None, "also verify it on these flows"] = None
    features: ModelColumns = None


@dataclass(frozen=True)
class VerifyOptions(SimulatorOptions, ReadOptions):
    bundle: BundleFolder
    data: Annotated[Source | None, "also run all of these flows"] = None
    _: KW_ONLY
    formal: Annotated[bool, "also prove the core and the wrapper"] = False
    junit: Annotated[File | None, "write the result as JUnit XML"] = None
    failures: Annotated[Folder | None, "where a failure's waveform and flows go"] = None
    timeout: Annotated[float, "the seconds that one run of one tool may take"] = 900.0

    def validate(self) -> None:
        if not 0 < self.timeout <= LONGEST_TIMEOUT:
            raise ValueError(
                f"`timeout` must be above 0 and at most {LONGEST_TIMEOUT:,}, not {self.timeout}"
            )


@dataclass(frozen=True)
class EstimateOptions(Options):
    bundle: BundleFolder
    _: KW_ONLY
    target: TargetName = Hardware.target


@dataclass(frozen=True, kw_only=True)
class SynthOptions(EstimateOptions):
    timing: Timing = False


@dataclass(frozen=True)
class PredictOptions(ReadOptions):
    bundle: BundleFolder
    flows: Flows


@dataclass(frozen=True)
class DiffOptions(ReadOptions):
    old: BundleFolder
    new: Annotated[Folder, "another"]
    data: Annotated[Source | None, "flows to compare them on"] = None
    _: KW_ONLY
    label: Annotated[str | None, "the column of the flows' true classes, for accuracy"] = None

    def validate(self) -> None:
        if self.label is not None and self.data is None:
            raise ValueError("a label column was named, but no flows were given")


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")


def _check_range(name: str, value: float | None, low: int, high: float = math.inf) -> None:
    if value is not None and not (low <= value <= high and math.isfinite(value)):
        allowed = f"{low} or more" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"`{name}` must be {allowed}, not {value}")

"""Rank once, then fit and measure a core for each k."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any, Unpack, cast

from joblib import Parallel, delayed

from treegate.building import deliver_trained
from treegate.choices import METHODS
from treegate.delivery import Result, check_ready
from treegate.flows import DataOptions, Dataset, Source, load
from treegate.hwgen.cost.timing import check_router
from treegate.options import BuildOptions, CoreOptions, FitOptions, check_known, pick
from treegate.rank.jobs import ending_with_us
from treegate.ranking import Ranking, RankOptions
from treegate.report.origin import origin_of
from treegate.sweep import cache
from treegate.sweep.files import check_folder, write_folder
from treegate.sweep.measuring import Extract, Measured, measure_point
from treegate.sweep.plan import (
    MOST_POINTS,
    Setting,
    Sizes,
    axis,
    names_of,
    parse_sizes,
    possible_sizes,
)
from treegate.sweep.results import Needs, Point, Sweep
from treegate.training import check_options

log = logging.getLogger(__name__)

SMALLEST_PACKET = 64


@dataclass(frozen=True)
class _Job:
    """One point to be. Jobs with the same `key` come to the same core."""

    setting: Setting
    options: BuildOptions
    dataset: Dataset
    ranking: Ranking
    key: str

    @property
    def features(self) -> tuple[str, ...]:
        return self.ranking.top(self.setting.k)


def sweep_features(
    flows: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    k: Sizes = "1-20",
    methods: Sequence[str] = (),
    models: Sequence[str] = (),
    budgets: Sequence[int] = (),
    seeds: Sequence[int] = (),
    estimate: bool = False,
    timing: bool = False,
    flow_bytes: int = SMALLEST_PACKET,
    need_accuracy: float | None = None,
    need_luts: int | None = None,
    need_rate: float | None = None,
    **options: Unpack[BuildOptions],
) -> Sweep:
    """Measure the core that `build` makes for each k, and write the findings to `output`, if given.

    Args:
        methods, models, budgets, seeds: Several values of `build`'s `method`, `model`, `max_luts`
            and `seed`. Every combination is a point.
        estimate: Estimate the LUTs in place of synthesis.
        timing: Also place and route each core.
        flow_bytes: The traffic in one flow, for Gbit/s.
        need_accuracy, need_luts, need_rate: What the recommended point must reach.
    """
    check_known(options, BuildOptions)
    sizes, needs = parse_sizes(k), Needs(need_accuracy, need_luts, need_rate)
    axes = {
        "method": axis(methods, "method", options, METHODS[0]),
        "model": axis(models, "model", options, "tree"),
        "max_luts": axis(budgets, "max_luts", options, None),
        "seed": axis(seeds, "seed", options, 0),
    }
    _check(axes, options, estimate, timing)
    if flow_bytes < 1:
        raise ValueError(f"a flow has at least one byte, not {flow_bytes}")
    if need_rate is not None and not timing:
        raise ValueError("a flow rate is known only after routing: add --timing")
    folder = None if output is None else Path(output)
    if folder:
        check_folder(folder)

    planned = list(_jobs(flows, sizes, axes, options, (estimate, timing)))
    jobs = dict(zip(names_of([job.setting for job in planned]), planned, strict=True))
    found = _measure(planned, estimate, timing)
    points, skipped = [], {}
    for name, job in jobs.items():
        if isinstance(outcome := found[job.key], Measured):
            points.append(_point(name, job, outcome.figures, flow_bytes))
        else:
            skipped[name] = f"{name}: {outcome}"
    if not points:
        raise ValueError(skipped.popitem()[1])
    for reason in skipped.values():
        log.warning("Skipped %s", reason)

    def deliver(point: Point, output: Path) -> Result:
        job = jobs[point.name]
        check_ready(output, check_options(job.options), job.options)
        origin = origin_of("build", flows, {"k": point.k, **job.options})
        trained = cast(Measured, found[job.key]).trained
        return deliver_trained(trained, job.dataset, output, job.options, origin, job.ranking)

    asked = {
        "k": k if isinstance(k, str) else sizes,
        "methods": methods,
        "models": models,
        "budgets": budgets,
        "seeds": list(seeds),
        "estimate": estimate,
        "timing": timing,
        "flow_bytes": flow_bytes if timing else None,
        **{f"need_{name}": need for name, need in asdict(needs).items()},
    }
    first = planned[0]
    origin = origin_of("sweep", flows, {**asked, **options})
    device = check_options(first.options).device
    sweep = Sweep(
        tuple(points), skipped, needs, device.name, device.lut_size, flow_bytes,
        first.ranking, origin, folder, deliver,
    )  # fmt: skip
    if folder:
        write_folder(folder, sweep)
    return sweep


def _check(
    axes: Mapping[str, list[Any]], options: BuildOptions, estimate: bool, timing: bool
) -> None:
    """Refuse before the long steps whatever no point could do."""
    if unknown := [method for method in axes["method"] if method not in METHODS]:
        raise ValueError(f"unknown method {unknown[0]!r}: choose from {', '.join(METHODS)}")
    for model, budget in product(axes["model"], axes["max_luts"]):
        hardware = check_options(_with(options, axes, model=model, max_luts=budget))
        if estimate and model != "tree":
            raise ValueError(f"--estimate knows single trees only, not the model {model!r}")
    if estimate and (timing or hardware.stages or hardware.mhz):
        raise ValueError("--estimate knows the default pipeline only: no --stages, --mhz, --timing")
    if timing:
        check_router(hardware.device)


def _with(options: BuildOptions, axes: Mapping[str, list[Any]], **point: Any) -> BuildOptions:
    """The options of one point. Those meant for other points of the sweep are left out."""
    merged: dict[str, Any] = {**options, **point}
    if point.get("model") == "tree" and len(axes["model"]) > 1:
        merged.pop("trees", None)
    if point.get("method") != "ensemble" and "ensemble" in axes["method"]:
        merged.pop("weight", None)
    return cast(BuildOptions, merged)


def _jobs(
    flows: Source,
    sizes: list[int],
    axes: Mapping[str, list[Any]],
    options: BuildOptions,
    measures: tuple[bool, bool],
) -> Iterator[_Job]:
    for seed in axes["seed"]:
        reading = pick({**options, "seed": seed}, DataOptions)
        dataset = load(flows, **reading)
        if not dataset.test_flows:
            raise ValueError("there are too few flows to hold any out for testing")
        data = cache.data_key(flows, reading)
        required = dataset.select(options.get("require", ()))
        sizes = possible_sizes(sizes, len({*dataset.features, *required}), len(required))
        if len(sizes) * len(list(product(*axes.values()))) > MOST_POINTS:
            raise ValueError(f"a sweep can have at most {MOST_POINTS:,} points")
        for method in axes["method"]:
            ranking_options = pick(_with(options, axes, method=method), RankOptions)
            ranking = cache.ranked(dataset, data, sizes[-1], ranking_options)
            for model, budget, size in product(axes["model"], axes["max_luts"], sizes):
                own = _with(options, axes, method=method, model=model, max_luts=budget, seed=seed)
                fitting = pick(own, FitOptions), pick(own, CoreOptions) | {"sim": None}
                key = cache.key_of(data, ranking.top(size), fitting, measures)
                setting = Setting(size, ranking.method, model, budget, seed)
                yield _Job(setting, own, dataset, ranking, key)


def _measure(
    jobs: Sequence[_Job], estimate: bool, timing: bool
) -> dict[str, Measured | ValueError]:
    """Each key's outcome. A point is cached as soon as it is done, so a sweep can resume."""
    distinct = {job.key: job for job in jobs}
    found: dict[str, Measured | ValueError] = {
        key: measured for key in distinct if (measured := cache.recall(key))
    }
    # The largest go first, so that the workers finish together.
    pending = sorted(
        (j for j in distinct.values() if j.key not in found), key=lambda j: -j.setting.k
    )

    def call(job: _Job) -> Any:
        flows = Extract(job.dataset, job.dataset.select(job.features))
        fitting = pick(job.options, FitOptions) | pick(job.options, CoreOptions)
        return delayed(_keyed)(job.key, flows, fitting, estimate, timing)

    log.info("Sweeping: %d of %d points done", len(found), len(distinct))
    parallel = Parallel(
        return_as="generator_unordered", batch_size=1, max_nbytes=None, **ending_with_us()
    )
    for key, outcome in parallel(map(call, pending)) if pending else ():
        found[key] = outcome
        if isinstance(outcome, Measured):
            cache.store(key, outcome)
        log.info("Sweeping: %d of %d points done", len(found), len(distinct))
    return found


def _keyed(key: str, *arguments: Any) -> tuple[str, Measured | ValueError]:
    return key, measure_point(*arguments)


def _point(name: str, job: _Job, measured: Mapping[str, Any], flow_bytes: int) -> Point:
    figures = dict(measured)
    # Cross-validation of the features caps what a model that learnt its rows by heart can claim.
    expected = min(figures.pop("training_accuracy"), job.ranking.accuracy.get(job.setting.k, 1))
    rate = figures["mhz"] and round(figures["mhz"] * 1e6)
    return Point(
        **asdict(job.setting),
        **figures,
        name=name,
        features=job.features,
        expected_accuracy=expected,
        flows_per_second=rate,
        gbit_per_second=rate and rate * flow_bytes * 8 / 1e9,
    )

"""Ranking once, then fitting and measuring a core for each point."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from joblib import delayed

from treegate.flows import Dataset
from treegate.hwgen.fit.goals import GoalError
from treegate.options import RankOptions, SweepOptions, TrainOptions
from treegate.rank.jobs import results_of
from treegate.results.ranking import Ranking
from treegate.results.sweep import Point, Setting, names_of
from treegate.stages.read import load_with_test
from treegate.sweep import cache
from treegate.sweep.measuring import Extract, Measured, measure_point
from treegate.sweep.plan import at_point, axis, check_count, parse_sizes, possible_sizes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One point to be. Jobs with the same `key` come to the same core."""

    setting: Setting
    options: SweepOptions
    dataset: Dataset
    ranking: Ranking
    key: str

    @property
    def features(self) -> tuple[str, ...]:
        return self.ranking.top(self.setting.k)


def plan_jobs(options: SweepOptions) -> dict[str, Job]:
    """Read and rank the flows; gives every point's job, by the point's name."""
    jobs = list(_jobs(options))
    return dict(zip(names_of([job.setting for job in jobs]), jobs, strict=True))


def run_jobs(jobs: Mapping[str, Job]) -> tuple[dict[str, Measured], dict[str, str]]:
    """The points that were measured, and why the goal of each other one is out of reach."""
    found = _measure(list(jobs.values()))
    measured, skipped = {}, {}
    for name, job in jobs.items():
        outcome = found[job.key]
        if isinstance(outcome, Measured):
            measured[name] = outcome
        else:
            skipped[name] = f"{name}: {outcome}"
    if not measured:
        raise GoalError(skipped.popitem()[1])
    for reason in skipped.values():
        log.warning("Skipped %s", reason)
    return measured, skipped


def point_of(name: str, job: Job, measured: Measured) -> Point:
    figures = dict(measured.figures)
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
        gbit_per_second=rate and rate * job.options.flow_bytes * 8 / 1e9,
    )


def _jobs(options: SweepOptions) -> Iterator[Job]:
    sizes = parse_sizes(options.k)
    for seed in axis(options, "seed"):
        reading = at_point(options, seed=seed)
        dataset, data = load_with_test(reading), cache.data_key(reading)
        required = dataset.select(options.require)
        sizes = possible_sizes(sizes, len({*dataset.features, *required}), len(required))
        check_count(options, len(sizes))
        for method in axis(options, "method"):
            how = at_point(options, method=method).part(RankOptions)
            ranking = cache.ranked(dataset, data, sizes[-1], how)
            for model, budget in product(axis(options, "model"), axis(options, "max_luts")):
                own = at_point(options, method=method, model=model, max_luts=budget, seed=seed)
                making = own.given(TrainOptions), options.estimate, options.timing
                for size in sizes:
                    setting = Setting(size, ranking.method, model, budget, seed)
                    key = cache.key_of(data, ranking.top(size), making)
                    yield Job(setting, own, dataset, ranking, key)


def _measure(jobs: Sequence[Job]) -> dict[str, Measured | GoalError]:
    """Each key's outcome. A point is cached as soon as it is done, so a sweep can resume."""
    distinct = {job.key: job for job in jobs}
    found: dict[str, Measured | GoalError] = {
        key: measured for key in distinct if (measured := cache.recall(key))
    }
    # The largest go first, so that the workers finish together.
    pending = [job for job in distinct.values() if job.key not in found]
    pending.sort(key=lambda job: -job.setting.k)

    def call(job: Job) -> Any:
        flows, options = Extract(job.dataset, job.dataset.select(job.features)), job.options
        training = options.part(TrainOptions)
        return delayed(_keyed)(job.key, flows, training, options.estimate, options.timing)

    log.info("Sweeping: %d of %d points done", len(found), len(distinct))
    settings = {"return_as": "generator_unordered", "batch_size": 1, "max_nbytes": None}
    for key, outcome in results_of(map(call, pending), **settings) if pending else ():
        found[key] = outcome
        if isinstance(outcome, Measured):
            cache.store(key, outcome)
        log.info("Sweeping: %d of %d points done", len(found), len(distinct))
    return found


def _keyed(key: str, *arguments: Any) -> tuple[str, Measured | GoalError]:
    """A goal that is out of reach for one point ends no sweep. Any other error does."""
    try:
        return key, measure_point(*arguments)
    except GoalError as error:
        return key, error

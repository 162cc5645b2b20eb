"""Ranking once, then fitting and measuring a core for each point."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, product
from typing import Any

from joblib import delayed

from treegate.flows import Dataset
from treegate.hwgen.cost.timing import router_version
from treegate.hwgen.fit.goals import GoalError
from treegate.options import RankOptions, SweepOptions, TrainOptions
from treegate.rank.jobs import results_of
from treegate.results.points import Point, Setting, names_of, rates_of
from treegate.results.ranking import Ranking
from treegate.stages.folds import each_fold, load_for_folds
from treegate.stages.train import check_flows
from treegate.sweep import cache
from treegate.sweep.measuring import Extract, Measured, measure_point
from treegate.sweep.plan import at_point, axis, check_count, parse_sizes, possible_sizes, with_folds

log = logging.getLogger(__name__)

type Outcomes = Mapping[str, Measured | ValueError]


@dataclass(frozen=True)
class Job:
    """One point to be. `data` is a digest of its flows and their split.

    An error of the kind `excused` skips the point. Any other ends the sweep.
    """

    setting: Setting
    options: SweepOptions
    dataset: Dataset
    ranking: Ranking
    data: str
    excused: type[ValueError] = GoalError

    @property
    def key(self) -> str:
        """Jobs with the same key come to the same core."""
        options = self.options
        router = router_version(options.device) if options.timing or options.mhz else None
        making = options.given(TrainOptions), options.estimate, options.timing, router
        return cache.key_of(self.data, self.features, making)

    @property
    def features(self) -> tuple[str, ...]:
        return self.ranking.top(self.setting.k)


def plan_jobs(options: SweepOptions) -> dict[str, Job]:
    """Read and rank the flows; gives every point's job, by the point's name."""
    jobs = list(_jobs(options))
    return dict(zip(names_of([job.setting for job in jobs]), jobs, strict=True))


def sort_out(
    jobs: Mapping[str, Job], found: Outcomes
) -> tuple[dict[str, Measured], dict[str, str]]:
    """The points that were measured, and why the goal of each other one is out of reach."""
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
    """A job's row in the sweep."""
    figures = dict(measured.figures)
    # Cross-validation of the features caps what a model that learnt its rows by heart can claim.
    expected = min(
        measured.trained.training_accuracy or 0, job.ranking.accuracy.get(job.setting.k, 1)
    )
    rate = figures["mhz"] and round(figures["mhz"] * 1e6)
    assert measured.trained.scores
    return Point(
        **asdict(job.setting),
        **figures,
        **rates_of(measured.trained.scores),
        name=name,
        held_out=str(job.dataset.split),
        features=job.features,
        expected_accuracy=expected,
        flows_per_second=rate,
        gbit_per_second=rate and rate * job.options.flow_bytes * 8 / 1e9,
    )


def _jobs(options: SweepOptions) -> Iterator[Job]:
    sizes = parse_sizes(options.k)
    first = at_point(options, seed=axis(options, "seed")[0])
    flows, content = load_for_folds(first), cache.content_key(options)
    content["meter"] = flows.meter  # a Parquet file beside the captures may have set it
    options = with_folds(options, flows)
    seeded = (at_point(options, seed=seed) for seed in axis(options, "seed"))
    for run, dataset in chain.from_iterable(each_fold(flows, each) for each in seeded):
        data = cache.data_key(content, run)
        check_flows(dataset, options)
        required = dataset.select(options.require)
        sizes = possible_sizes(sizes, len({*dataset.features, *required}), len(required))
        check_count(options, len(sizes))
        for method in axis(options, "method"):
            how = at_point(options, method=method).part(RankOptions)
            ranking = cache.ranked(dataset, data, sizes[-1], how, options.max_false_alarms)
            for model, budget in product(axis(options, "model"), axis(options, "max_luts")):
                point = {"method": method, "model": model, "max_luts": budget}
                own = at_point(options, **point, seed=run.seed, fold=run.fold)
                for size in sizes:
                    setting = Setting(size, ranking.method, model, budget, run.seed, run.fold or 1)
                    yield Job(setting, own, dataset, ranking, data)


def measure_jobs(jobs: Sequence[Job]) -> Outcomes:
    """Each key's outcome. A point is cached as soon as it is done, so a sweep can resume."""
    distinct = {job.key: job for job in jobs}
    found: dict[str, Measured | ValueError] = {
        key: measured for key in distinct if (measured := cache.recall(key))
    }
    # The largest go first, so that the workers finish together.
    pending = [job for job in distinct.values() if job.key not in found]
    pending.sort(key=lambda job: -job.setting.k)

    def call(job: Job) -> Any:
        flows, options = Extract(job.dataset, job.dataset.select(job.features)), job.options
        training = options.part(TrainOptions)
        return delayed(_keyed)(
            job.key, job.excused, flows, training, options.estimate, options.timing
        )

    log.info("Sweeping: %d of %d points done", len(found), len(distinct))
    if not pending:
        return found
    settings = {"return_as": "generator_unordered", "batch_size": 1, "max_nbytes": None}
    for key, outcome in results_of(map(call, pending), **settings):
        found[key] = outcome
        if isinstance(outcome, Measured):
            cache.store(key, outcome)
        log.info("Sweeping: %d of %d points done", len(found), len(distinct))
    return found


def _keyed(
    key: str, excused: type[ValueError], *arguments: Any
) -> tuple[str, Measured | ValueError]:
    try:
        return key, measure_point(*arguments)
    except excused as error:
        return key, error

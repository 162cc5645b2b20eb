"""What each further feature buys, and what it costs."""

from dataclasses import replace
from pathlib import Path

from treegate.hwgen.cost.targets import find_target
from treegate.hwgen.host.tools import prepare_early
from treegate.keywords import keywords
from treegate.options import BuildOptions, SweepOptions
from treegate.results.bundle import Result
from treegate.results.origin import origin_of
from treegate.results.points import Point
from treegate.results.sweep import Needs, Sweep
from treegate.stages.deliver import check_ready, deliver_trained
from treegate.sweep.baselines import baselines_of, jobs_on_all_features
from treegate.sweep.files import check_folder, write_folder
from treegate.sweep.plan import check_points, parse_sizes
from treegate.sweep.running import measure_jobs, plan_jobs, point_of, sort_out


@keywords(SweepOptions)
def sweep_features(options: SweepOptions) -> Sweep:
    """Measure the core that `build` makes for each k, and write the findings to `output`, if given.

    `methods`, `models`, `budgets` and `seeds` are several values of `build`'s `method`, `model`,
    `max_luts` and `seed`. Every combination is a point, in each of the `folds`.

        sweep = treegate.sweep_features("flows.csv", k="1-8", need_luts=200)
        sweep.bundle("recommended", "out")
    """
    if not isinstance(options.k, str):
        options = replace(options, k=parse_sizes(options.k))
    check_points(options)
    folder = None if options.output is None else Path(options.output)
    if folder:
        check_folder(folder)
    prepare_early("yosys")
    jobs = plan_jobs(options)
    compared = [] if options.baselines is False else list(jobs.values())
    widest = jobs_on_all_features(compared)
    found = measure_jobs([*widest, *jobs.values()])
    measured, skipped = sort_out(jobs, found)

    def deliver(point: Point, output: Path) -> Result:
        job, trained = jobs[point.name], measured[point.name].trained
        building = job.options.part(BuildOptions, k=point.k, output=output)
        check_ready(output, building, building.sim)
        origin = origin_of("build", building)
        return deliver_trained(trained, job.dataset, building, origin, job.ranking)

    first = next(iter(jobs.values()))
    sweep = Sweep(
        points=tuple(point_of(name, jobs[name], measured[name]) for name in measured),
        skipped=skipped,
        needs=Needs(options.need_accuracy, options.need_luts, options.need_rate),
        target=options.target,
        lut_size=find_target(options.target).lut_size,
        flow_bytes=options.flow_bytes,
        ranking=first.ranking,
        origin=origin_of("sweep", options),
        folder=folder,
        _deliver=deliver,
        benign=first.dataset.benign,
        baselines=tuple(baselines_of(compared, widest, found)),
        split=first.dataset.split,
    )
    if folder:
        write_folder(folder, sweep)
    return sweep

"""Each command is one call of the public API."""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import treegate
from treegate.cli import figures, summaries
from treegate.cli.arguments import SYNTHETIC_FLOWS
from treegate.cli.terminal import Outcome
from treegate.hwgen.host.folder import drafted
from treegate.options import CompareOptions, DataOptions, RankFeaturesOptions


def run(options: dict[str, Any]) -> Outcome:
    arguments = {k: v for k, v in options.items() if k not in ("command", "json", "scheduler")}
    parallel = options["command"] in ("build", "sweep", "rank", "compare", "meter")
    with treegate.workers(options.get("scheduler")) if parallel else nullcontext():
        return _COMMANDS[options["command"]](**arguments)


def _making(function: str, **options: Any) -> Outcome:
    result = getattr(treegate, function)(**options)
    return Outcome(result.to_dict, lambda: summaries.result(result), result.passed)


def _inspect(flows: list[str], **options: Any) -> Outcome:
    found = treegate.inspect(flows, **options)
    return Outcome(found.to_dict, lambda: summaries.inspection(found))


def _meter(**options: Any) -> Outcome:
    metering = treegate.meter(**options)
    return Outcome(metering.to_dict, metering.lines)


def _sweep(bundle: Sequence[str] = (), **options: Any) -> Outcome:
    sweep = treegate.sweep_features(**options)
    names = dict.fromkeys(sweep.point(name).name for name in bundle)
    built = {name: sweep.bundle(name, Path(options["output"], name)) for name in names}
    return Outcome(
        lambda: sweep.to_dict() | {"bundles": {name: r.to_dict() for name, r in built.items()}},
        lambda: summaries.sweep(sweep, list(built.values())),
        all(result.passed for result in built.values()),
    )


def _rank(output: str | None = None, report: str | None = None, **options: Any) -> Outcome:
    beside_output = output and f"{output.removesuffix('.json')}.html"
    write_report = _reporter("rank", RankFeaturesOptions, report or beside_output, options)
    ranking = treegate.rank_features(**options)
    if output:
        ranking.save(output)
    page = write_report(ranking)
    return Outcome(ranking.to_dict, lambda: [*summaries.ranking(ranking), "", f"Report  {page}"])


def _compare(report: str | None = None, latex: str | None = None, **options: Any) -> Outcome:
    from treegate.report.saving import LATEX_FILE

    if latex:
        LATEX_FILE.check(Path(latex))
    write_report = _reporter("compare", CompareOptions, report, options)
    found = treegate.compare(**options)
    page = write_report(found)
    try:
        tables = treegate.write_latex(found, latex or page.with_suffix(".tex"))
    except FileExistsError:  # the user's own file lies beside the page
        tables = treegate.write_latex(found)
    paths = ["", f"Report  {page}", f"LaTeX   {tables}"]
    return Outcome(found.to_dict, lambda: [*figures.comparison(found), *paths])


def _reporter(
    command: str, record: type[DataOptions], path: str | None, options: dict[str, Any]
) -> Callable[[Any], Path]:
    """What writes the command's report. A path that is taken is refused now, before the work."""
    from treegate.report.saving import REPORT_FILE
    from treegate.results.origin import origin_of

    if path:
        REPORT_FILE.check(Path(path))
    origin = origin_of(command, record(**options))
    return partial(treegate.write_report, path=path, origin=origin)


def _verify(**options: Any) -> Outcome:
    verification = treegate.verify(**options)
    return Outcome(verification.to_dict, verification.lines, verification.passed)


def _synth(estimate: bool = False, **options: Any) -> Outcome:
    if estimate and "timing" in options:
        raise ValueError("`estimate` routes nothing, so it takes no `timing`")
    if estimate:
        guess = treegate.estimate(**options)
        return Outcome(guess.to_dict, lambda: summaries.estimate(guess))
    cost = treegate.synth(**options)
    return Outcome(cost.to_dict, lambda: summaries.cost(cost))


def _predict(**options: Any) -> Outcome:
    labels = treegate.predict(**options)
    return Outcome(
        lambda: {"flows": len(labels), "predictions": labels.tolist()},
        lambda: summaries.predictions(labels),
    )


def _diff(**options: Any) -> Outcome:
    difference = treegate.diff(**options)
    return Outcome(difference.to_dict, difference.lines)


def _synthetic(
    output: str, rows: int = SYNTHETIC_FLOWS, captures: bool = False, **options: Any
) -> Outcome:
    if os.path.lexists(output):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), output)
    with drafted(Path(output)) as draft:
        if captures:
            treegate.synthetic_captures(draft, rows, **options)
        else:
            treegate.synthetic(rows, **options).to_csv(draft, index=False)
    return Outcome(
        lambda: {"flows": rows, "file": output},
        lambda: [f"Wrote {rows:,} synthetic flows to {output}"],
    )


_COMMANDS: dict[str, Callable[..., Outcome]] = {
    "build": partial(_making, "build"),
    "sweep": _sweep,
    "generate": partial(_making, "generate"),
    "update": partial(_making, "update"),
    "meter": _meter,
    "inspect": _inspect,
    "rank": _rank,
    "compare": _compare,
    "verify": _verify,
    "synth": _synth,
    "predict": _predict,
    "diff": _diff,
    "synthetic": _synthetic,
}

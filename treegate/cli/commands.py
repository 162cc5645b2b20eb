"""Each command is one call of the public API."""

import errno
import gc
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import treegate
from treegate.cli import figures, summaries
from treegate.cli.arguments import SYNTHETIC_FLOWS
from treegate.cli.terminal import Reply
from treegate.hwgen.host.folder import drafted
from treegate.options import CompareOptions, DataOptions, RankFeaturesOptions

_PARALLEL = ("build", "sweep", "rank", "compare", "meter")
# Every other command has its function's name.
_FUNCTION_NAMES = {"sweep": "sweep_features", "rank": "rank_features"}
# The commands that only call their function, and the lines that each makes of the result.
_SUMMARIES: dict[str, Callable[[Any], Iterable[str]]] = {
    "build": summaries.result,
    "generate": summaries.result,
    "update": summaries.result,
    "inspect": summaries.inspection,
    "meter": methodcaller("lines"),
    "verify": methodcaller("lines"),
    "diff": methodcaller("lines"),
}


def run(options: dict[str, Any]) -> Reply:
    """Do what `arguments.parse` gave."""
    command = options["command"]
    arguments = {k: v for k, v in options.items() if k not in ("command", "json", "scheduler")}
    function = _imported(_FUNCTION_NAMES.get(command, command))
    with treegate.workers(options.get("scheduler")) if command in _PARALLEL else nullcontext():
        if command in _WITH_MORE_TO_DO:
            return _WITH_MORE_TO_DO[command](**arguments)
        result = function(**arguments)
    lines = partial(_SUMMARIES[command], result)
    return Reply(result.to_dict, lines, getattr(result, "passed", True))


def _imported(name: str) -> Any:
    """A function of the API. What its libraries make as they load stays, so it is never searched
    for garbage: not now, and not at the exit, where that would take half a second."""
    gc.disable()
    try:
        return getattr(treegate, name)
    finally:
        gc.freeze()
        gc.enable()


def _sweep(bundle: Sequence[str] = (), **options: Any) -> Reply:
    sweep = treegate.sweep_features(**options)
    names = dict.fromkeys(sweep.point(name).name for name in bundle)
    built = {name: sweep.bundle(name, Path(options["output"], name)) for name in names}
    return Reply(
        lambda: sweep.to_dict() | {"bundles": {name: r.to_dict() for name, r in built.items()}},
        lambda: summaries.sweep(sweep, list(built.values())),
        all(result.passed for result in built.values()),
    )


def _rank(output: str | None = None, report: str | None = None, **options: Any) -> Reply:
    beside_output = output and f"{output.removesuffix('.json')}.html"
    write_report = _reporter("rank", RankFeaturesOptions, report or beside_output, options)
    ranking = treegate.rank_features(**options)
    if output:
        ranking.save(output)
    page = write_report(ranking)
    return Reply(ranking.to_dict, lambda: [*summaries.ranking(ranking), "", f"Report  {page}"])


def _compare(report: str | None = None, latex: str | None = None, **options: Any) -> Reply:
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
    return Reply(found.to_dict, lambda: [*figures.comparison(found), *paths])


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


def _synth(estimate: bool = False, **options: Any) -> Reply:
    if estimate and "timing" in options:
        raise ValueError("`estimate` routes nothing, so it takes no `timing`")
    if estimate:
        guess = treegate.estimate(**options)
        return Reply(guess.to_dict, lambda: summaries.estimate(guess))
    cost = treegate.synth(**options)
    return Reply(cost.to_dict, lambda: summaries.cost(cost))


def _predict(**options: Any) -> Reply:
    labels = treegate.predict(**options)
    return Reply(
        lambda: {"flows": len(labels), "predictions": labels.tolist()},
        lambda: summaries.predictions(labels),
    )


def _synthetic(
    output: str, rows: int = SYNTHETIC_FLOWS, captures: bool = False, **options: Any
) -> Reply:
    if os.path.lexists(output):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), output)
    with drafted(Path(output)) as draft:
        if captures:
            treegate.synthetic_captures(draft, rows, **options)
        else:
            treegate.synthetic(rows, **options).to_csv(draft, index=False)
    return Reply(
        lambda: {"flows": rows, "file": output},
        lambda: [f"Wrote {rows:,} synthetic flows to {output}"],
    )


_WITH_MORE_TO_DO: dict[str, Callable[..., Reply]] = {
    "sweep": _sweep,
    "rank": _rank,
    "compare": _compare,
    "synth": _synth,
    "predict": _predict,
    "synthetic": _synthetic,
}

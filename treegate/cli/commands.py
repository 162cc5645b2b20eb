"""Each command is one call of the public API."""

import errno
import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import treegate
from treegate.cli import summaries
from treegate.cli.terminal import Outcome


def run(options: dict[str, Any]) -> Outcome:
    arguments = {k: v for k, v in options.items() if k not in ("command", "json", "scheduler")}
    parallel = options["command"] in ("build", "rank", "compare")
    with treegate.workers(options.get("scheduler")) if parallel else nullcontext():
        return _COMMANDS[options["command"]](**arguments)


def _build(**options: Any) -> Outcome:
    result = treegate.build(**options)
    return Outcome(result.to_dict, lambda: summaries.result(result), result.passed)


def _generate(**options: Any) -> Outcome:
    result = treegate.generate(**options)
    return Outcome(result.to_dict, lambda: summaries.result(result), result.passed)


def _inspect(flows: list[str], **options: Any) -> Outcome:
    found = treegate.inspect(flows, **options)
    return Outcome(found.to_dict, lambda: summaries.inspection(found))


def _rank(output: str | None = None, **options: Any) -> Outcome:
    ranking = treegate.rank_features(**options)
    if output:
        ranking.save(output)
    return Outcome(ranking.to_dict, lambda: summaries.ranking(ranking))


def _compare(**options: Any) -> Outcome:
    comparison = treegate.compare(**options)
    return Outcome(comparison.to_dict, lambda: summaries.comparison(comparison))


def _verify(**options: Any) -> Outcome:
    verification = treegate.verify(**options)
    return Outcome(verification.to_dict, verification.lines, verification.passed)


def _synth(**options: Any) -> Outcome:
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


def _synthetic(output: str, **options: Any) -> Outcome:
    if os.path.lexists(output):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), output)
    flows = treegate.synthetic(**options)
    flows.to_csv(Path(output), index=False)
    return Outcome(
        lambda: {"flows": len(flows), "file": output},
        lambda: [f"Wrote {len(flows):,} synthetic flows to {output}"],
    )


_COMMANDS: dict[str, Callable[..., Outcome]] = {
    "build": _build,
    "generate": _generate,
    "inspect": _inspect,
    "rank": _rank,
    "compare": _compare,
    "verify": _verify,
    "synth": _synth,
    "predict": _predict,
    "diff": _diff,
    "synthetic": _synthetic,
}

"""Which points a sweep has."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, product
from numbers import Integral
from typing import Any

from treegate.flows import Dataset
from treegate.hwgen.compile import engine_for
from treegate.hwgen.cost.targets import check_router
from treegate.keywords import Sizes
from treegate.options import SweepOptions, check_method
from treegate.rank.base import check_size
from treegate.stages.train import check_training

log = logging.getLogger(__name__)


MOST_POINTS = 10_000
# Each group is held out in turn. More groups than the first number are dealt to so many folds.
MOST_SINGLE_GROUPS, FOLDS_OF_GROUPS = 20, 5
# The options of `build` that can vary, each with the option of a sweep that lists its values.
AXES = {"method": "methods", "model": "models", "max_luts": "budgets", "seed": "seeds"}


def parse_sizes(k: Sizes) -> list[int]:
    """Rising values of k, from a number, several, or text such as `1-20` or `4,8`."""
    spans: list[Iterable[Any]]
    if isinstance(k, str):
        spans = list(map(_span, k.split(",")))
    else:
        spans = [k if isinstance(k, Iterable) else [k]]
    # No data set has more features than this, so the rest of a range would be cut anyway.
    parts = [list(islice(span, MOST_POINTS)) for span in spans]
    sizes = [size for part in parts for size in part]
    if not all(parts) or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise ValueError(f"k must be whole numbers from 1 up, as in 1-20, 4,8 or 5, not {k!r}")
    return sorted(set(map(int, sizes)))


def _span(text: str) -> range:
    """The numbers of `5` or of `1-20`; none for any other text."""
    found = re.fullmatch(r"\s*(?P<first>\d+)\s*(-\s*(?P<last>\d+)\s*)?", text)
    return (
        range(int(found["first"]), int(found["last"] or found["first"]) + 1) if found else range(0)
    )


def possible_sizes(sizes: Sequence[int], features: int, required: int) -> list[int]:
    """Those that a set can have; a warning tells of any others."""
    possible = [size for size in sizes if required <= size <= features]
    if not possible:
        check_size(sizes[0], features, required)
    if sizes[-1] > features:
        log.warning("There are only %d features, so k ends at %d", features, possible[-1])
    if sizes[0] < required:
        log.warning("%d features are required, so k starts at %d", required, possible[0])
    return possible


def axis(options: SweepOptions, name: str) -> list[Any]:
    """The values that one of the `AXES` takes."""
    several = getattr(options, AXES[name])
    if several and name in options.given():
        raise ValueError(f"`{name}` gives one value, so give no `{AXES[name]}` beside it")
    return list(dict.fromkeys(several)) or [getattr(options, name)]


def check_count(options: SweepOptions, sizes: int) -> None:
    """Refuse a sweep that has too many points with so many values of k."""
    folds = options.folds if options.folds and options.runs_every_fold else 1
    if sizes * folds * math.prod(len(axis(options, name)) for name in AXES) > MOST_POINTS:
        raise ValueError(f"a sweep can have at most {MOST_POINTS:,} points")


def with_folds(options: SweepOptions, flows: Dataset) -> SweepOptions:
    """The options with a fold for each group, if they split by group and say no more."""
    is_settled = options.given().keys() & {"folds", "test_share", "test"}
    if options.split_parts[0] != "group" or is_settled:
        return options
    groups = flows.count_groups(options)
    if groups <= MOST_SINGLE_GROUPS:
        return replace(options, folds=max(groups, 2))
    log.warning(
        "There are %s groups, so they are dealt to %d folds", f"{groups:,}", FOLDS_OF_GROUPS
    )
    return replace(options, folds=FOLDS_OF_GROUPS)


def at_point(options: SweepOptions, **point: Any) -> SweepOptions:
    """The options with one value on some axes. Those meant for other points are left out."""
    if point.get("model") == "tree" and len(axis(options, "model")) > 1:
        point["trees"] = None
    if point.get("method", "ensemble") != "ensemble" and "ensemble" in axis(options, "method"):
        point["weight"] = SweepOptions.weight
    return replace(options, **point)


def check_points(options: SweepOptions) -> None:
    """Refuse before the long steps whatever no point could do."""
    check_count(options, sizes=1)
    for method in options.methods:
        check_method(method)
    for model, budget in product(axis(options, "model"), axis(options, "max_luts")):
        check_training(at_point(options, model=model, max_luts=budget))
        if options.estimate and model != "tree":
            raise ValueError(f"`estimate` knows single trees only, not the model {model!r}")
    if options.estimate and not engine_for(options).has_estimate:
        raise ValueError("`estimate` knows only the network engine: synthesize a memory core")
    if options.timing:
        check_router(options.device)

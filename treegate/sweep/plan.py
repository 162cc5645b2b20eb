"""Which points a sweep has."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from numbers import Integral
from typing import Any

from treegate.rank.base import check_size

log = logging.getLogger(__name__)

Sizes = int | str | Iterable[int]

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Setting:
    """The options of `build` that may differ from point to point."""

    k: int
    method: str
    model: str
    max_luts: int | None
    seed: int


def parse_sizes(k: Sizes) -> list[int]:
    """Rising values of k, from a number, several, or text such as `1-20` or `4,8`."""
    spans: list[Iterable[Any]] = []
    for part in k.split(",") if isinstance(k, str) else ():
        found = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        spans.append(range(int(found[1]), int(found[2] or found[1]) + 1) if found else ())
    spans = spans or [k if isinstance(k, Iterable) else [k]]
    # No data set has more features than this, so the rest of a range would be cut anyway.
    parts = [list(islice(span, MOST_POINTS)) for span in spans]
    sizes = [size for part in parts for size in part]
    if not all(parts) or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise ValueError(f"k must be whole numbers from 1 up, as in 1-20, 4,8 or 5, not {k!r}")
    return sorted(set(map(int, sizes)))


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


def axis(
    several: Sequence[Any], option: str, options: Mapping[str, Any], default: Any
) -> list[Any]:
    """The values that one of `build`'s options takes in a sweep."""
    if isinstance(several, str):
        raise ValueError(f"give a list of values for {option}, not {several!r}")
    if len(several) and options.get(option) is not None:
        raise ValueError(f"--{option.replace('_', '-')} gives one value, so give no list beside it")
    return list(dict.fromkeys(several)) or [options.get(option, default)]


def names_of(settings: Sequence[Setting]) -> list[str]:
    """Short names, such as `k8` or `k8-forest-seed1`, that spell only what differs."""
    spellings = {"k": "k{}", "method": "{}", "model": "{}", "max_luts": "max{}", "seed": "seed{}"}
    rows = list(map(asdict, settings))
    varied = [key for key in spellings if key == "k" or len({row[key] for row in rows}) > 1]
    return ["-".join(spellings[key].format(row[key]) for key in varied) for row in rows]

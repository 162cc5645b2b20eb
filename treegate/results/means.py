"""A figure that was measured in several runs. A *run* is one seed with one fold."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Mean:
    """`margin` is half the width of Student's 95% interval, and `None` after a single run.

    A format applies to both: `f"{Mean(0.9, 0.02):.1%}"` is `90.0% +/- 2.0%`.
    """

    value: float
    margin: float | None

    def __format__(self, style: str) -> str:
        return " +/- ".join(f"{x:{style}}" for x in (self.value, self.margin) if x is not None)


def mean_of(values: Iterable[float | None]) -> Mean | None:
    """Over the runs in which the figure is defined; `None` if there is none."""
    known = np.array([value for value in values if value is not None], dtype=float)
    if len(known) < 2:
        return Mean(float(known[0]), None) if len(known) else None
    standard_error = known.std(ddof=1) / np.sqrt(len(known))
    students_t = stdtrit(len(known) - 1, (1 + CONFIDENCE) / 2)
    return Mean(float(known.mean()), float(students_t * standard_error))


def with_margins(means: Mapping[str, Mean | None]) -> dict[str, float | None]:
    """As JSON and tables hold them: each mean under its name, then its margin as `NAME_margin`."""
    figures: dict[str, float | None] = {}
    for name, mean in means.items():
        figures[name], figures[f"{name}_margin"] = astuple(mean) if mean else (None, None)
    return figures


def times_chosen(selections: Iterable[Iterable[str]]) -> dict[str, int]:
    """How many of the selections hold each feature, most first."""
    return dict(Counter(name for names in selections for name in names).most_common())

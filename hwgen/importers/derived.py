"""A column that a model tests, as a chain of steps from one column of the raw flows.

A step is applied to values, with NaN for a gap. It also gives `cuts_before(cuts)`: cuts of its
input, between any two of which its output passes none of `cuts`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.sets import cuts_around

type Floats = NDArray[np.float64]
type Step = Rising | Replace | Lookup

_TOP_RANK = int(np.float64(FLOAT32_MAX).view(np.int64))


@dataclass(frozen=True)
class Rising:
    """A function that never falls. It is inverted by bisection, so its rounding is kept exactly.

    `keeps_whole` says that it leaves whole numbers as they are.
    """

    function: Callable[[Floats], ArrayLike]
    keeps_whole: bool = False

    def apply(self, values: NDArray[Any]) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.function(values.astype(np.float64)), dtype=np.float64)

    def cuts_before(self, cuts: Floats) -> Floats:
        low, high = np.full(len(cuts), -_TOP_RANK), np.full(len(cuts), _TOP_RANK)
        crossed = (self.apply(_at_rank(low)) <= cuts) & (cuts < self.apply(_at_rank(high)))
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # their sum can overflow
            passes = self.apply(_at_rank(middle)) <= cuts
            low, high = np.where(passes, middle, low), np.where(passes, high, middle)
        return np.unique(_at_rank(low[crossed]))


def _at_rank(ranks: NDArray[np.int64]) -> Floats:
    """The float64 values that lie so many places above zero."""
    return np.copysign(np.abs(ranks).view(np.float64), ranks)


TO_FLOAT32 = Rising(lambda values: np.clip(values, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32))


@dataclass(frozen=True)
class Replace:
    """`old`, or a number `within` that much of it, becomes `new`.

    Each may be a number, a word or a gap. `own_category` says that `new` stands for nothing else.
    """

    old: Any
    new: Any
    within: float = 0.0
    own_category: bool = False

    def apply(self, values: NDArray[Any]) -> NDArray[Any]:
        if pd.isna(self.old):
            found = pd.isna(values)
        else:
            found = np.abs(values - self.old) <= self.within if self.within else values == self.old
        return np.where(found, np.array(self.new, dtype=values.dtype), values)

    def cuts_before(self, cuts: Floats) -> Floats:
        if pd.isna(self.old):
            return cuts
        return np.union1d(cuts, cuts_around([self.old - self.within, self.old + self.within]))


@dataclass(frozen=True, eq=False)
class Lookup:
    """Each of `keys` gives its number in `results`, and anything else gives `otherwise`.

    The keys are all words or all numbers, but for one that may be a gap. `in_pandas` says that
    the library takes this column as a pandas categorical.
    """

    keys: list[Any]
    results: Floats
    otherwise: float
    in_pandas: bool = False

    @classmethod
    def flag(cls, key: Any) -> Self:
        """1 for `key`, and 0 for anything else."""
        return cls([key], np.ones(1), 0.0)

    @classmethod
    def pandas_codes(cls, keys: Iterable[Any]) -> Self:
        """A pandas categorical, in which an unseen value is a gap."""
        keys = list(keys)
        return cls(keys, np.arange(len(keys), dtype=np.float64), np.nan, in_pandas=True)

    @classmethod
    def only(cls, codes: Iterable[float], otherwise: float) -> Self:
        """`codes` and a gap stay as they are, and any other number becomes `otherwise`."""
        keys = [*codes, np.nan]
        return cls(keys, np.array(keys), otherwise)

    @cached_property
    def _result_of(self) -> dict[Any, float]:
        return dict(zip(map(_one_gap, self.keys), self.results.tolist(), strict=True))

    def apply(self, values: NDArray[Any]) -> Floats:
        results = [self._result_of.get(_one_gap(v), self.otherwise) for v in values.tolist()]
        return np.array(results, dtype=np.float64)

    def cuts_before(self, cuts: Floats) -> Floats:
        return cuts_around([key for key in self.keys if not pd.isna(key)])


def _one_gap(value: Any) -> Any:
    return None if value is pd.NA or value != value else value


@dataclass(frozen=True)
class Derived:
    """The raw column numbered `source`, after `steps`."""

    source: int
    steps: tuple[Step, ...] = ()

    def then(self, *steps: Step) -> Self:
        return replace(self, steps=self.steps + steps)

    def apply(self, values: NDArray[Any]) -> Floats:
        for step in self.steps:
            values = step.apply(values)
        return values.astype(np.float64)

    def raw_cuts(self, cuts: Floats) -> Floats:
        """Cuts of the raw column, between any two of which this one passes none of `cuts`."""
        for step in reversed(self.steps):
            cuts = step.cuts_before(cuts)
        return cuts

    @property
    def naming_steps(self) -> tuple[Replace | Lookup, ...]:
        """The first steps, as far as they name values of the raw column."""
        found: list[Replace | Lookup] = []
        for step in self.steps:
            if not isinstance(step, Rising):
                found.append(step)
            if isinstance(step, Lookup) or (isinstance(step, Rising) and not step.keeps_whole):
                break
        return tuple(found)


def as_they_are(count: int) -> tuple[Derived, ...]:
    """So many raw columns, with no steps."""
    return tuple(map(Derived, range(count)))


def unseen(categories: Iterable[Any]) -> str | float:
    """A value of the categories' kind that is not among them."""
    known = [value for value in categories if not pd.isna(value)]
    if any(isinstance(value, str) for value in known):
        return f"{max(known, key=len)}?"
    return float(2 * max(map(abs, known), default=0) + 1)

"""The plain values that go into and come out of reading."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type PathName = str | os.PathLike[str]
type Source = PathName | pd.DataFrame | Sequence[PathName]

LARGEST = float(np.finfo(np.float32).max)


class DataOptions(TypedDict, total=False):
    """How to read flows for learning. docs/flows.md describes each option."""

    label: str | None
    test: Source | None
    seed: int
    drop: Sequence[str]
    keep: Sequence[str]
    benign: str | None
    nullable: Sequence[str]
    layout: PathName | None


@dataclass(frozen=True)
class Feature:
    """A column that a tree can test.

    `low`, `high` and `categories` come from training rows alone. `kind` and `gaps` look at the
    test rows too, since the hardware has to carry those. A category's code is its index in
    `categories`, most frequent first, and an unseen one gets `len(categories)`. Text never has
    gaps: an empty cell is the category "-". `width` and `supply` come from the layout.
    """

    name: str
    kind: Literal["integer", "real", "category"]
    low: float
    high: float
    gaps: bool = False
    width: int | None = None
    categories: tuple[str, ...] = ()
    supply: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"categories": list(self.categories)}


@dataclass(frozen=True)
class Rows:
    """Flows ready for scikit-learn.

    `X` holds categories as codes and gaps as NaN, clipped to float32's range. `y` indexes
    `Dataset.classes`, and `weight` says how many flows each row stands for.
    """

    X: NDArray[np.float64]
    y: NDArray[np.intp]
    weight: NDArray[np.float64]

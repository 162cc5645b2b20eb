"""Choosing each feature's port so that the core can equal a tree on every input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.formats import (
    FLOAT32_MAX,
    MAX_WIDTH,
    float32_above,
    last_integer_left,
    splits_numbers,
)
from treegate.hwgen.model.names import identifiers
from treegate.hwgen.model.ports import (
    CategoryInput,
    FixedInput,
    Float32Input,
    Input,
    IntegerInput,
    PairInput,
    Values,
)
from treegate.hwgen.model.tree import Tree

USUAL_WIDTH = 32
_SHORT_VOCABULARY = 16

Width = int | Literal["data"] | None


@dataclass(frozen=True)
class Column:
    """What is known of a feature before its port is chosen.

    `low` and `high` span the data. `width` is the user's word: a number of bits, `"data"` for the
    fewest that hold the data, or `None`, which leaves it to `layout_width` and then to custom.
    A real feature that needs more than `widest_fixed` bits gets a float32 port. `is_pair` marks
    an integer that holds two codes.
    """

    name: str
    kind: Values
    low: float
    high: float
    gaps: bool = False
    categories: tuple[str, ...] = ()
    layout_width: int | None = None
    width: Width = None
    widest_fixed: int = USUAL_WIDTH
    is_pair: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The values at which the port will saturate, as far as they are known before fitting."""
        if self.kind != "integer":
            return -FLOAT32_MAX, FLOAT32_MAX
        low, high = _integer(self, []).ends
        return float(low), float(high)


def describe_values(name: str, values: NDArray[np.floating], width: Width = None) -> Column:
    """A column of numbers, judged by its values alone."""
    finite = values[np.isfinite(values)]
    whole = finite.size and not np.isinf(values).any() and (finite == np.floor(finite)).all()
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    gaps = bool(np.isnan(values).any())
    return Column(name, "integer" if whole else "real", low, high, gaps, width=width)


def column_for(port: Input, narrowed: bool) -> Column:
    """A column that leads to `port` again. A `narrowed` port was cut to its data's range."""
    gaps = bool(port.missing_port)
    if port.values == "real":
        return Column(port.feature, "real", -FLOAT32_MAX, FLOAT32_MAX, gaps)
    # The range is given by a value of the full width, as the top one may be no float64.
    low, high = port.ends
    width: Width = "data" if narrowed else port.width
    column = Column(port.feature, port.values, low, (high + 1) // 2, gaps, port.categories)
    return replace(column, width=width, is_pair=port.is_pair)


def choose_inputs(
    columns: Sequence[Column], *trees: Tree, reloadable: bool = False
) -> tuple[Input, ...]:
    """A port for each column that holds its data and has all of the trees' thresholds inside.

    The ports of a `reloadable` core must suit later trees too. So they keep every category, and
    a real feature's is float32: a later threshold would fall between the steps of a fixed one.
    """
    flagged = [column.name for column in columns if column.gaps]
    names = identifiers([column.name for column in columns] + [f"{n} missing" for n in flagged])
    flags = dict(zip(flagged, names[len(columns) :], strict=True))
    inputs = []
    for index, column in enumerate(columns):
        tested = list(filter(splits_numbers, thresholds_of(index, trees)))
        narrowed = replace(column, widest_fixed=0) if reloadable else _needed(column, tested)
        port = choose_format(narrowed, tested)
        inputs.append(replace(port, port=names[index], missing_port=flags.get(column.name)))
    return tuple(inputs)


def _needed(column: Column, thresholds: Sequence[float]) -> Column:
    """The column without the categories that go wherever unseen text does. They come from the
    user's flows, and may be private; only a short vocabulary that is in use stays whole."""
    if thresholds and len(column.categories) <= _SHORT_VOCABULARY:
        return column
    kept = max(last_integer_left(thresholds[-1]) + 1, 0) if thresholds else 0
    return replace(column, categories=column.categories[:kept])


def thresholds_of(feature: int, trees: Sequence[Tree]) -> list[float]:
    """A feature's distinct thresholds, rising."""
    return sorted({t for tree in trees for t in tree.threshold[tree.tests_of(feature)].tolist()})


def choose_format(column: Column, thresholds: Sequence[float] = ()) -> Input:
    """One column's port, not yet named. `thresholds` rise."""
    if column.kind == "real":
        return _fixed(column, thresholds, column.widest_fixed)
    extremes = [last_integer_left(t) for t in (*thresholds[:1], *thresholds[-1:])]
    needed = [ordinal for bound in extremes for ordinal in (bound, bound + 1)]
    if column.kind == "integer":
        return _integer(column, needed)
    width = _declared(column, _bits([len(column.categories), *needed]))
    return CategoryInput(column.name, "", width, categories=column.categories)


def _integer(column: Column, needed: list[int]) -> Input:
    seen = [int(column.low), int(column.high)]
    signed = min(seen + needed) < 0
    least, all_data = _bits(needed, signed), _bits(seen + needed, signed)
    if isinstance(column.width, int):
        width = _declared(column, least)
    elif least > MAX_WIDTH:
        return _float32(column)
    elif column.width == "data":
        width = min(all_data, MAX_WIDTH)
    else:
        customary = (column.layout_width or 0, USUAL_WIDTH)
        width = next((bits for bits in customary if bits >= all_data), MAX_WIDTH)
    return (PairInput if column.is_pair else IntegerInput)(column.name, "", width, signed)


def _fixed(column: Column, thresholds: Sequence[float], widest: int) -> Input:
    # The first value to go right must be a step of the grid.
    steps = [float32_above(threshold) for threshold in thresholds]
    fraction = max((step.as_integer_ratio()[1].bit_length() - 1 for step in steps), default=0)
    needed = [int(math.ldexp(step, fraction)) - below for step in steps for below in (0, 1)]
    seen = [
        math.floor(math.ldexp(float(np.float32(value)), fraction))
        for value in np.clip([column.low, column.high], -FLOAT32_MAX, FLOAT32_MAX)
    ]
    signed = min(seen + needed) < 0
    least = _bits(needed, signed)
    if isinstance(column.width, int):
        width = _declared(column, least)
    elif least > widest or (fraction and _bits(seen, signed) > widest):
        return _float32(column)
    else:
        width = max(least, min(_bits(seen, signed), USUAL_WIDTH))
    return FixedInput(column.name, "", width, signed, fraction)


def _float32(column: Column) -> Input:
    return Float32Input(column.name, "", width=32)


def _declared(column: Column, least: int) -> int:
    if not isinstance(column.width, int):
        return least
    if 0 < column.width < least:
        raise ValueError(
            f"{column.name!r} is declared {column.width} bits wide, but the tree has a threshold "
            f"or a code outside that: it needs {least}"
        )
    return column.width


def _bits(ordinals: Sequence[int], signed: bool = False) -> int:
    """The fewest bits that hold all the ordinals."""
    magnitude = max(((~v if v < 0 else v).bit_length() for v in ordinals), default=0)
    return max(magnitude + signed, 1)

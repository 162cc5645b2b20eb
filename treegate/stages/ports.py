"""What the data and the user say of each feature's port."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from treegate.flows import Feature
from treegate.flows.names import require
from treegate.hwgen.model.formats import MAX_WIDTH
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.quantize import Column, Width, choose_format
from treegate.keywords import Widths

_OTHERS = "*"


def column_of(feature: Feature) -> Column:
    """What the choice of a port needs to know of a feature."""
    return Column(
        feature.name,
        feature.kind,
        feature.low,
        feature.high,
        feature.gaps,
        feature.categories,
        layout_width=feature.width,
        widest_fixed=MAX_WIDTH,
        is_pair=feature.behaviour == "code-pair",
    )


def format_of(feature: Feature) -> str:
    """The port that a feature gets by default, as far as that is known without a tree."""
    if feature.kind == "real":
        return "fixed point" + ", missing flag" * feature.gaps
    return str(
        replace(choose_format(column_of(feature)), missing_port="flag" if feature.gaps else None)
    )


def with_widths(
    columns: Sequence[Column], width: Widths | None, known: Sequence[str]
) -> list[Column]:
    """The columns with the user's widths, which may name any of the `known` columns."""
    given: dict[str, Width] = dict(width) if isinstance(width, Mapping) else {_OTHERS: width}
    others = given.pop(_OTHERS, None)
    names = [column.name.strip() for column in columns]
    found = require(given, list(dict.fromkeys([*names, *known])), "`width`: the data")
    declared = {found[name]: bits for name, bits in given.items()}
    return [replace(c, width=declared.get(n, others)) for c, n in zip(columns, names, strict=True)]


def saturating(columns: Sequence[Column], interface: Interface) -> list[str]:
    """The features whose values can pass their port's range, so that the sender must saturate."""
    return [
        column.name
        for column, port in zip(columns, interface.inputs, strict=True)
        if port.saturates(column.high, narrowed=column.width == "data")
    ]

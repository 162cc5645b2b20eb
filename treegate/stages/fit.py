"""From training rows to trees, and the checks of the user's goals against the classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_class_weight

from treegate.flows import Dataset, Feature, Rows
from treegate.flows.names import caseless, listed, quoted
from treegate.hwgen.compile import core_luts, mapped_luts
from treegate.hwgen.fit.estimator import LutTreeClassifier
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.fit.tradeoff import OperatingPoint
from treegate.hwgen.model.ensemble import Trees, trees_of
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.tree import from_sklearn
from treegate.options import FitOptions, TrainOptions
from treegate.stages.slots import check_slot_budget, fit_for_slot
from treegate.stages.view import BYTE_BITS, View, view_of

_EVERY_CLASS = "*"


@dataclass(frozen=True)
class Fitted:
    """`columns` have the codes that the trees test, and `rows` are the training flows in them."""

    trees: Trees
    columns: tuple[Column, ...]
    rows: Rows
    trade_off: tuple[OperatingPoint, ...] = ()


def check_goals(dataset: Dataset, options: FitOptions) -> None:
    """Refuse a goal that these flows give no meaning."""
    check_slot_budget(dataset, options)
    if options.max_false_alarms is not None and dataset.benign is None:
        raise ValueError(
            f"`max_false_alarms` needs `benign` to name one of {listed(dataset.classes, most=25)}"
        )
    recall_goals(dataset, options)


def recall_goals(dataset: Dataset, options: FitOptions) -> dict[str, float]:
    """`min_recall` for each class or subclass that it covers, spelled as the data has it."""
    given = options.min_recall
    goals = {_EVERY_CLASS: given} if isinstance(given, float) else dict(given or {})
    subclasses = list(map(str, dataset.subclasses))
    known = {caseless(name): name for name in [*map(str, dataset.classes), *subclasses]}
    found = dict.fromkeys(subclasses, goals.pop(_EVERY_CLASS)) if _EVERY_CLASS in goals else {}
    for name, recall in goals.items():
        if caseless(name) not in known:
            raise ValueError(
                f"`min_recall`: {quoted(name)} is not a class of the training flows, "
                f"which have {listed(subclasses, most=25)}"
            )
        found[known[caseless(name)]] = recall
    return found


def fit_trees(
    dataset: Dataset,
    features: Sequence[Feature],
    columns: Sequence[Column],
    options: TrainOptions,
    fixed_ports: bool = False,
) -> Fitted:
    """Fit on the training flows. With `fixed_ports`, the columns' codes and widths stay."""
    check_goals(dataset, options)
    if options.reloadable:
        check_slot_budget(dataset, options, [feature.name for feature in features])
    rows = dataset.training(features)
    if options.tree == "full":
        return Fitted(_full_tree(rows, columns, options, dataset.seed), tuple(columns), rows)

    # A port that is too narrow for the ECN bits saturates on them, and no tree can undo that.
    features = [
        replace(feature, behaviour=None) if feature.ecn_bits and _is_narrow(column) else feature
        for feature, column in zip(features, columns, strict=True)
    ]
    view = view_of(rows, features, dataset.seed, merged=True, recode=not fixed_ports)
    if not fixed_ports:
        columns = [_in_view(column, at, view) for at, column in enumerate(columns)]
    fit = partial(lean_trees, columns=columns, dataset=dataset, options=options)
    if dataset.meter and not options.reloadable:
        trees, trade_off = fit_for_slot(fit, view, dataset, options)
    else:
        trees, trade_off = fit(view)
    return Fitted(trees, tuple(columns), view.coded, trade_off)


def lean_trees(
    view: View, columns: Sequence[Column], dataset: Dataset, options: TrainOptions
) -> tuple[Trees, tuple[OperatingPoint, ...]]:
    """Trees that pay for their LUTs, cut only at the view's steps, and their trade-off."""
    rows, classes = view.seen, dataset.classes.tolist()
    names = list(map(str, dataset.subclasses))
    # The estimator knows subclasses by name, and a class that merges them by its index.
    recalls: dict[Any, float] = {
        name if name in names else classes.index(name): recall
        for name, recall in recall_goals(dataset, options).items()
    }
    estimator = LutTreeClassifier(
        model=options.model,
        trees=options.trees,
        max_luts=options.max_luts,
        min_accuracy=options.min_accuracy,
        max_false_alarms=options.max_false_alarms,
        min_recall=recalls,
        benign=None if dataset.benign is None else classes.index(dataset.benign),
        class_weight=options.class_weight,
        count_luts=lambda trees: core_luts(view.for_real_flows(trees), columns, options, classes),
        map_luts=lambda trees: mapped_luts(view.for_real_flows(trees), columns, options),
        steps=view.steps,
        widths=list(map(_port_width, columns)),
        random_state=dataset.seed,
    )
    subclass = rows.y if rows.subclass is None else rows.subclass
    estimator.fit(
        _saturated(rows, columns),
        rows.y,
        rows.weight,
        subclasses=pd.Categorical.from_codes(subclass, pd.Index(names)),
        flows=rows.group,
        groups=rows.fold,
    )
    return view.for_real_flows(trees_of(estimator.model_)), estimator.trade_off_


def _port_width(column: Column) -> int | None:
    """Only an integer port's is known before fitting."""
    low, high = column.limits
    return round(math.log2(high - low + 1)) if column.kind == "integer" else None


def _is_narrow(column: Column) -> bool:
    return isinstance(column.width, int) and column.width < BYTE_BITS


def _in_view(column: Column, at: int, view: View) -> Column:
    """With the view's codes. Flags get a port of one byte, on which their tiles fold into one."""
    if at in view.low_bits and not isinstance(column.width, int):
        return replace(column, width=BYTE_BITS)
    return replace(column, categories=view.features[at].categories)


def _saturated(rows: Rows, columns: Sequence[Column]) -> NDArray[np.float32]:
    """The tree sees what the ports will, so no threshold can fall outside one."""
    lows, highs = np.transpose([column.limits for column in columns])
    return np.asarray(np.clip(rows.X, lows, highs), dtype=np.float32)


def _full_tree(rows: Rows, columns: Sequence[Column], options: FitOptions, seed: int) -> Trees:
    X = _saturated(rows, columns)
    weights = compute_class_weight(
        options.class_weight, classes=np.unique(rows.y), y=rows.y, sample_weight=rows.weight
    )
    grown = DecisionTreeClassifier(criterion="log_loss", random_state=seed)
    with np.errstate(all="ignore"):  # its check for infinities sums the rows in float32
        grown.fit(X, rows.y, rows.weight * weights[rows.y])
    return snap((from_sklearn(grown),), X, [column.kind != "real" for column in columns])

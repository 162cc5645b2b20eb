"""From a data set and chosen features to a design."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from treegate.flows import Dataset, Feature, Rows
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.compile import Hardware, compile_model, engine_for
from treegate.hwgen.fit.estimator import starting_committee
from treegate.hwgen.fit.goals import GoalError
from treegate.hwgen.fit.tradeoff import OperatingPoint
from treegate.hwgen.model.capacity import MAX_LEVELS, MAX_NODES, CapacityError
from treegate.hwgen.model.ensemble import model_of
from treegate.hwgen.model.pruning import pruned
from treegate.hwgen.model.quantize import Column
from treegate.options import TrainOptions
from treegate.results.scores import Scores
from treegate.stages.detect import add_detector, check_detector
from treegate.stages.fit import Fitted, check_goals, fit_trees
from treegate.stages.goals import missed_in_training
from treegate.stages.pace import within_budget_at_rate
from treegate.stages.ports import column_of, with_widths
from treegate.stages.score import score
from treegate.stages.within import columns_of, design_within, features_within

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`scores` is `None` where the data was too small to hold out any flow.

    `running` is the reloadable core, if any, that the design was fitted within. `trade_off`
    is that of `LutTreeClassifier`.
    """

    design: Design
    columns: tuple[Column, ...]
    scores: Scores | None
    running: Bundle | None = None
    training_accuracy: float | None = None
    trade_off: tuple[OperatingPoint, ...] = ()


def check_training(options: TrainOptions) -> None:
    """Refuse a model that the engine cannot hold, before any long step."""
    size = len(starting_committee(options.model, options.trees).members)
    engine_for(options).check_model(size, options.max_luts)


def check_flows(dataset: Dataset, options: TrainOptions, within: Bundle | None = None) -> None:
    """Refuse goals or a detector that these flows do not allow, before they are ranked."""
    check_goals(dataset, options)
    check_detector(dataset, options, within.design if within else None)


def train(
    dataset: Dataset,
    features: Sequence[Feature],
    options: TrainOptions,
    within: Bundle | None = None,
) -> Trained:
    """Fit a tree on the features, compile it, and score it on the held-out flows.

    `within` is a reloadable bundle whose ports and capacity the tree must keep to. The options are
    to have passed `check_training` and `check_flows`.
    """
    known = [*(feature.name for feature in dataset.features), *dataset.left_out]
    if within is None:
        columns = with_widths(list(map(column_of, features)), options.width, known)
    else:
        features, columns = features_within(dataset, within.design.interface), columns_of(within)
    log.info("Fitting on %d feature(s)", len(features))

    def fit(options: TrainOptions) -> Fitted:
        return fit_trees(dataset, features, columns, options, fixed_ports=within is not None)

    def compiled(fitted: Fitted, options: TrainOptions) -> Design:
        log.info("Compiling %s leaves", f"{sum(tree.leaves for tree in fitted.trees):,}")
        names = [column.name for column in fitted.columns]
        if within is not None:
            return design_within(within, fitted.trees[0], dataset.classes.tolist(), names)
        model = model_of(fitted.trees, dataset.classes, len(names), names)
        design = compile_model(model, fitted.columns, **options.given(Hardware))
        return add_detector(design, dataset, options)

    if options.mhz is not None and options.max_luts is not None:
        fitted, design = within_budget_at_rate(fit, compiled, options)
    else:
        fitted = fit(options)
        try:
            design = compiled(fitted, options)
        except CapacityError as error:
            room = options.levels or MAX_LEVELS, options.level_nodes or MAX_NODES
            smaller = pruned(fitted.trees[0], *room)
            design = compiled(replace(fitted, trees=(smaller,)), options)
            wrong = ~_is_right(design, dataset, fitted.rows)
            if missed := missed_in_training(wrong, fitted.rows, dataset, options):
                raise GoalError(f"{error}; pruned to fit, it has {missed}") from None
            log.warning("Pruned to %s leaves, since %s", f"{smaller.leaves:,}", error)
    rows = fitted.rows
    recoded = [
        replace(feature, categories=column.categories)
        for feature, column in zip(features, fitted.columns, strict=True)
    ]
    scores = score(design, dataset, recoded, rows)
    right = float(np.average(_is_right(design, dataset, rows), weights=rows.weight))
    return Trained(design, fitted.columns, scores, within, right, fitted.trade_off)


def _is_right(design: Design, dataset: Dataset, rows: Rows) -> NDArray[np.bool_]:
    """Whether each row gets its own class. The core may number the classes in another order."""
    codes = np.array([design.interface.classes.index(label) for label in dataset.classes.tolist()])
    return np.asarray(design.verdicts(rows.X) == codes[rows.y])

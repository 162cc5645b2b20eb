"""From a data set and chosen features to a design."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treegate.flows import Dataset, Feature
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.compile import Hardware, compile_model, engine_for
from treegate.hwgen.fit.estimator import starting_committee
from treegate.hwgen.fit.tradeoff import OperatingPoint
from treegate.hwgen.model.capacity import MAX_LEVELS, MAX_NODES, CapacityError
from treegate.hwgen.model.ensemble import Trees, model_of
from treegate.hwgen.model.pruning import pruned
from treegate.hwgen.model.quantize import Column
from treegate.options import TrainOptions
from treegate.results.scores import Scores
from treegate.stages.detect import add_detector, check_detector
from treegate.stages.fit import fit_trees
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
    running: Design | None = None
    training_accuracy: float | None = None
    trade_off: tuple[OperatingPoint, ...] = ()


def check_training(options: TrainOptions) -> None:
    """Refuse a model that the engine cannot hold, before any long step."""
    size = len(starting_committee(options.model, options.trees).members)
    engine_for(options).check_model(size, options.max_luts)


def train(
    dataset: Dataset,
    features: Sequence[Feature],
    options: TrainOptions,
    within: Bundle | None = None,
) -> Trained:
    """Fit a tree on the features, compile it, and score it on the held-out flows.

    `within` is a reloadable bundle whose ports and capacity the tree must keep to.
    """
    check_training(options)
    check_detector(dataset, options, within and within.design)
    known = [*(feature.name for feature in dataset.features), *dataset.left_out]
    if within is None:
        columns = with_widths(list(map(column_of, features)), options.width, known)
    else:
        features, columns = features_within(dataset, within.design.interface), columns_of(within)
    log.info("Fitting on %d feature(s)", len(features))
    fitted = fit_trees(dataset, features, columns, options, fixed_ports=within is not None)
    trees, columns, rows = fitted.trees, list(fitted.columns), fitted.rows

    log.info("Compiling %s leaves", f"{sum(tree.leaves for tree in trees):,}")
    names = [column.name for column in columns]

    def compiled(trees: Trees) -> Design:
        if within is not None:
            return design_within(within, trees[0], dataset.classes.tolist(), names)
        model = model_of(trees, dataset.classes, len(columns), names)
        return add_detector(
            compile_model(model, columns, **options.given(Hardware)), dataset, options
        )

    try:
        design = compiled(trees)
    except CapacityError as error:
        cut = pruned(trees[0], options.levels or MAX_LEVELS, options.level_nodes or MAX_NODES)
        design = compiled((cut,))
        log.warning("Pruned to %s leaves, since %s", f"{cut.leaves:,}", error)
    scores, running = score(design, dataset, features, rows), within.design if within else None
    right = float(
        np.average(design.verdicts(rows.X) == _codes(design, dataset)[rows.y], 0, rows.weight)
    )
    return Trained(design, fitted.columns, scores, running, right, fitted.trade_off)


def _codes(design: Design, dataset: Dataset) -> NDArray[np.intp]:
    """The core's code for each of the data's classes."""
    return np.array([design.interface.classes.index(label) for label in dataset.classes.tolist()])

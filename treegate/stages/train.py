"""From a data set and chosen features to a design."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_class_weight

from treegate.flows import Dataset, Feature, Rows
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.compile import Hardware, compile_model, core_luts, engine_for
from treegate.hwgen.fit.estimator import LutTreeClassifier, starting_committee
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.model.capacity import MAX_LEVELS, MAX_NODES, CapacityError
from treegate.hwgen.model.ensemble import Trees, model_of, trees_of
from treegate.hwgen.model.pruning import pruned
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.tree import from_sklearn
from treegate.options import TrainOptions
from treegate.results.scores import Scores
from treegate.stages.detect import add_detector, check_detector
from treegate.stages.ports import column_of, with_widths
from treegate.stages.score import score
from treegate.stages.within import columns_of, design_within, features_within

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`scores` is `None` where the data was too small to hold out any flow.

    `running` is the reloadable core, if any, that the design was fitted within.
    """

    design: Design
    columns: tuple[Column, ...]
    scores: Scores | None
    running: Design | None = None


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
    rows = dataset.training(features)

    log.info("Fitting on %s distinct rows", f"{len(rows.y):,}")
    # The tree sees what the ports will, so no threshold can fall outside one.
    saturated = np.clip(rows.X, *np.array([column.limits for column in columns]).T)
    fitting = replace(rows, X=saturated.astype(np.float32))
    if options.tree == "full":
        trees = _full_tree(fitting, columns, options.class_weight, dataset.seed)
    else:
        trees = _lean_tree(fitting, dataset, columns, options)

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
    return Trained(design, tuple(columns), scores, running)


def _full_tree(rows: Rows, columns: Sequence[Column], class_weight: str | None, seed: int) -> Trees:
    weights = compute_class_weight(
        class_weight, classes=np.unique(rows.y), y=rows.y, sample_weight=rows.weight
    )
    grown = DecisionTreeClassifier(criterion="log_loss", random_state=seed)
    with np.errstate(all="ignore"):  # its check for infinities sums the rows in float32
        grown.fit(rows.X, rows.y, rows.weight * weights[rows.y])
    whole = [column.kind != "real" for column in columns]
    return snap((from_sklearn(grown),), rows.X, whole)


def _lean_tree(
    rows: Rows, dataset: Dataset, columns: Sequence[Column], options: TrainOptions
) -> Trees:
    classes = dataset.classes.tolist()
    if options.max_false_alarms is not None and len(classes) == 2 and dataset.benign is None:
        raise ValueError(f"a false-alarm rate needs `benign` to name one of {classes}")
    estimator = LutTreeClassifier(
        model=options.model,
        trees=options.trees,
        max_luts=options.max_luts,
        min_accuracy=options.min_accuracy,
        max_false_alarms=options.max_false_alarms,
        benign=None if dataset.benign is None else classes.index(dataset.benign),
        class_weight=options.class_weight,
        count_luts=lambda trees: core_luts(trees, columns, options),
        random_state=dataset.seed,
    )
    return trees_of(estimator.fit(rows.X, rows.y, rows.weight).model_)

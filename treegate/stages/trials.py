"""What one split hides: a build's other folds, and a quick look at harder splits."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from treegate.flows import Dataset, Feature, Rows
from treegate.flows.splits import Keys, Split
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.fit.goals import GoalError
from treegate.options import BuildOptions
from treegate.results.means import times_chosen
from treegate.results.trials import Trial, Trials
from treegate.stages.folds import each_fold
from treegate.stages.rank import choose_features
from treegate.stages.train import Trained, train

log = logging.getLogger(__name__)

# So few that the trials take a small part of any build, which has to simulate and synthesize.
MOST_FLOWS, _MOST_CELLS = 30_000, 200_000
_FEWEST_FLOWS = 100
_MOST_FOLDS = 5


def other_folds(
    dataset: Dataset, options: BuildOptions, running: Bundle | None
) -> Iterator[Trained]:
    """Rank and fit again for each fold after the first, if `folds` asks for that."""
    if not options.runs_every_fold:
        return
    for own, flows in each_fold(dataset, options, start=2):
        log.info("Fold %d of %d", own.fold, own.folds)
        try:
            yield train(flows, choose_features(flows, own, running)[0], own, running)
        except GoalError as error:
            log.warning("Skipped fold %d: %s", own.fold, error)


def trials_of(
    folds: Sequence[Trained], dataset: Dataset, features: Sequence[Feature], options: BuildOptions
) -> Trials:
    """`folds` starts with the design that is delivered, which has these flows and features."""
    harder = _harder(dataset, features, folds[0].design.leaves, options.class_weight)
    if len(folds) == 1:
        return Trials(dataset.split, harder)
    chosen = times_chosen([column.name for column in fold.columns] for fold in folds)
    return Trials(dataset.split, harder, tuple(f.scores for f in folds if f.scores), chosen)


def _harder(
    dataset: Dataset, features: Sequence[Feature], leaves: int, class_weight: str | None
) -> tuple[Trial, ...]:
    """A random trial, then one by source and one by time; none if the data allows neither.

    They use a sample of the training flows, and a plain tree of so many leaves.
    """
    if dataset.split.kind != "random" or dataset.training_flows < _FEWEST_FLOWS or not features:
        return ()
    limit = min(MOST_FLOWS, _MOST_CELLS // len(features))
    if not (sample := dataset.keyed_sample(limit, features)):
        return ()
    rows, keyed = sample
    tree = DecisionTreeClassifier(
        criterion="log_loss",
        max_leaf_nodes=max(leaves, 2),
        class_weight=class_weight,
        random_state=dataset.seed,
    )
    trials = []
    for split, keys in [(Split(), None), *keyed.items()]:
        try:
            trials.append(_trial(tree, rows, split, keys, dataset.seed))
        except ValueError as error:  # one source, one time, or too few flows
            log.info("No figure %s: %s", split.rule, error)
    return tuple(trials) if len(trials) > 1 else ()


def _trial(
    tree: DecisionTreeClassifier, rows: Rows, split: Split, keys: Keys | None, seed: int
) -> Trial:
    """By group, every flow is tested once, by a tree that saw nothing of its group."""
    if split.kind == "group" and keys is not None:
        folds = int(np.clip(len(np.unique(keys)), 2, _MOST_FOLDS))
        split = replace(split, folds=folds, share=1 / folds)
    tested, right = np.zeros(len(rows.y)), np.zeros(len(rows.y))
    for fold in range(1, split.folds + 1):
        training, test = replace(split, fold=fold).sides(rows.y.astype(np.int16), keys, seed)
        with np.errstate(all="ignore"):  # its check for infinities sums the rows in float32
            tree.fit(rows.X[training], rows.y[training], rows.weight[training])
            right[test] = rows.weight[test] * (tree.predict(rows.X[test]) == rows.y[test])
        tested[test] = rows.weight[test]
    flows, found = np.bincount(rows.y, tested), np.bincount(rows.y, right)
    balanced = np.mean(found[flows > 0] / flows[flows > 0])
    return Trial(split.kind, split.rule, float(found.sum() / flows.sum()), float(balanced))

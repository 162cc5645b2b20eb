"""The same flows split again and again, so that a figure comes with an interval."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from treegate.flows import Dataset
from treegate.flows.dataset import NothingToLearnError
from treegate.options import DataOptions
from treegate.stages.read import load_flows

log = logging.getLogger(__name__)


def load_for_folds(options: DataOptions) -> Dataset:
    """The flows under a split that can be learnt even if the first fold's cannot."""
    if options.folds is not None or options.split != "random":
        options = replace(options, split="random", test_share=None, folds=None, fold=None)
    return _with_test(load_flows(options))


def each_fold[Given: DataOptions](
    flows: Dataset, options: Given, start: int = 1
) -> Iterator[tuple[Given, Dataset]]:
    """The options and the data set of each fold from `start` on, or else of the only split.

    A fold whose training flows are all of one class is passed over, with a warning.
    """
    if not options.runs_every_fold:
        yield options, _with_test(flows.split_again(options))
        return
    assert options.folds
    refusals = []
    for fold in range(start, options.folds + 1):
        own = replace(options, fold=fold)
        try:
            dataset = _with_test(flows.split_again(own))
        except NothingToLearnError as error:
            refusals.append(error)
            log.warning("Skipped fold %d: %s", fold, error)
        else:
            yield own, dataset
    if len(refusals) == options.folds:
        raise refusals[0]


def _with_test(dataset: Dataset) -> Dataset:
    if not dataset.test_flows:
        raise NothingToLearnError("there are too few flows to hold any out for testing")
    return dataset

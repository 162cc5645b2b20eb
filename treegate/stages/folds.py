"""The same flows split again and again, so that a figure comes with an interval."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from treegate.flows import Dataset
from treegate.flows.dataset import NothingToLearnError
from treegate.options import DataOptions
from treegate.stages.read import load_with_test, with_test

log = logging.getLogger(__name__)


def load_for_folds(options: DataOptions) -> Dataset:
    """The flows under a split that can be learnt even if the first fold's cannot."""
    if options.folds is None and options.split == "random":
        return load_with_test(options)
    return load_with_test(replace(options, split="random", test_share=None, folds=None, fold=None))


def each_fold[Given: DataOptions](
    flows: Dataset, options: Given, start: int = 1
) -> Iterator[tuple[Given, Dataset]]:
    """The options and the data set of each fold from `start` on, or else of the only split.

    A fold whose training flows are all of one class is passed over, with a warning.
    """
    if not options.runs_every_fold:
        yield options, with_test(flows.split_again(options))
        return
    assert options.folds
    refusals = []
    for fold in range(start, options.folds + 1):
        own = replace(options, fold=fold)
        try:
            dataset = with_test(flows.split_again(own))
        except NothingToLearnError as error:
            refusals.append(error)
            log.warning("Skipped fold %d: %s", fold, error)
        else:
            yield own, dataset
    if len(refusals) == options.folds:
        raise refusals[0]

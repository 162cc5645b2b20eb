"""Labelled flows, split and ready to learn from."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows import cells
from treegate.flows.columns import encode, gather, parse
from treegate.flows.grouping import group
from treegate.flows.labels import choose_label, no_label
from treegate.flows.names import listed, quoted, require
from treegate.flows.sampling import UNLABELLED, class_counts
from treegate.flows.splits import Keys, Split
from treegate.flows.survey import Opener, Survey, open_sources
from treegate.flows.tables import open_tables
from treegate.flows.values import Feature, Rows
from treegate.hwgen.meter.features import Settings
from treegate.keywords import keywords
from treegate.options import DataOptions

log = logging.getLogger(__name__)

_QUICKLY_GROUPED = 1_000_000


class NothingToLearnError(ValueError):
    """The split leaves fewer than two classes to train on, or no flow to test."""


class Dataset:
    """What `load` returns. The flows themselves stay on disk until a method asks for them.

    `classes` are the sorted training labels, and `benign` is the one that means no attack, if
    that is known. `features` are the eligible columns in file order; `left_out` gives the reason
    for each other one. `subclasses` are the training labels before `benign` merged any.
    `test_flows` is 0 where every class is too small to give any. `flows` counts all labelled
    ones, and `split` says how they were parted. `meter` is set if the flows came from captures;
    each flow then gives a row for each of its prefixes.
    """

    meter: Settings | None = None

    def __init__(self, survey: Survey, label: str) -> None:
        self.label = label
        self._read_from(survey)

    def _read_from(self, survey: Survey) -> None:
        self._survey = survey
        self.seed, self.split = survey.seed, survey.split
        self.flows = int(np.count_nonzero(survey.labels.codes != UNLABELLED))
        self.left_out: Mapping[str, str] = survey.left_out
        values = survey.labels.values
        self.classes: NDArray[Any] = np.unique(values[survey.training_counts > 0])
        known = survey.labels.benign in self.classes.tolist()
        self.benign: Any = survey.labels.benign if known else None
        originals = survey.labels.originals
        self.subclasses: NDArray[Any] = np.unique(originals[survey.training_counts > 0])
        self._subclass_of_code = pd.Index(self.subclasses).get_indexer(pd.Index(originals))
        merged = values[pd.Index(originals).get_indexer(pd.Index(self.subclasses))]
        self._class_of_subclass = pd.Index(self.classes).get_indexer(pd.Index(merged))
        self.training_flows = int(np.count_nonzero(survey.training))
        self.test_flows = int(np.count_nonzero(survey.held_out))
        self.features = self.select(survey.eligible)

    def split_again(self, options: DataOptions) -> Self:
        """The same flows under the seed and the split of other options. No file is read."""
        if options.seed == self.seed and self._survey.splitter.plan(options) == self.split:
            return self
        dataset = copy(self)
        dataset._read_from(self._survey.split_again(options))
        _check_classes(dataset, self._survey)
        _report_unseen(dataset._survey, dataset)
        return dataset

    def count_groups(self, options: DataOptions) -> int:
        """How many groups the labelled flows fall in, where the options split by group."""
        splitter = self._survey.splitter
        key = splitter.key(splitter.plan(options), splitter.codes != UNLABELLED)
        return len(key.names) if key else 0

    def keyed_sample(
        self, limit: int, features: Sequence[Feature]
    ) -> tuple[Rows, dict[Split, Keys]] | None:
        """A sample with a row for each flow, and its keys by source and by time, if it has any."""
        splitter = self._survey.splitter
        if not (splits := splitter.harder_splits(self.left_out)):
            return None
        marked = np.zeros(len(splitter.codes), bool)
        marked[self._survey.sample(limit)[0]] = True
        keys = {}
        for split in splits:
            with suppress(ValueError):  # times that cannot be read must not end a random build
                if key := splitter.key(split, marked):
                    keys[split] = key.values
        return Dataset.sample(self, limit, features), keys

    def select(self, names: Iterable[str]) -> tuple[Feature, ...]:
        """Features by name, in any letter case. A column that was left out is taken as given."""
        names = list(names)
        found = require(names, self._survey.columns, self._survey.first.name)
        columns = dict.fromkeys(found[name] for name in names)
        return tuple(self._survey.feature(column) for column in columns)

    def sample(self, limit: int = 200_000, features: Sequence[Feature] = ()) -> Rows:
        """Training flows in file order, with `features` or else every eligible one.

        Past `limit` it is a stratified sample that favours rare classes, and the weights restore
        each class's share.
        """
        features = features or self.features
        if not features:
            raise ValueError(
                f"no feature is left: {listed(self.left_out)} were left out; `keep` restores one"
                if self.left_out
                else f"{self._survey.first.name} has no column beside the label"
            )
        rows, weight = self._survey.sample(limit)
        X = np.empty((len(rows), len(features)))
        for at, feature in enumerate(features):
            X[:, at] = gather(self._survey.store, feature, rows)
        subclass = self._subclass_of_code[self._survey.labels.codes[rows]]
        fold = None if self._survey.folds is None else self._survey.folds[rows].astype(np.intp)
        return Rows(X, self._class_of_subclass[subclass], weight, subclass, fold=fold)

    def training(self, features: Sequence[Feature]) -> Rows:
        """All training flows as sorted, distinct, weighted rows; sampled past a memory limit."""
        if self.training_flows > _QUICKLY_GROUPED:
            log.info("grouping %s training flows", f"{self.training_flows:,}")
        survey = self._survey

        def batches() -> Iterator[list[NDArray[np.float64]]]:
            for chunk, rows in survey.store.marked(survey.training):
                subclass = self._subclass_of_code[survey.labels.codes[chunk.rows][rows]]
                columns = [encode(survey.store.cells(chunk, f.name), f, rows) for f in features]
                fold = 0 if survey.folds is None else survey.folds[chunk.rows][rows].astype(np.intp)
                # One number holds both, so that rows of different folds are not merged.
                yield [*columns, (fold * len(self.subclasses) + subclass).astype(np.float64)]

        grouped = group(batches(), len(features), self.seed)
        fold, subclass = np.divmod(grouped.y, len(self.subclasses))
        y = self._class_of_subclass[subclass]
        return Rows(
            grouped.X, y, grouped.weight, subclass, fold=None if survey.folds is None else fold
        )

    def held_out(
        self, features: Sequence[Feature], subclass: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Batches of test flows as `read` gives them, with the label as the last column.

        With `subclass`, that is the label as in the files, before `benign` merged any.
        """
        survey = self._survey
        labels = survey.labels.originals if subclass else survey.labels.values
        for chunk, rows in survey.store.marked(survey.held_out):
            data = {}
            for feature in features:
                run = survey.store.cells(chunk, feature.name).take(rows)
                is_text = feature.kind == "category"
                data[feature.name] = (
                    cells.texts(run) if is_text else parse(run, feature.behaviour)[0].astype(float)
                )
            data[self.label] = labels[survey.labels.codes[chunk.rows][rows]]
            yield pd.DataFrame(data, index=rows + chunk.rows.start)


@keywords(DataOptions)
def load(options: DataOptions) -> Dataset:
    """Read labelled flows, hold out test flows, and leave out what would leak the label."""
    return load_dataset(options)


def load_dataset(
    options: DataOptions,
    opener: Opener = open_tables,
    kind: Callable[[Survey, str], Dataset] = Dataset,
) -> Dataset:
    """As `load`. Another source of flows has an `opener` and a `kind` of data set of its own."""
    tables, tests = open_sources(options, opener)
    label = choose_label(tables[0], options.label)
    if label is None:
        raise ValueError(no_label(tables[0]))
    survey = Survey(tables, tests, label, options)
    dataset = kind(survey, label)
    _check_classes(dataset, survey)
    if tests and not dataset.test_flows:
        raise ValueError(
            f"{tests[0].name}: the label column {quoted(label)} is empty in every flow"
        )
    _report(survey, dataset)
    return dataset


def _check_classes(dataset: Dataset, survey: Survey) -> None:
    where = f"{survey.first.name}: the label column {quoted(dataset.label)}"
    if len(dataset.classes) == 0:
        raise ValueError(f"{where} is empty in every flow")
    if len(dataset.classes) == 1:
        is_lost = dataset.split.share and len(np.unique(survey.labels.values)) > 1
        once = f" once flows are held out {dataset.split}" if is_lost else ""
        raise NothingToLearnError(
            f"{where} has only one class{once}, {listed(dataset.classes)}; two are needed"
        )


def _report(survey: Survey, dataset: Dataset) -> None:
    by_reason = defaultdict(list)
    for name, reason in dataset.left_out.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        log.warning("left out %s: %s", listed(names, most=20), reason)
    _report_unseen(survey, dataset)


def _report_unseen(survey: Survey, dataset: Dataset) -> None:
    values = survey.labels.values
    tested = class_counts(survey.labels.codes[survey.held_out], len(values))
    unseen = (tested > 0) & ~np.isin(values, dataset.classes)
    if unseen.any():
        flows, names = f"{tested[unseen].sum():,}", listed(np.unique(values[unseen]))
        log.warning("%s test flows are of a class that no training flow has: %s", flows, names)

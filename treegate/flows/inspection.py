"""Show what was understood of some flows, without learning from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from treegate.flows.columns import encode
from treegate.flows.labels import choose_label, label_candidates
from treegate.flows.sampling import class_counts
from treegate.flows.survey import Opener, Survey, open_sources
from treegate.flows.tables import open_tables
from treegate.flows.values import Feature
from treegate.keywords import keywords
from treegate.options import DataOptions
from treegate.records import Record


@dataclass(frozen=True)
class ColumnSummary:
    """`feature` holds the kind and range, also of a column left out; None if it cannot be one."""

    name: str
    role: Literal["feature", "label", "left out"]
    reason: str | None
    supply: str | None
    feature: Feature | None


@dataclass(frozen=True)
class Inspection(Record):
    """`classes` counts each label's flows, most first, test flows included.

    `repeats` counts the flows that equal an earlier one in the label and every eligible feature.
    """

    files: tuple[str, ...]
    layout: str | None
    rows: int
    repeats: int
    label: str | None
    label_candidates: tuple[str, ...]
    classes: Mapping[Any, int]
    benign: Any
    columns: tuple[ColumnSummary, ...]

    def shown(self) -> dict[str, Any]:
        classes = [{"label": label, "flows": flows} for label, flows in self.classes.items()]
        return vars(self) | {"classes": classes}


@keywords(DataOptions)
def inspect(options: DataOptions) -> Inspection:
    """Read flows as `load` does. They may have one class, or no label at all."""
    return inspect_sources(options)


def inspect_sources(options: DataOptions, opener: Opener = open_tables) -> Inspection:
    """As `inspect`. Another source of flows has an `opener` of its own."""
    tables, tests = open_sources(options, opener)
    survey = Survey(tables, tests, choose_label(tables[0], options.label), options)
    columns = tuple(_summary(survey, name) for name in survey.columns)
    labels = survey.labels
    classes: Counter[Any] = Counter()
    counts = class_counts(labels.codes, len(labels.values))
    for label, flows in zip(labels.values.tolist(), counts.tolist(), strict=True):
        classes[label] += flows
    features = [column.feature for column in columns if column.role == "feature" and column.feature]
    return Inspection(
        files=tuple(survey.files),
        layout=survey.layout.title,
        rows=survey.store.flows,
        repeats=_count_repeats(survey, features),
        label=survey.label,
        label_candidates=tuple(label_candidates(tables[0])),
        classes=dict(classes.most_common()),
        benign=labels.benign,
        columns=columns,
    )


def _summary(survey: Survey, name: str) -> ColumnSummary:
    if name == survey.label:
        return ColumnSummary(name, "label", None, None, None)
    reason, supply = survey.left_out.get(name), survey.field(name).supply
    feature = survey.profile(name).feature
    return ColumnSummary(name, "left out" if reason else "feature", reason, supply, feature)


def _count_repeats(survey: Survey, features: Sequence[Feature]) -> int:
    """By a 64-bit hash of each flow, so that it takes 8 bytes a flow."""
    # The last entry serves the code of an empty label, -1.
    classes = np.append(pd.factorize(survey.labels.values)[0], -1).astype(np.uint64)
    hashes = classes[survey.labels.codes]
    for chunk in survey.store.chunks:
        for feature in features:
            values = encode(survey.store.cells(chunk, feature.name), feature, slice(None))
            hashes[chunk.rows] = pd.util.hash_array(hashes[chunk.rows]) ^ values.view(np.uint64)
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))

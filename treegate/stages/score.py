"""Scoring a design on the held-out flows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows import Dataset, Feature, Rows
from treegate.flows.keys import fingerprints
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.ports import category_codes
from treegate.results.scores import Scores

type Coded = NDArray[np.float64]


def score(
    design: Design, dataset: Dataset, features: Sequence[Feature], training: Rows
) -> Scores | None:
    """`None` if no flow was held out. `training` has the codes of the features' categories."""
    if not dataset.test_flows:
        return None
    names = _port_names(design, features)

    def code(batch: pd.DataFrame) -> Coded:
        return design.interface.code(batch.rename(columns=names))

    labels = design.interface.classes
    return score_model(code, design.verdicts, labels, dataset, features, training)


def score_model(
    code: Callable[[pd.DataFrame], Coded],
    judge: Callable[[Coded], NDArray[np.intp]],
    labels: tuple[Label, ...],
    dataset: Dataset,
    features: Sequence[Feature],
    training: Rows,
) -> Scores:
    """Score any model: `code` turns test flows into its rows, and `judge` those into verdicts."""
    classes = pd.Index(labels)
    confusion = np.zeros((len(classes) + 1, len(classes)), dtype=np.int64)
    seen = pd.Index(fingerprints(training.X.T, len(training.X))).unique()
    novel_flows = novel_correct = 0
    unseen: Counter[str] = Counter()
    benign = None if dataset.benign is None else classes.tolist().index(dataset.benign)
    packets = dataset.meter.packets if dataset.meter and benign is not None else None
    first_alarms = np.zeros((len(confusion), packets or 0), dtype=np.int64)
    is_merged = len(dataset.subclasses) > len(dataset.classes)
    originals = dataset.held_out((), subclass=True) if is_merged else None
    flagged, attacks = Counter[str](), Counter[str]()
    for batch in dataset.held_out(features):
        rows = code(batch)
        truth, verdicts = classes.get_indexer(pd.Index(batch[dataset.label])), judge(rows)
        if packets:
            first, place = _first_alarms(batch.index.to_numpy(), verdicts != benign)
            np.add.at(first_alarms, (truth[first], place), 1)
        # A flow from captures has a row for each packet. All else is of its last.
        last = ~batch.index.duplicated(keep="last")
        batch, truth, verdicts = batch[last], truth[last], verdicts[last]
        np.add.at(confusion, (truth, verdicts), 1)
        if originals:
            kinds = next(originals)[dataset.label][last]
            attacks.update(map(str, kinds[truth != benign]))
            flagged.update(map(str, kinds[(truth != benign) & (verdicts != benign)]))
        unseen.update(map(str, batch[dataset.label][truth < 0]))
        # Not by `rows`: a port gives one code to all the categories that its model treats alike.
        hashes = fingerprints(coded(features, batch).T, len(batch))
        novel = seen.get_indexer(pd.Index(hashes)) < 0
        novel_flows += int(novel.sum())
        novel_correct += int((truth == verdicts)[novel].sum())
    merged = {name: [flagged[name], attacks[name]] for name in sorted(attacks)}
    alarms = first_alarms.tolist() if packets else ()
    return Scores(
        labels, benign, confusion, novel_flows, novel_correct, dict(unseen), alarms, merged
    )


def _first_alarms(
    flow: NDArray[np.intp], flagged: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each flow's first flagged row, if any, and that row's place in it. `flow` ascends."""
    rows = np.flatnonzero(flagged)
    first = rows[np.unique(flow[rows], return_index=True)[1]]
    return first, first - np.searchsorted(flow, flow[first])


def held_out(
    design: Design, dataset: Dataset, features: Sequence[Feature]
) -> Iterator[pd.DataFrame]:
    """The test flows under the design's names, which may be spelled as another file had them."""
    names = _port_names(design, features)
    return (batch.rename(columns=names) for batch in dataset.held_out(features))


def coded(features: Sequence[Feature], batch: pd.DataFrame) -> Coded:
    """Test flows in the form that training rows have."""
    columns = [
        category_codes(f.categories, batch[f.name]) if f.kind == "category" else batch[f.name]
        for f in features
    ]
    return np.column_stack(columns).astype(np.float64).clip(-FLOAT32_MAX, FLOAT32_MAX)


def _port_names(design: Design, features: Sequence[Feature]) -> dict[str, str]:
    return {f.name: port.feature for f, port in zip(features, design.interface.inputs, strict=True)}

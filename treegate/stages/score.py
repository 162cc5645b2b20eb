"""Scoring a design on the held-out flows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows import Dataset, Feature, Rows
from treegate.hwgen.bundle.design import Design
from treegate.results.scores import Scores


def score(
    design: Design, dataset: Dataset, features: Sequence[Feature], training: Rows
) -> Scores | None:
    """`None` if no flow was held out."""
    if not dataset.test_flows:
        return None
    classes = pd.Index(design.model.classes_)
    confusion = np.zeros((len(classes) + 1, len(classes)), dtype=np.int64)
    seen = pd.Index(_fingerprints(training.X)).unique()
    novel_flows = novel_correct = 0
    unseen: Counter[str] = Counter()
    for batch in held_out(design, dataset, features):
        rows = design.interface.code(batch)
        truth, verdicts = classes.get_indexer(pd.Index(batch[dataset.label])), design.verdicts(rows)
        np.add.at(confusion, (truth, verdicts), 1)
        unseen.update(map(str, batch[dataset.label][truth < 0]))
        novel = seen.get_indexer(pd.Index(_fingerprints(rows))) < 0
        novel_flows += int(novel.sum())
        novel_correct += int((truth == verdicts)[novel].sum())
    benign = None if dataset.benign is None else classes.tolist().index(dataset.benign)
    labels = design.interface.classes
    return Scores(labels, benign, confusion, novel_flows, novel_correct, dict(unseen))


def held_out(
    design: Design, dataset: Dataset, features: Sequence[Feature]
) -> Iterator[pd.DataFrame]:
    """The test flows under the design's names, which may be spelled as another file had them."""
    names = {
        f.name: port.feature for f, port in zip(features, design.interface.inputs, strict=True)
    }
    return (batch.rename(columns=names) for batch in dataset.held_out(features))


def _fingerprints(rows: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Equal for rows that the model cannot tell apart."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for column in rows.T:
        plain = np.nan_to_num(column.astype(np.float32) + 0, nan=np.inf)
        hashes = pd.util.hash_array(hashes ^ plain.view(np.uint32))
    return hashes

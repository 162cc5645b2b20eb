"""How well a design classifies the held-out flows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows import Dataset, Feature, Rows
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.interface import Label


@dataclass(frozen=True)
class Scores:
    """`confusion[truth, verdict]` counts flows; its last row is for classes unseen in training.

    *Novel* flows have a combination of feature values that no training flow has. A rate is `None`
    where no flow defines it.
    """

    classes: tuple[Label, ...]
    benign: int | None
    confusion: NDArray[np.int64]
    novel_flows: int
    novel_correct: int

    @property
    def flows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.flows)

    @property
    def novel_accuracy(self) -> float | None:
        return _rate(self.novel_correct, self.novel_flows)

    @property
    def support(self) -> list[int]:
        """The test flows of each class."""
        return [int(flows) for flows in self.confusion[:-1].sum(axis=1)]

    @property
    def recall(self) -> list[float | None]:
        return list(map(_rate, self.confusion.diagonal(), self.support, strict=True))

    @property
    def precision(self) -> list[float | None]:
        return list(map(_rate, self.confusion.diagonal(), self.confusion.sum(axis=0), strict=True))

    @property
    def macro_f1(self) -> float:
        """The mean over the classes that have test flows or verdicts."""
        either = self.confusion.sum(axis=0) + self.support
        return float(np.mean(2 * self.confusion.diagonal()[either > 0] / either[either > 0]))

    @property
    def false_alarms(self) -> float | None:
        """The share of benign flows that are taken for attacks."""
        recall = None if self.benign is None else self.recall[self.benign]
        return None if recall is None else 1 - recall

    def to_dict(self) -> dict[str, Any]:
        rates = ("accuracy", "novel_accuracy", "macro_f1", "false_alarms", "recall", "precision")
        counts = {"test_flows": self.flows, "novel_flows": self.novel_flows}
        return {name: getattr(self, name) for name in (*rates, "support")} | counts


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
    for batch in held_out(design, dataset, features):
        rows = design.interface.code(batch)
        truth, verdicts = classes.get_indexer(pd.Index(batch[dataset.label])), design.verdicts(rows)
        np.add.at(confusion, (truth, verdicts), 1)
        novel = seen.get_indexer(pd.Index(_fingerprints(rows))) < 0
        novel_flows += int(novel.sum())
        novel_correct += int((truth == verdicts)[novel].sum())
    benign = None if dataset.benign is None else classes.tolist().index(dataset.benign)
    return Scores(design.interface.classes, benign, confusion, novel_flows, novel_correct)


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


def _rate(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None

"""How well a design classifies the held-out flows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.model.names import Label


@dataclass(frozen=True)
class Scores:
    """`confusion[truth, verdict]` counts flows; its last row is for classes unseen in training.

    `unseen` parts that row by class. *Novel* flows have a combination of feature values that no
    training flow has. A rate is `None` where no flow defines it.

    From captures, each packet has a verdict. The confusion is then of each flow's last, and
    `first_alarms[truth][n]` counts the flows whose first packet to be flagged came after n others.

    Where `benign` merged the attacks into one class, `merged` holds for each of them by name the
    flows that were flagged, and all its flows.
    """

    classes: tuple[Label, ...]
    benign: int | None
    confusion: NDArray[np.int64]
    novel_flows: int
    novel_correct: int
    unseen: Mapping[str, int] = field(default_factory=dict)
    first_alarms: Sequence[Sequence[int]] = ()
    merged: Mapping[str, Sequence[int]] = field(default_factory=dict)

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
        scores = 2 * self.confusion.diagonal()[either > 0] / either[either > 0]
        return float(scores.sum() / (len(scores) + len(self.unseen)))

    @property
    def class_recall(self) -> dict[str, float | None]:
        """By the class's name. A class unseen in training is never found."""
        known = dict(zip(map(str, self.classes), self.recall, strict=True))
        return known | dict.fromkeys(self.unseen, 0.0)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have test flows."""
        return float(np.mean([rate for rate in self.class_recall.values() if rate is not None]))

    @property
    def mcc(self) -> float:
        """Matthews' correlation coefficient, from -1 to 1; 0 if all truths or verdicts are one."""
        verdicts = self.confusion.sum(axis=0) / self.flows
        truths = np.array([*self.support, *self.unseen.values()]) / self.flows
        by_chance = verdicts @ truths[: len(verdicts)]
        spread = math.sqrt((1 - verdicts @ verdicts) * (1 - truths @ truths))
        return float((self.accuracy - by_chance) / spread) if spread else 0.0

    @property
    def false_alarms(self) -> float | None:
        """The share of benign flows that are taken for attacks, at any packet."""
        if self.benign is not None and self.first_alarms:
            return _rate(sum(self.first_alarms[self.benign]), self.support[self.benign])
        recall = None if self.benign is None else self.recall[self.benign]
        return None if recall is None else 1 - recall

    @property
    def detection_after(self) -> dict[int, float]:
        """The share of attack flows that are flagged within 1, 2, 4, ... packets, and in all."""
        if self.benign is None or not self.first_alarms:
            return {}
        attacks = self.flows - self.support[self.benign]
        flagged = np.delete(self.first_alarms, self.benign, axis=0).sum(axis=0).cumsum()
        counts = [*(1 << power for power in range(len(flagged).bit_length())), len(flagged)]
        return {count: float(flagged[count - 1] / attacks) for count in counts if attacks}

    @property
    def detection(self) -> dict[str, float]:
        """The share that is flagged of each attack that `benign` merged."""
        return {name: flagged / flows for name, (flagged, flows) in self.merged.items()}

    @property
    def benign_label(self) -> Label | None:
        return None if self.benign is None else self.classes[self.benign]

    def figures(self) -> dict[str, Any]:
        """What a bundle records."""
        rates = ("accuracy", "novel_accuracy", "macro_f1", "false_alarms", "recall", "precision")
        return {name: getattr(self, name) for name in rates} | {
            "balanced_accuracy": self.balanced_accuracy,
            "mcc": self.mcc,
            "support": self.support,
            "test_flows": self.flows,
            "novel_flows": self.novel_flows,
            "benign": self.benign_label,
            "detection": self.detection or None,
            "detection_after": {str(n): rate for n, rate in self.detection_after.items()} or None,
        }


def attack_class(classes: int, benign: int | None) -> int | None:
    """Of two classes, the one that is not benign, if it is known which that is."""
    return 1 - benign if classes == 2 and benign is not None else None


def _rate(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None

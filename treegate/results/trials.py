"""How a build's flows were split, and what other splits of them give."""

from dataclasses import dataclass
from typing import Any

from treegate.flows.splits import Split
from treegate.results.means import Mean, mean_of, with_margins
from treegate.results.scores import Scores


@dataclass(frozen=True)
class Trial:
    """A plain tree of the core's size and features, on training flows held out by one `rule`."""

    split: str
    rule: str
    accuracy: float
    balanced_accuracy: float


@dataclass(frozen=True)
class Trials:
    """`folds` scores the whole job once for each fold, and `chosen` counts their features.

    `harder` is empty, or holds a random trial and then the harder ones that the columns allow.
    """

    split: Split
    harder: tuple[Trial, ...] = ()
    folds: tuple[Scores, ...] = ()
    chosen: dict[str, int] | None = None

    def mean(self, figure: str) -> Mean | None:
        """Of a figure of `Scores`, over the folds."""
        return mean_of(getattr(scores, figure) for scores in self.folds)

    def figures(self) -> dict[str, Any]:
        """What a bundle records."""
        rates = ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "false_alarms")
        known = {rate: mean for rate in rates if (mean := self.mean(rate))}
        means = {"runs": len(self.folds), "chosen": self.chosen, **with_margins(known)}
        return {
            "split": vars(self.split),
            "harder": list(map(vars, self.harder)) or None,
            "mean": means if self.folds else None,
        }

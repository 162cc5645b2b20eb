"""Feature selections side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from treegate.flows.splits import Split
from treegate.records import Record
from treegate.results.means import Mean, mean_of, times_chosen, with_margins

METRICS = ("accuracy", "precision", "recall", "f1", "auc")
TITLES = dict(zip(METRICS, ("Accuracy", "Precision", "Recall", "F1", "ROC AUC"), strict=True))


@dataclass(frozen=True, eq=False)
class Compared:
    """One fold of a `Comparison`, with the fields that it describes."""

    split: Split
    table: pd.DataFrame
    selections: Mapping[str, tuple[str, ...]]
    training_flows: int
    test_flows: int


@dataclass(frozen=True, eq=False)
class Comparison(Record):
    """What `compare` found, in each of its `folds`."""

    folds: Sequence[Compared]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each `selection` and `model`, with the selection's `k` and the `METRICS`.

        With several folds they are means, each with its 95% interval as in `accuracy_margin`.
        """
        if len(self.folds) == 1:
            return self.folds[0].table
        rows = []
        for (selection, model), runs in self._runs.groupby(["selection", "model"], sort=False):
            row = {"selection": selection, "k": runs["k"].mean(), "model": model}
            rows.append(row | with_margins(_means(runs)))
        return pd.DataFrame(rows)

    @cached_property
    def means(self) -> dict[str, dict[str, Mean]]:
        """Each selection's `k` and `METRICS` in the mean of the models, the most accurate first."""
        by_fold = self._runs.groupby(["selection", "fold"], sort=False)[["k", *METRICS]].mean()
        means = {
            str(selection): _means(runs, "k")
            for selection, runs in by_fold.groupby("selection", sort=False)
        }
        order = sorted(
            means, key=lambda name: (-means[name]["accuracy"].value, means[name]["k"].value)
        )
        return {name: means[name] for name in order}

    def by_model(self, metric: str) -> dict[str, dict[str, Mean]]:
        """One metric of each selection, in the order of `means`, with each of the `models`."""
        found: dict[str, dict[str, Mean]] = {name: {} for name in self.means}
        for row in self.table.to_dict("records"):
            found[row["selection"]][row["model"]] = Mean(row[metric], row.get(f"{metric}_margin"))
        return found

    @property
    def models(self) -> list[str]:
        """The names of the models that scored the selections."""
        return list(dict.fromkeys(self.table["model"]))

    @property
    def selections(self) -> Mapping[str, tuple[str, ...]]:
        """The features of each selection in the first fold. "all" has every eligible one."""
        return self.folds[0].selections

    @property
    def chosen(self) -> dict[str, dict[str, int]]:
        """For each selection, in how many of the folds it took each feature."""
        return {
            name: times_chosen(fold.selections[name] for fold in self.folds)
            for name in self.selections
        }

    @property
    def training_flows(self) -> int:
        """How many flows each model was fitted on, in the first fold."""
        return self.folds[0].training_flows

    @property
    def test_flows(self) -> int:
        """In all folds together."""
        return sum(fold.test_flows for fold in self.folds)

    @property
    def method(self) -> str:
        """How the rates were measured, as a sentence."""
        split, folds = self.folds[0].split, len(self.folds)
        if folds == 1:
            return f"Rates are of {self.test_flows:,} flows, held out {split}."
        return (
            f"Rates are means over {folds} folds, with 95% intervals, "
            f"of flows held out {split.rule}."
        )

    @cached_property
    def _runs(self) -> pd.DataFrame:
        return pd.concat(fold.table.assign(fold=fold.split.fold) for fold in self.folds)

    def shown(self) -> dict[str, Any]:
        names = ("selections", "chosen", "training_flows", "test_flows")
        return {
            "table": self.table.to_dict("records"),
            **{name: getattr(self, name) for name in names},
            "split": self.folds[0].split.kind,
            "folds": len(self.folds),
        }


def _means(runs: pd.DataFrame, *others: str) -> dict[str, Mean]:
    return {name: mean for name in (*others, *METRICS) if (mean := mean_of(runs[name]))}

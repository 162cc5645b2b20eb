"""Feature selections side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from treegate.records import Record

METRICS = ("accuracy", "precision", "recall", "f1", "auc")


@dataclass(frozen=True, eq=False)
class Comparison(Record):
    """What `compare` found."""

    table: pd.DataFrame
    """One row for each `selection` and `model`, with the selection's `k` and the five `METRICS`."""
    selections: Mapping[str, tuple[str, ...]]
    """The features of each selection. The first, "all", has every eligible one."""
    training_flows: int
    """How many flows each model was fitted on."""
    test_flows: int

    def shown(self) -> dict[str, Any]:
        return vars(self) | {"table": self.table.to_dict("records")}

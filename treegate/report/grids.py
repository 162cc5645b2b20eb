"""The shaded tables of a sweep's page."""

from typing import Any

import numpy as np
import pandas as pd

from treegate.report import views
from treegate.results.points import Group, Point
from treegate.results.scores import Scores
from treegate.results.sweep import Sweep


def sweep_grids(sweep: Sweep) -> dict[str, Any]:
    """`recall` and `chosen` map a row's name to its value in each of the `columns`, or `None`."""
    recall = {group.name: group.class_recall for group in sweep.rows}
    classes = sorted({label for own in recall.values() for label in own})
    chosen = [group.chosen for group in sweep.groups]
    return {
        "columns": list(recall),
        "recall": {
            label: [(mean := own.get(label)) and mean.value for own in recall.values()]
            for label in classes
        },
        "chosen": {name: [own.get(name) for own in chosen] for name in sweep.chosen},
        "confusion": sweep.recommended_group and views.confusion(_summed(sweep.recommended_group)),
    }


def _summed(group: Group[Point]) -> Scores:
    """The runs' confusion matrices in one. A run may have been trained on fewer classes."""
    classes = pd.Index(sorted({label for point in group.points for label in point.classes}))
    total = np.zeros((len(classes) + 1, len(classes)), np.int64)
    for point in group.points:
        verdicts = classes.get_indexer(pd.Index(point.classes))
        truths = np.append(verdicts, -1)[: len(point.confusion)]
        total[np.ix_(truths, verdicts)] += point.confusion
    return Scores(tuple(classes), None, total, 0, 0)

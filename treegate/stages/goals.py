"""Holding a core to its goals, above all on the held-out flows, which had no part in its choice."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from treegate.flows import Dataset, Rows
from treegate.flows.names import quoted
from treegate.options import FitOptions
from treegate.results.scores import Scores
from treegate.stages.fit import recall_goals

# A goal is clearly missed if a core that just met it would do so badly with at most this chance.
CLEARLY = 1e-4


@dataclass(frozen=True)
class _Goal:
    """The `rate` of `what` on so many held-out `flows`, beside the least or the most `wanted`."""

    what: str
    rate: float
    wanted: float
    flows: int
    is_cap: bool = False

    @property
    def is_clearly_missed(self) -> bool:
        mistaken = self.rate if self.is_cap else 1 - self.rate
        allowed = self.wanted if self.is_cap else 1 - self.wanted
        mistakes = math.floor(round(mistaken * self.flows, 6))
        return mistakes > 0 and bool(bdtrc(mistakes - 1, self.flows, allowed) < CLEARLY)


def missed_goals(scores: Scores | None, dataset: Dataset, options: FitOptions) -> tuple[str, ...]:
    """A line for each goal that the held-out flows clearly miss."""
    if scores is None:
        return ()
    return tuple(
        f"{g.rate:.2%} {g.what} on {g.flows:,} held-out flows, against a goal of {g.wanted:.2%}"
        for g in _goals(scores, dataset, options)
        if g.is_clearly_missed
    )


def missed_in_training(
    wrong: NDArray[np.bool_], rows: Rows, dataset: Dataset, options: FitOptions
) -> str | None:
    """The first goal that a model misses even on its training rows, where it gets some `wrong`."""
    ever_wrong = wrong
    if rows.group is not None:  # any packet of a flow can be a false alarm; all else is of its last
        by_flow = pd.Series(wrong).groupby(rows.group)
        ever_wrong, wrong = (by_flow.transform(how).to_numpy() for how in ("any", "last"))
    labels = dataset.classes[rows.y]

    def right(among: NDArray[np.bool_] | slice) -> float:
        return float(np.average(~wrong[among], weights=rows.weight[among]))

    if (cap := options.max_false_alarms) is not None:
        benign = labels == dataset.benign
        if (rate := np.average(ever_wrong[benign], weights=rows.weight[benign])) > cap:
            return f"{rate:.2%} false alarms, against a goal of {cap:.2%}"
    floors = []
    if options.min_accuracy is not None:
        by_class = [right(rows.y == code) for code in np.unique(rows.y)]
        accuracy = float(np.mean(by_class)) if options.class_weight else right(slice(None))
        floors.append(("accuracy", accuracy, options.min_accuracy))
    kinds = dataset.subclasses[rows.y if rows.subclass is None else rows.subclass].astype(str)
    for name, goal in recall_goals(dataset, options).items():
        members = kinds == name if name in kinds else labels.astype(str) == name
        floors += [(f"recall of {quoted(name)}", right(members), goal)] if members.any() else []
    for what, reached, goal in floors:
        if reached < goal:
            return f"{reached:.2%} {what}, against a goal of {goal:.2%}"
    return None


def _goals(scores: Scores, dataset: Dataset, options: FitOptions) -> Iterator[_Goal]:
    cap, accuracy = options.max_false_alarms, options.min_accuracy
    if cap is not None and scores.benign is not None and scores.false_alarms is not None:
        benign_flows = scores.support[scores.benign]
        yield _Goal("false alarms", scores.false_alarms, cap, benign_flows, is_cap=True)
    if accuracy is not None and options.class_weight is None:
        yield _Goal("accuracy", scores.accuracy, accuracy, scores.flows)
    elif accuracy is not None:
        # A mean of recalls is as sure as if each class had the harmonic mean of their flows.
        tested = [flows for flows in (*scores.support, *scores.unseen.values()) if flows]
        flows = round(len(tested) ** 2 / sum(1 / flows for flows in tested))
        yield _Goal("balanced accuracy", scores.balanced_accuracy, accuracy, flows)
    by_class = zip(scores.classes, scores.confusion.diagonal(), scores.support, strict=True)
    counts = {str(label): (int(right), flows) for label, right, flows in by_class}
    for name, recall in recall_goals(dataset, options).items():
        right, flows = scores.merged.get(name) or counts.get(name) or (0, 0)
        if flows:
            yield _Goal(f"recall of {quoted(name)}", right / flows, recall, flows)

"""A data set whose rows are flow prefixes: a flow as the detector sees it after each packet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from treegate import flows
from treegate.captures.table import FIRST_PACKETS, steps_of
from treegate.flows.names import quoted
from treegate.flows.store import Store
from treegate.flows.survey import Survey
from treegate.hwgen.meter.features import FEATURES, Settings
from treegate.hwgen.meter.folding import Folding, Steps

_MOST_TRAINING_ROWS = 1_000_000
_AT_LAST = 0.75  # of an attack's weight goes to its last prefix, and the rest to all alike


class Prefixes(flows.Dataset):
    """Flows are labelled, split and sampled whole, as those of a flow file are. Only then does
    each become its prefixes, so no flow is ever on both sides of a split.

    `packets` holds the `first_packets` of every flow of the survey, in its order.
    """

    def __init__(self, survey: Survey, label: str, settings: Settings, packets: Store) -> None:
        self.meter, self._settings, self._packets = settings, settings, packets
        super().__init__(survey, label)

    def select(self, names: Iterable[str]) -> tuple[flows.Feature, ...]:
        """As the meter declares them, at their full widths."""
        features = []
        for feature in super().select(names):
            if feature.name not in FEATURES:
                raise ValueError(f"{quoted(feature.name)} is no feature that the meter measures")
            declared = FEATURES[feature.name]
            largest, bits = declared.largest(self._settings), declared.bits(self._settings)
            features.append(replace(feature, low=0.0, high=float(largest), width=bits))
        return tuple(features)

    def sample(self, limit: int = 200_000, features: Sequence[flows.Feature] = ()) -> flows.Rows:
        """At most about `limit` prefixes of training flows. They share their flow's weight."""
        most_flows = max(limit // (self._settings.packets or 1), 1)
        whole = super().sample(most_flows, features)
        steps = self._steps(self._survey.sample(most_flows)[0])
        flow = steps["flow"].astype(np.intp)
        of_flow = {name: each[flow] for name, each in vars(whole).items() if each is not None}
        rows = replace(flows.Rows(**of_flow), group=flow)
        names = [feature.name for feature in features or self.features]
        for name, values in self._folded(steps, names).items():
            rows.X[:, names.index(name)] = values
        is_attack = (self.classes != self.benign)[rows.y] & (self.benign is not None)
        return replace(rows, weight=rows.weight * _shares(flow, is_attack))

    def training(self, features: Sequence[flows.Feature]) -> flows.Rows:
        return self.sample(_MOST_TRAINING_ROWS, features)

    def held_out(
        self, features: Sequence[flows.Feature], subclass: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Every prefix of the test flows, in order. The index is the flow's, so it repeats."""
        for whole in super().held_out(features, subclass):
            steps = self._steps(whole.index.to_numpy())
            folded = self._folded(steps, [feature.name for feature in features])
            columns = {name: values.astype(float) for name, values in folded.items()}
            yield whole.iloc[steps["flow"]].assign(**columns)

    def _folded(self, steps: Steps, names: Sequence[str]) -> dict[str, NDArray[np.int64]]:
        """The features after each step. Those of the flow's key never change, and are left out."""
        folding = Folding(self._settings, names)
        return folding.columns(folding.trace(steps))

    def _steps(self, numbers: NDArray[Any]) -> Steps:
        """The first packets of the flows with these ascending numbers."""
        found = []
        for chunk in self._packets.chunks:
            start, end = np.searchsorted(numbers, [chunk.rows.start, chunk.rows.stop])
            if start < end:
                cells = self._packets.cells(chunk, FIRST_PACKETS)
                found.append(cells.take(numbers[start:end] - chunk.rows.start))
        return steps_of(pa.concat_arrays(found))


def weighed_for_a_cap(rows: flows.Rows, benign: int) -> flows.Rows:
    """Rows in which a benign flow's first prefix weighs as the whole flow. Whole flows stay.

    Flagging it is a whole false alarm. A tree under a cap must often let it pass, and then needs
    the features that tell what came after.
    """
    if rows.group is None:
        return rows
    is_first = np.append(True, rows.group[1:] != rows.group[:-1])
    whole = np.bincount(rows.group, rows.weight)[rows.group]
    return replace(rows, weight=np.where(is_first & (rows.y == benign), whole, rows.weight))


def _shares(flow: NDArray[np.intp], is_attack: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each prefix's share of its flow's weight.

    Any verdict on a benign flow can be a false alarm, so its prefixes share alike. An attack need
    only be caught by its last, so a tree may wait for a packet that settles the matter.
    """
    is_last = np.append(flow[1:] != flow[:-1], True)
    at_last = _AT_LAST * is_attack
    return np.asarray((1 - at_last) / np.bincount(flow)[flow] + at_last * is_last)

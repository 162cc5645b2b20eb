"""Fitting and measuring one point, in whichever process joblib chooses."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from treegate.flows import Dataset, Feature, Rows
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import Target, find_target
from treegate.hwgen.cost.timing import clock_rate
from treegate.options import TrainOptions
from treegate.stages.train import Trained, train

_TIMED_FLOWS, _TIMINGS = 100_000, 3


@dataclass(frozen=True)
class Measured:
    """`figures` are plain values, named as the fields of a `Point`."""

    trained: Trained
    figures: dict[str, Any]


class Extract(Dataset):
    """A data set's flows for one choice of features, held in memory so that they can travel."""

    def __init__(self, dataset: Dataset, chosen: Sequence[Feature]) -> None:
        # Only the private attributes lead to the files.
        for name, value in vars(dataset).items():
            if not name.startswith("_"):
                setattr(self, name, value)
        self.chosen = chosen
        self._training, self._held_out = dataset.training(chosen), list(dataset.held_out(chosen))
        self._subclassed = list(dataset.held_out(chosen[:0], subclass=True))

    def training(self, features: Sequence[Feature]) -> Rows:
        return self._training

    def held_out(
        self, features: Sequence[Feature], subclass: bool = False
    ) -> Iterator[pd.DataFrame]:
        return iter(self._subclassed if subclass else self._held_out)


def measure_point(flows: Extract, options: TrainOptions, estimate: bool, timing: bool) -> Measured:
    """Fit a core and count its cells, or else `estimate` them. `timing` also routes it."""
    trained = train(flows, flows.chosen, options)
    design = trained.design
    figures = {
        "input_bits": sum(field.width for field in design.interface.fields),
        "needed_bits": sum(need.bits for need in design.needs),
        "leaves": design.leaves,
        **_cost(design, find_target(options.target), estimate, timing),
        **_detector_cost(design, find_target(options.target), estimate),
        "latency": design.interface.latency,
        "software_flows_per_second": _software_rate(design, next(flows.held_out(flows.chosen))),
    }
    return Measured(trained, figures)


def _cost(design: Design, device: Target, estimate: bool, timing: bool) -> dict[str, Any]:
    if estimate:
        unknown = dict.fromkeys(("flip_flops", "slices", "block_rams", "mhz"))
        return {"luts": design.engine.estimate(device.lut_size), "estimated": True, **unknown}
    mhz = clock_rate(design.core, design.interface.core_name, device) if timing else None
    area = design.engine.count(design.core, device)
    slices = device.slices(area.luts, area.flip_flops)
    return {**asdict(area), "slices": slices, "estimated": False, "mhz": mhz}


def _detector_cost(design: Design, device: Target, estimate: bool) -> dict[str, int]:
    if design.detector is None:
        return {}
    figures = {"slot_bits": design.detector.slot.bits}
    if not estimate:
        area = count_cells(*design.whole_detector, device)
        figures |= {"detector_luts": area.luts, "detector_block_rams": area.block_rams}
    return figures


def _software_rate(design: Design, flows: pd.DataFrame) -> int:
    """The flows that scikit-learn classifies in a second of one core."""
    rows = design.interface.code(flows)
    rows, seconds = np.resize(rows, (_TIMED_FLOWS, rows.shape[1])), []
    for _ in range(_TIMINGS):
        start = time.thread_time()
        design.verdicts(rows)
        seconds.append(time.thread_time() - start)
    return round(len(rows) / min(seconds))

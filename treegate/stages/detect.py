"""A detector for a core that was learned from captures, and its verdicts on captures."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.captures.finding import find_captures, holds_captures
from treegate.captures.reading import read_frames
from treegate.flows import Dataset
from treegate.flows.files import InputFile
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.meter.flows import features_so_far
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.packets import parse
from treegate.hwgen.meter.plan import NO_CLASS, Mark, Plan, slot_for
from treegate.hwgen.meter.slot import Slot
from treegate.hwgen.meter.twin import Twin
from treegate.keywords import Source
from treegate.options import DetectorOptions, ReadOptions
from treegate.results.detector import TableEffect

log = logging.getLogger(__name__)

#: Captures, each as batches of frames.
type Captures = Iterable[Iterable[Frames]]

# A build replays captures until it has sent this many frames. `verify` takes any number.
BUILD_FRAMES = 500_000


@dataclass(frozen=True)
class _Reread:
    """A capture that is read afresh for each walk through its frames."""

    file: InputFile

    def __iter__(self) -> Iterator[Frames]:
        return iter(read_frames(self.file))


def check_detector(dataset: Dataset, options: DetectorOptions, running: Design | None) -> None:
    """Refuse, before fitting, flows that the detector asked for could not measure."""
    if dataset.meter:
        Slot((), dataset.meter)  # for its refusals
    elif given := options.given(DetectorOptions):
        raise ValueError(
            f"`{min(given)}` sizes a detector, which is built only from captures, "
            "or from a Parquet file that was metered with `packets`"
        )
    plan = running.detector if running else None
    if plan and plan.slot.settings != dataset.meter:
        raise ValueError(
            f"the running detector measures with `packets={plan.slot.packets}` and "
            f"`idle={plan.slot.settings.idle:g}`; give captures, and those settings"
        )


def add_detector(design: Design, dataset: Dataset, options: DetectorOptions) -> Design:
    """The design with a detector, if its flows are prefixes that our own meter measured."""
    settings, interface = dataset.meter, design.interface
    if settings is None:
        return design
    classes = interface.classes
    benign = classes.index(dataset.benign) if dataset.benign in classes else NO_CLASS
    slot = slot_for(interface, design.trees, settings)
    return design.with_detector(Plan(slot, options.bus, options.slots, benign))


def read_captures(source: Source | None, design: Design, options: ReadOptions) -> Captures | None:
    """The captures in `source` for a design's detector, or None if it holds flows."""
    if source is None or not holds_captures(source, preferred=design.detector is not None):
        return None
    if design.detector is None:
        raise ValueError("the bundle has no detector, since it was not built from captures")
    options.check_for_captures()
    return [_Reread(file) for file in find_captures(source)]


def measured_flows(design: Design, captures: Captures) -> pd.DataFrame:
    """The distinct rows of features that a design's detector gives its core."""
    assert design.detector
    names = list(design.interface.columns)
    found = pd.DataFrame(columns=names, dtype=np.int64)
    for capture in captures:
        twin = Twin(design.detector)
        parts = (pd.DataFrame(twin.read(frames).features, columns=names) for frames in capture)
        found = pd.concat([found, *(part.drop_duplicates() for part in parts)])
    return found.drop_duplicates(ignore_index=True)


def sample_captures(source: Source, design: Design) -> list[list[Frames]]:
    """The first `BUILD_FRAMES` frames of what a design was trained on, if that was captures."""
    if design.detector is None or not holds_captures(source, preferred=True):
        return []
    captures: list[list[Frames]] = []
    room = BUILD_FRAMES
    for file in find_captures(source):
        captures.append([])
        for frames in read_frames(file, warn=log.debug):  # training has given the warnings
            captures[-1].append(frames.head(room))
            room -= len(captures[-1][-1])
            if not room:
                return captures
    return captures


def frame_verdicts(design: Design, captures: Captures) -> Iterator[NDArray[np.intp]]:
    """The index of each frame's class, as the detector gives it. A reset precedes each capture."""
    plan = design.detector
    assert plan
    for capture in captures:
        twin = Twin(plan)
        for frames in capture:
            yield twin.read(frames).user(design.verdicts, plan.unjudged_class) % (1 << min(Mark))


def table_effect(design: Design, captures: Captures) -> TableEffect | None:
    """The detector's verdicts beside those from the training meter; None without a packet."""
    plan, counts = design.detector, np.zeros(3, int)
    for capture in captures:
        assert plan
        packets = np.concatenate([parse(frames) for frames in (Frames.of([], []), *capture)])
        readings = Twin(plan).read_packets(packets)
        if readings.judged.any():
            exact = features_so_far(packets[readings.judged], plan.slot.settings)
            rows = np.stack([exact[name] for name in design.interface.columns], axis=1)
            ideal, real = (design.verdicts(x.astype(np.float64)) for x in (rows, readings.features))
            counts += len(real), (~readings.tracked).sum(), (ideal != real).sum()
    return TableEffect(*counts.tolist()) if counts[0] else None

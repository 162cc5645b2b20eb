"""Meter captures side by side, each into a part of the flow table on disk."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from joblib.parallel import LokyBackend, get_active_backend

from treegate.captures.finding import folder_label
from treegate.captures.reading import read_frames
from treegate.captures.rules import NO_RULE, Rules
from treegate.captures.table import rows_of, schema_of
from treegate.flows.files import InputFile
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.flows import measure
from treegate.hwgen.meter.packets import Packets, Status, parse
from treegate.rank.jobs import run

log = logging.getLogger(__name__)

# Starting a worker process takes as long as metering this many bytes of small packets.
_WORTH_A_PROCESS = 50 << 20
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


@dataclass
class Tally:
    """What one capture held.

    Of its `frames`, those that are `not_ip`, `short` or `malformed` belong to no flow.
    `steps_back` counts the frames whose time is before that of the frame before.
    """

    file: str
    frames: int = 0
    not_ip: int = 0
    short: int = 0
    malformed: int = 0
    steps_back: int = 0
    flows: int = 0
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Part:
    """One capture's rows, in a file at `path`. `taken` counts its flows by index of rule."""

    capture: InputFile
    path: Path
    tally: Tally
    taken: Counter[int]

    def batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self.path)) as stream:
            yield from pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False))


@contextmanager
def metered(
    captures: Sequence[InputFile], settings: Settings, rules: Rules | None
) -> Iterator[list[Part]]:
    """A part for each capture, made on joblib's workers. Their files last as long as the block.

    Without `rules`, a flow's label is the name of its capture's folder.
    """
    log.info("Metering %s capture(s)", f"{len(captures):,}")
    with TemporaryDirectory(prefix="treegate-") as folder:
        jobs = [
            partial(_meter, file, Path.cwd(), Path(folder, str(number)), settings, rules)
            for number, file in enumerate(captures)
        ]
        sizes = [path.stat().st_size for path in {file.path for file in captures}]
        is_small = sum(sizes) * (1 - 1 / len(jobs)) < _WORTH_A_PROCESS
        stays_here = is_small and isinstance(get_active_backend()[0], LokyBackend)
        parts = []
        for part, content in [job() for job in jobs] if stays_here else run(jobs, "processes"):
            if content is not None:
                part.path.write_bytes(content)
            for warning in part.tally.warnings:
                log.warning("%s", warning)
            parts.append(part)
        yield parts


def _meter(
    capture: InputFile, home: Path, path: Path, settings: Settings, rules: Rules | None
) -> tuple[Part, bytes | None]:
    """Meter one capture, whose path starts from `home`.

    A worker on another machine has no folder for `path`, so it returns the content instead.
    """
    part, schema = Part(capture, path, Tally(str(capture)), Counter()), schema_of(settings)
    file = capture if home == Path.cwd() else InputFile(home / capture.path, capture.member)
    labels = pa.array(map(_as_text, rules.labels if rules else [folder_label(file)]))
    memory = None if path.parent.is_dir() else pa.BufferOutputStream()
    with pa.ipc.new_stream(memory or str(path), schema, options=_COMPRESSED) as writer:
        for flows in measure(_counted_packets(file, part.tally), settings):
            taken = rules.match(flows.records) if rules else np.zeros(len(flows.records), np.int64)
            indices, counts = np.unique(taken, return_counts=True)
            part.taken.update(dict(zip(indices.tolist(), counts.tolist(), strict=True)))
            part.tally.flows += len(taken)
            own_labels = labels.take(pa.array(taken, mask=taken == NO_RULE))
            writer.write_batch(rows_of(flows, str(capture), own_labels, schema))
    return part, memory and memory.getvalue().to_pybytes()


def _as_text(name: str) -> str:
    """A folder's name need not be UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _counted_packets(file: InputFile, tally: Tally) -> Iterator[Packets]:
    previous = 0
    for frames in read_frames(file, tally.warnings.append):
        packets = parse(frames)
        counts = np.bincount(packets["status"], minlength=len(Status)).tolist()
        tally.frames += len(frames)
        tally.not_ip += counts[Status.NOT_IP]
        tally.short += counts[Status.SHORT]
        tally.malformed += counts[Status.MALFORMED]
        tally.steps_back += int(np.count_nonzero(np.diff(frames.time, prepend=previous) < 0))
        previous = frames.time[-1]
        yield packets

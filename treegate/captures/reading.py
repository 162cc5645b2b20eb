"""From capture files to Ethernet frames. libpcap reads the records."""

import logging
import os
import select
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from treegate.captures.links import as_ethernet, check_link
from treegate.flows.files import InputFile
from treegate.hwgen.meter.features import MICROSECONDS
from treegate.hwgen.meter.frames import Frames
from treegate.keywords import File

log = logging.getLogger(__name__)

# pcap in microseconds, in nanoseconds and as modified for Linux, in either byte order; pcapng.
_MAGICS = {
    magic.to_bytes(4, order)
    for magic in (0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34, 0x0A0D0D0A)
    for order in ("big", "little")
}
_BATCH = 4096
_HEAD_BYTES = 1 << 22
_YEAR_10000 = 253_402_300_799  # in seconds since 1970; no date can be written after it


def is_capture(file: InputFile) -> bool:
    """Whether the content, once decompressed, starts as pcap or pcapng does."""
    with file.open() as stream:
        return stream.read(4) in _MAGICS


def read_frames(
    capture: InputFile | File, warn: Callable[[str], object] = log.warning
) -> Iterator[Frames]:
    """A capture's frames, in batches. Linux cooked and raw IP frames get an Ethernet header.

    A file that stops within a packet gives the packets before it, and a message to `warn`. Other
    damage, and another link type, raise `ValueError`.
    """
    file = capture if isinstance(capture, InputFile) else InputFile(Path(capture))
    if not is_capture(file):
        raise ValueError(f"{file} is not a pcap or pcapng capture")
    libpcap, count = _libpcap(), 0
    try:
        with _decompressed(file) as path, libpcap.open_offline(path) as records:
            link = int(records.datalink())
            check_link(link, file)
            for frames in _batches(records):
                count += len(frames)
                yield as_ethernet(frames, link)
    except libpcap.Error as error:
        if count and "truncated" in error.msg:
            warn(f"{file} is cut short; read its first {count:,} packets")
        elif "different from" in error.msg:
            raise ValueError(
                f"{file} mixes interfaces of different link types or snapshot lengths; save each "
                "interface as a pcap file of its own"
            ) from None
        else:
            raise ValueError(f"{file} is damaged after {count:,} packets: {error.msg}") from None


def _libpcap() -> Any:
    try:
        import cypcap
    except ImportError:
        raise ValueError(
            "reading captures needs cypcap: install libpcap's headers, then run pip install cypcap"
        ) from None
    return cypcap


def _batches(records: Any) -> Iterator[Frames]:
    """The records before an error are given first."""
    while True:
        frames, times, wire, damage = [], [], [], None
        try:
            for header, frame in islice(records, _BATCH):
                frames.append(frame)
                times.append(header.ts)
                wire.append(header.len)
        except _libpcap().Error as error:
            damage = error
        if frames:
            yield Frames.of(frames, _microseconds(times), wire)
        if damage:
            raise damage
        if len(frames) < _BATCH:
            return


def _microseconds(times: list[float]) -> NDArray[np.int64]:
    """A double holds a time to well within a microsecond, so rounding restores it."""
    fraction, seconds = np.modf(np.clip(times, 0, _YEAR_10000))
    whole: NDArray[np.int64] = seconds.astype(np.int64) * MICROSECONDS
    return whole + np.rint(fraction * MICROSECONDS).astype(np.int64)


@contextmanager
def _decompressed(file: InputFile) -> Iterator[str]:
    """A path at which libpcap finds the content: the file's own, a small copy's, or a pipe's."""
    with file.path.open("rb") as stream:
        plain = stream.read(4) in _MAGICS
    if plain:
        yield os.fspath(file.path.absolute())
        return
    with file.open() as content, NamedTemporaryFile(prefix="treegate-") as copy:
        head = content.read(_HEAD_BYTES)
        copy.write(head)
        copy.flush()
        if len(head) < _HEAD_BYTES:
            yield copy.name
            return
        # cypcap stops all threads while it opens a file. So the file's header must lie within
        # the head, which this checks, and the head must be on its way through the pipe by then.
        _libpcap().open_offline(copy.name).close()
        with _piped(head, content) as path:
            yield path


@contextmanager
def _piped(head: bytes, rest: IO[bytes]) -> Iterator[str]:
    """The path of a pipe that a thread has begun to fill."""

    def feed() -> None:
        with suppress(BrokenPipeError), os.fdopen(inlet, "wb") as pipe:  # if libpcap stops early
            pipe.write(head)
            shutil.copyfileobj(rest, pipe, _HEAD_BYTES)

    outlet, inlet = os.pipe()
    with ThreadPoolExecutor(1) as thread:
        feeding = thread.submit(feed)
        try:
            select.select([outlet], [], [])
            yield f"/dev/fd/{outlet}"
        finally:
            os.close(outlet)
            feeding.result()

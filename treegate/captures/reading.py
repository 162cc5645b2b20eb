"""From capture files to Ethernet frames. libpcap reads the records."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from treegate.captures.libpcap import LibpcapError, Records
from treegate.captures.links import LINKS, as_ethernet
from treegate.flows.files import InputFile
from treegate.hwgen.meter.frames import Frames
from treegate.keywords import File

log = logging.getLogger(__name__)

# pcap in microseconds, in nanoseconds and as modified for Linux, in either byte order; pcapng.
_MAGICS = {
    magic.to_bytes(4, order)
    for magic in (0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34, 0x0A0D0D0A)
    for order in ("big", "little")
}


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
    count = 0
    try:
        with _decompressed(file) as path, closing(Records(path)) as records:
            if records.link not in LINKS:
                raise ValueError(
                    f"{file} has the link type {records.link_name}; "
                    "only Ethernet, Linux cooked and raw IP are read"
                )
            for frames in records.batches():
                count += len(frames)
                yield as_ethernet(frames, records.link)
    except LibpcapError as error:
        if count and "truncated" in str(error):
            warn(f"{file} is cut short; read its first {count:,} packets")
        elif "different from" in str(error):
            raise ValueError(
                f"{file} mixes interfaces of different link types or snapshot lengths; save each "
                "interface as a pcap file of its own"
            ) from None
        else:
            raise ValueError(f"{file} is damaged after {count:,} packets: {error}") from None


@contextmanager
def _decompressed(file: InputFile) -> Iterator[str]:
    """A path at which libpcap finds the content: the file's own, or a pipe's."""
    with file.path.open("rb") as stream:
        plain = stream.read(4) in _MAGICS
    if plain:
        yield os.fspath(file.path.absolute())
        return

    def feed() -> None:
        with (
            suppress(BrokenPipeError),
            os.fdopen(inlet, "wb") as pipe,
            file.open() as content,
            suppress(BrokenPipeError),  # libpcap has stopped reading; the file is not at fault
        ):
            shutil.copyfileobj(content, pipe)

    outlet, inlet = os.pipe()
    with ThreadPoolExecutor(1) as thread:
        feeding = thread.submit(feed)
        try:
            yield f"/dev/fd/{outlet}"
        finally:
            os.close(outlet)
            feeding.result()

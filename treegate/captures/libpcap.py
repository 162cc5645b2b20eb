"""libpcap's reader of capture files, called from compiled code.

The library is the one in cypcap's wheel. Its own loop makes two Python objects of every packet,
which takes longer than all the rest of the meter.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from importlib import import_module

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.meter.features import MICROSECONDS
from treegate.hwgen.meter.frames import Frames

# struct pcap_pkthdr on a little-endian machine of 64 bits. macOS pads its microseconds.
_HEADER = np.dtype(
    [("seconds", "i8"), ("microseconds", "i4"), ("pad", "i4"), ("captured", "u4"), ("wire", "u4")]
)
_SIGNATURES = {
    "pcap_open_offline": (c_void_p, c_char_p, c_char_p),
    "pcap_datalink": (c_int, c_void_p),
    "pcap_datalink_val_to_description": (c_char_p, c_int),
    "pcap_next_ex": (c_int, c_void_p, c_void_p, c_void_p),
    "pcap_geterr": (c_char_p, c_void_p),
    "pcap_close": (None, c_void_p),
    "memcpy": (c_void_p, c_void_p, c_void_p, c_size_t),
}
_ERROR_BYTES = 256
_READ_ONE, _END_OF_FILE = 1, -2  # what pcap_next_ex returns; anything else is an error
_LONGEST_FRAME = 262_144  # libpcap's limit for the link types that we read
_BATCH_FRAMES, _BATCH_BYTES = 1 << 14, 1 << 21
_YEAR_10000 = 253_402_290_000  # in seconds since 1970; no date can be written after it


class LibpcapError(Exception):
    """The library's own words for what is wrong with a file."""


class Records:
    """An open pcap or pcapng file, which the caller closes. `link` is libpcap's DLT_ number."""

    def __init__(self, path: str) -> None:
        self._library, message = _library(), ctypes.create_string_buffer(_ERROR_BYTES)
        self._handle = self._library.pcap_open_offline(os.fsencode(path), message)
        if not self._handle:
            raise LibpcapError(message.value.decode(errors="replace"))
        self.link: int = self._library.pcap_datalink(self._handle)

    @property
    def link_name(self) -> str:
        name = self._library.pcap_datalink_val_to_description(self.link)
        return f"{name.decode()} ({self.link})" if name else str(self.link)

    def batches(self) -> Iterator[Frames]:
        """The frames, with their own link's headers. Those before an error are given first."""
        library, outcome = self._library, _READ_ONE
        while outcome == _READ_ONE:
            data = np.empty(_BATCH_BYTES + _LONGEST_FRAME, np.uint8)
            headers = np.empty(_BATCH_FRAMES, _HEADER)
            bounds = np.zeros(_BATCH_FRAMES + 1, np.int64)
            count, outcome = _read(
                library.pcap_next_ex, library.memcpy, self._handle, headers, data, bounds
            )
            if count:
                headers = headers[:count]
                seconds = headers["seconds"].clip(0, _YEAR_10000)
                time = seconds * MICROSECONDS + headers["microseconds"].clip(0)
                wire = headers["wire"].astype(np.int64)
                yield Frames(data[: bounds[count]], bounds[: count + 1], wire, time)
        if outcome != _END_OF_FILE:
            raise LibpcapError(library.pcap_geterr(self._handle).decode(errors="replace"))

    def close(self) -> None:
        self._library.pcap_close(self._handle)


@cache
def _library() -> ctypes.CDLL:
    try:
        extension = import_module("cypcap._cypcap")
    except ImportError:
        raise ValueError(
            "reading captures needs cypcap: install libpcap's headers, then run pip install cypcap"
        ) from None
    library = ctypes.CDLL(extension.__file__)  # A name is also looked up in what it links to.
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


@njit(cache=True, nogil=True)
def _read(
    next_record: Callable[..., int],
    copy: Callable[..., object],
    handle: int,
    headers: NDArray[np.void],
    data: NDArray[np.uint8],
    bounds: NDArray[np.int64],
) -> tuple[int, int]:
    """Fill a batch. Gives the number of frames in it, and what libpcap last returned."""
    places = np.zeros(2, np.uintp)  # of libpcap's header and frame
    header_place, frame_place = places[:1].ctypes.data, places[1:].ctypes.data
    count, outcome = 0, _READ_ONE
    while count < len(headers) and bounds[count] < _BATCH_BYTES:
        outcome = next_record(handle, header_place, frame_place)
        if outcome != _READ_ONE:
            break
        copy(headers[count:].ctypes.data, places[0], headers.itemsize)
        size = min(headers[count]["captured"], _LONGEST_FRAME)
        copy(data[bounds[count] :].ctypes.data, places[1], size)
        bounds[count + 1] = bounds[count] + size
        count += 1
    return count, outcome

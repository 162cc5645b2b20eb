"""Link types. The meter, like the hardware, sees only Ethernet, so the others are rewritten."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.packets import ETHERNET_BYTES, IPV4, IPV6, Bytes

ETHERNET = 1
# Linux cooked, in its two versions: the size of the header, and the place of its EtherType.
_COOKED = {113: (16, 14), 276: (20, 0)}
_RAW_IP = (12, 14, 101, 228, 229)
LINKS = (ETHERNET, *_COOKED, *_RAW_IP)
_ADDRESS_BYTES = 12
_BY_VERSION = -1  # raw IP has no EtherType


def as_ethernet(frames: Frames, link: int) -> Frames:
    """The frames with an Ethernet header, of zero addresses, in place of their own."""
    if link == ETHERNET:
        return frames
    size, type_at = _COOKED.get(link, (0, _BY_VERSION))
    data = np.zeros(len(frames.data) + len(frames) * ETHERNET_BYTES, np.uint8)
    bounds = np.zeros_like(frames.bounds)
    _rewrite(frames.data, frames.bounds, size, type_at, data, bounds)
    wire = np.maximum(frames.wire - size, 0) + ETHERNET_BYTES
    return Frames(data[: bounds[-1]], bounds, wire, frames.time)


@njit(cache=True, nogil=True)
def _rewrite(
    old: Bytes,
    old_bounds: NDArray[np.int64],
    size: int,
    type_at: int,
    new: Bytes,
    new_bounds: NDArray[np.int64],
) -> None:
    """Replace headers of `size` bytes, whose EtherType is at `type_at`."""
    for index in range(len(old_bounds) - 1):
        frame, end = old[old_bounds[index] : old_bounds[index + 1]], new_bounds[index]
        end += _ADDRESS_BYTES
        if len(frame) >= max(size, 1):  # or else it becomes a runt
            if type_at == _BY_VERSION:
                new[end], new[end + 1] = divmod(IPV6 if frame[0] >> 4 == 6 else IPV4, 256)
            else:
                new[end], new[end + 1] = frame[type_at], frame[type_at + 1]
            end += 2
            for byte in frame[size:]:
                new[end] = byte
                end += 1
        new_bounds[index + 1] = end

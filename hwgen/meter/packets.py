"""The software parser: from Ethernet frames to the fields that features are made of.

The gateware's parser follows the same rules.

1. Up to two VLAN tags are skipped. What follows is IPv4, IPv6 or NOT_IP. Tunnels stay shut.
2. A version that disagrees with the EtherType, or an IPv4 header under 20 bytes, is MALFORMED.
3. IPv6's hop-by-hop, routing, fragment and destination headers are skipped, up to
   `MAX_EXTENSIONS` of them and `MAX_EXTENSION_BYTES` in all. The first header that is not
   skipped is the protocol. Nothing is skipped after the header of a later fragment.
4. Ports are read for TCP and UDP, except in a later fragment. Flags and window are read for TCP
   with ports. Otherwise they are 0, as is a byte of flags or window that the frame lacks.
5. A frame is SHORT if it ends before the last byte of its addresses or of its ports, or within
   the first four bytes of an extension header that rule 3 looks at.
6. The length is the IP header's, with IPv6's 40 bytes added, and at most 65,535. Where the header
   says 0, as under segmentation offload, it is the length on the wire from the IP header on. An
   IPv6 header that says "no next header" may rightly say 0.
7. A length that does not cover the IP headers and the ports is MALFORMED. It is not compared
   with the frame's own length, and no checksum is checked.

Only a frame whose status is OK belongs to a flow. The others have 0 in every field but the time.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.meter.frames import Frames

ETHERNET_BYTES, VLAN_BYTES, IPV4_BYTES, IPV6_BYTES, PORT_BYTES = 14, 4, 20, 40, 4
IPV4, IPV6 = 0x0800, 0x86DD
VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
MAX_VLANS = 2
TCP, UDP = 6, 17
HOP_BY_HOP, ROUTING, FRAGMENT, NO_NEXT_HEADER, DESTINATION = 0, 43, 44, 59, 60
EXTENSIONS = (HOP_BY_HOP, ROUTING, FRAGMENT, DESTINATION)
MAX_EXTENSIONS = 4
MAX_EXTENSION_BYTES = 128
MAX_LENGTH = 0xFFFF
TCP_FLAGS_AT, TCP_WINDOW_AT = 13, 14
# No rule reads a byte beyond this many.
HEADER_BYTES = (
    ETHERNET_BYTES + MAX_VLANS * VLAN_BYTES + IPV6_BYTES + MAX_EXTENSION_BYTES + TCP_WINDOW_AT + 2
)


class Status(IntEnum):
    """What the parser made of a frame."""

    OK = 0
    NOT_IP = 1
    SHORT = 2
    MALFORMED = 3


# An address is a big-endian number in two halves. IPv4's is the low 32 bits of the low half.
PACKET = np.dtype(
    [
        ("time", np.int64),
        ("src_high", np.uint64),
        ("src_low", np.uint64),
        ("dst_high", np.uint64),
        ("dst_low", np.uint64),
        ("src_port", np.uint16),
        ("dst_port", np.uint16),
        ("length", np.uint16),
        ("window", np.uint16),
        ("status", np.uint8),
        ("version", np.uint8),
        ("protocol", np.uint8),
        ("ttl", np.uint8),
        ("flags", np.uint8),
    ],
    align=True,
)

type Packets = NDArray[np.void]
type Bytes = NDArray[np.uint8]


def parse(frames: Frames) -> Packets:
    """One `PACKET` record for each frame.

    >>> Status(parse(Frames.of([bytes(60)], time=[0]))["status"][0]).name
    'NOT_IP'
    """
    packets = np.zeros(len(frames), PACKET)
    _parse_all(frames.data, frames.bounds, frames.wire, packets)
    packets["time"] = frames.time
    return packets


@njit(cache=True, nogil=True)
def _parse_all(
    data: Bytes, bounds: NDArray[np.int64], wire: NDArray[np.int64], packets: Packets
) -> None:
    for index in range(len(packets)):
        frame = data[bounds[index] : bounds[index + 1]]
        packets[index]["status"] = _parse_frame(frame, wire[index], packets[index]).value


@njit(cache=True, inline="always")
def _number(frame: Bytes, at: int, size: int) -> int:
    """The big-endian number at an offset. Bytes past the frame's end read as 0."""
    value = 0
    for index in range(at, at + size):
        value = value << 8 | (int(frame[index]) if index < len(frame) else 0)
    return value


@njit(cache=True)
def _parse_frame(frame: Bytes, wire: int, packet: Any) -> Status:
    """Fill in `packet` if the frame is sound, and return its status."""
    ip = ETHERNET_BYTES
    for _ in range(MAX_VLANS):
        if _number(frame, ip - 2, 2) in VLAN_TYPES:
            ip += VLAN_BYTES
    if len(frame) < ip:
        return Status.SHORT
    ether_type = _number(frame, ip - 2, 2)
    if ether_type != IPV4 and ether_type != IPV6:
        return Status.NOT_IP
    version = 4 if ether_type == IPV4 else 6
    if len(frame) < ip + (IPV4_BYTES if version == 4 else IPV6_BYTES):
        return Status.SHORT
    if frame[ip] >> 4 != version:
        return Status.MALFORMED

    if version == 4:
        transport = ip + 4 * (_number(frame, ip, 1) & 0xF)
        if transport < ip + IPV4_BYTES:
            return Status.MALFORMED
        protocol = _number(frame, ip + 9, 1)
        later_fragment = _number(frame, ip + 6, 2) & 0x1FFF != 0
        length = _number(frame, ip + 2, 2)
        offloaded = length == 0
    else:
        protocol, transport, later_fragment = _skip_extensions(frame, ip)
        if protocol < 0:
            return Status.SHORT
        length = IPV6_BYTES + _number(frame, ip + 4, 2)
        offloaded = length == IPV6_BYTES and frame[ip + 6] != NO_NEXT_HEADER
    length = min(wire - ip if offloaded else length, MAX_LENGTH)

    has_ports = protocol in (TCP, UDP) and not later_fragment
    if has_ports and len(frame) < transport + PORT_BYTES:
        return Status.SHORT
    if length < transport - ip + (PORT_BYTES if has_ports else 0):
        return Status.MALFORMED

    packet["version"], packet["protocol"], packet["length"] = version, protocol, length
    if version == 4:
        packet["ttl"] = frame[ip + 8]
        packet["src_low"] = _number(frame, ip + 12, 4)
        packet["dst_low"] = _number(frame, ip + 16, 4)
    else:
        packet["ttl"] = frame[ip + 7]
        packet["src_high"] = _number(frame, ip + 8, 8)
        packet["src_low"] = _number(frame, ip + 16, 8)
        packet["dst_high"] = _number(frame, ip + 24, 8)
        packet["dst_low"] = _number(frame, ip + 32, 8)
    if has_ports:
        packet["src_port"] = _number(frame, transport, 2)
        packet["dst_port"] = _number(frame, transport + 2, 2)
        if protocol == TCP:
            packet["flags"] = _number(frame, transport + TCP_FLAGS_AT, 1)
            packet["window"] = _number(frame, transport + TCP_WINDOW_AT, 2)
    return Status.OK


@njit(cache=True)
def _skip_extensions(frame: Bytes, ip: int) -> tuple[int, int, bool]:
    """An IPv6 packet's protocol, where its header starts, and whether this is a later fragment.

    The protocol is -1 if the frame ends too soon to tell.
    """
    protocol, at = _number(frame, ip + 6, 1), ip + IPV6_BYTES
    end = at + MAX_EXTENSION_BYTES
    for _ in range(MAX_EXTENSIONS):
        if protocol not in EXTENSIONS:
            break
        if len(frame) < at + 4:
            return -1, at, False
        size = 8 if protocol == FRAGMENT else 8 * (_number(frame, at + 1, 1) + 1)
        if at + size > end:
            break
        later_fragment = protocol == FRAGMENT and _number(frame, at + 2, 2) >> 3 != 0
        protocol, at = _number(frame, at, 1), at + size
        if later_fragment:
            return protocol, at, True
    return protocol, at, False

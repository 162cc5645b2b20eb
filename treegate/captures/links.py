"""Link types. The meter, like the hardware, sees only Ethernet, so the others are rewritten."""

import numpy as np

from treegate.flows.files import InputFile
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.packets import ETHERNET_BYTES, IPV4, IPV6

ETHERNET = 1
# Linux cooked, in its two versions: the size of the header, and the place of its EtherType.
_COOKED = {113: (16, 14), 276: (20, 0)}
_RAW_IP = (12, 14, 101, 228, 229)
_REFUSED = {
    0: "BSD loopback",
    9: "PPP",
    50: "PPP in HDLC",
    51: "PPPoE",
    104: "Cisco HDLC",
    105: "IEEE 802.11",
    108: "OpenBSD loopback",
    117: "OpenBSD pflog",
    119: "IEEE 802.11 with a Prism header",
    127: "IEEE 802.11 with radiotap",
    187: "Bluetooth HCI",
    189: "USB",
    192: "PPI",
    195: "IEEE 802.15.4",
    197: "Endace ERF",
    201: "Bluetooth HCI",
    220: "USB",
    227: "SocketCAN",
    239: "Linux NFLOG",
    249: "USBPcap",
    258: "Apple PKTAP",
}
_ADDRESS_BYTES = 12


def check_link(link: int, file: InputFile) -> None:
    """Refuse a link type that `as_ethernet` does not know."""
    if link not in (ETHERNET, *_COOKED, *_RAW_IP):
        name = f"{_REFUSED[link]} ({link})" if link in _REFUSED else link
        raise ValueError(
            f"{file} has the link type {name}; only Ethernet, Linux cooked and raw IP are read"
        )


def as_ethernet(frames: Frames, link: int) -> Frames:
    """The frames with an Ethernet header, of zero addresses, in place of their own."""
    if link == ETHERNET:
        return frames
    addresses = bytes(_ADDRESS_BYTES)
    if link in _COOKED:
        size, at = _COOKED[link]
        # One that ends within its header becomes a runt.
        rewritten = [
            addresses + frame[at : at + 2] + frame[size:] if len(frame) >= size else addresses
            for frame in frames
        ]
    else:
        size, four, six = 0, addresses + IPV4.to_bytes(2), addresses + IPV6.to_bytes(2)
        rewritten = [(six if frame and frame[0] >> 4 == 6 else four) + frame for frame in frames]
    return Frames.of(rewritten, frames.time, np.maximum(frames.wire - size, 0) + ETHERNET_BYTES)

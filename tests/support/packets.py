"""Frames and capture files, byte by byte."""

import struct
from ipaddress import ip_address

SYN, ACK, FIN = 2, 16, 1


def tcp(src=1000, dst=80, flags=SYN, window=512):
    return struct.pack(">HHIIBBHI", src, dst, 1, 0, 0x50, flags, window, 0)


def udp(src=1000, dst=53):
    return struct.pack(">HHHH", src, dst, 8, 0)


def ipv4(payload, protocol=6, src="10.0.0.1", dst="10.0.0.2", length=None, fragment=0, options=b""):
    size = 20 + len(options)
    length = size + len(payload) if length is None else length
    start = struct.pack(">BBHHHBBH", 0x40 + size // 4, 0, length, 0, fragment, 64, protocol, 0)
    return start + ip_address(src).packed + ip_address(dst).packed + options + payload


def ipv6(payload, protocol=6, src="2001:db8::1", dst="2001:db8::2", length=None):
    start = struct.pack(">IHBB", 6 << 28, len(payload) if length is None else length, protocol, 64)
    return start + ip_address(src).packed + ip_address(dst).packed + payload


def extension(following, size=8):
    return bytes([following, size // 8 - 1]) + bytes(size - 2)


def fragment_header(following, offset):
    return struct.pack(">BBHI", following, 0, offset << 3 | 1, 7)


def ethernet(packet, vlans=(), ether_type=None):
    ether_type = ether_type or (0x86DD if packet[0] >> 4 == 6 else 0x0800)
    tags = b"".join(struct.pack(">HH", kind, 5) for kind in vlans)
    return b"\x02" * 12 + tags + struct.pack(">H", ether_type) + packet


def pcap(frames, times=None, link=1):
    """A capture of whole frames. `times` are in microseconds, by default a millisecond apart."""
    times = times or [1_700_000_000_000_000 + 1000 * at for at in range(len(frames))]
    records = [
        struct.pack("<IIII", *divmod(time, 10**6), len(frame), len(frame)) + frame
        for frame, time in zip(frames, times, strict=True)
    ]
    return struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link) + b"".join(records)


def pcapng(frames, links=(1,)):
    """The frames all come from the first interface."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    blocks = [block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(1, struct.pack("<HHI", link, 0, 65535)) for link in links]
    for at, frame in enumerate(frames):
        blocks.append(block(6, struct.pack("<5I", 0, 0, at, len(frame), len(frame)) + frame))
    return b"".join(blocks)

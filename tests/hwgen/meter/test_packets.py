"""The software parser, rule by rule, and on damaged frames."""

import numpy as np
import pytest

from support.packets import ACK, ethernet, extension, fragment_header, ipv4, ipv6, tcp, udp
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.packets import HEADER_BYTES, Status, parse

TCP_FIELDS = {"protocol": 6, "src_port": 1000, "dst_port": 80, "flags": 2, "window": 512}
NO_PORTS = {"src_port": 0, "dst_port": 0, "flags": 0, "window": 0}
SOUND = {
    "tcp": (ethernet(ipv4(tcp())), TCP_FIELDS | {"length": 40, "ttl": 64, "src_low": 0x0A000001}),
    "padded": (ethernet(ipv4(tcp())) + bytes(6), {"length": 40}),
    "cut by the capture": (ethernet(ipv4(tcp(), length=1500)), {"length": 1500}),
    "udp": (ethernet(ipv4(udp() + b"\xff" * 9, 17)), {"dst_port": 53, "flags": 0, "window": 0}),
    "icmp": (ethernet(ipv4(tcp(), 1)), NO_PORTS | {"protocol": 1}),
    "tunnel": (ethernet(ipv4(ipv4(tcp()), 4)), NO_PORTS | {"protocol": 4, "length": 60}),
    "options": (ethernet(ipv4(tcp(), options=bytes(40))), TCP_FIELDS | {"length": 80}),
    "two tags": (ethernet(ipv4(tcp()), (0x88A8, 0x8100)), TCP_FIELDS),
    "first fragment": (ethernet(ipv4(tcp(), fragment=0x2000)), TCP_FIELDS),
    "later fragment": (ethernet(ipv4(tcp(), fragment=0x2001)), NO_PORTS | {"protocol": 6}),
    "offloaded": (ethernet(ipv4(tcp() + bytes(60), length=0), [0x8100]), {"length": 100}),
    "only ports": (ethernet(ipv4(tcp(flags=ACK)))[:38], {"dst_port": 80, "flags": 0}),
    "ipv6": (ethernet(ipv6(tcp())), TCP_FIELDS | {"length": 60, "dst_high": 0x20010DB8 << 32}),
    "ipv6 high": (ethernet(ipv6(tcp(), dst="ff02::1")), {"dst_high": 0xFF02 << 48, "dst_low": 1}),
    "ipv6 offloaded": (ethernet(ipv6(tcp() + bytes(40), length=0)), {"length": 100}),
    "ipv6 empty": (ethernet(ipv6(b"", 59)) + bytes(6), {"length": 40}),
    "ipv6 longest": (ethernet(ipv6(tcp(), length=65535)), {"length": 65535}),
    "extensions": (
        ethernet(ipv6(extension(43) + extension(44, 24) + fragment_header(6, 0) + tcp(), 0)),
        TCP_FIELDS,
    ),
    "ipv6 later fragment": (
        ethernet(ipv6(fragment_header(17, 9) + udp(), 44)),
        NO_PORTS | {"protocol": 17},
    ),
    "five extensions": (
        ethernet(ipv6(4 * extension(60) + extension(6) + tcp(), 60)),
        NO_PORTS | {"protocol": 60},
    ),
    "longest extension": (ethernet(ipv6(extension(6, 128) + tcp(), 43), [0x8100] * 2), TCP_FIELDS),
    "longer extension": (ethernet(ipv6(extension(6, 136) + tcp(), 43)), {"protocol": 43}),
}
UNSOUND = {
    "empty": (b"", Status.SHORT),
    "within a tag": (ethernet(ipv4(tcp()), [0x8100])[:17], Status.SHORT),
    "within addresses": (ethernet(ipv4(b"", 1))[:33], Status.SHORT),
    "within ports": (ethernet(ipv4(tcp()))[:37], Status.SHORT),
    "within an extension": (ethernet(ipv6(extension(58), 0))[:57], Status.SHORT),
    "arp": (ethernet(bytes(46), ether_type=0x0806), Status.NOT_IP),
    "three tags": (ethernet(ipv4(tcp()), [0x8100] * 3), Status.NOT_IP),
    "wrong version": (ethernet(ipv6(tcp()), ether_type=0x0800), Status.MALFORMED),
    "small header": (ethernet(b"\x44" + ipv4(tcp())[1:]), Status.MALFORMED),
    "length within header": (ethernet(ipv4(b"", 1, length=19)), Status.MALFORMED),
    "ports in the padding": (ethernet(ipv4(tcp(), length=23)), Status.MALFORMED),
}


def parsed(frames, wire=None):
    return parse(Frames.of(frames, np.zeros(len(frames)), wire))


@pytest.mark.parametrize("name", SOUND)
def test_sound_frames(name):
    frame, expected = SOUND[name]
    packet = parsed([frame])[0]
    assert packet["status"] == Status.OK
    assert {field: packet[field] for field in expected} == expected


@pytest.mark.parametrize("name", UNSOUND)
def test_unsound_frames(name):
    frame, status = UNSOUND[name]
    packet = parsed([frame])[0]
    assert (packet["status"], packet["src_low"], packet["length"]) == (status, 0, 0)


def test_the_wire_length_stands_in_only_for_a_length_of_zero():
    frames = [ethernet(ipv4(tcp(), length=length)) for length in (0, 0, 576)]
    assert parsed(frames, [9014, 100_000, 9014])["length"].tolist() == [9000, 65535, 576]


def test_fuzzed_frames_are_read_within_their_bounds():
    """Compiled code checks no index, so a stray read would show as a neighbour's influence."""
    random = np.random.default_rng(0)
    seeds = [frame for frame, _ in SOUND.values()]
    telling = np.array([0, 6, 17, 43, 44, 60, 0x45, 0x4F, 0x60, 0x81, 0x86, 0xDD, 0xFF], np.uint8)
    frames = []
    for seed in random.integers(len(seeds), size=10_000):
        frame = np.frombuffer(seeds[seed] + random.bytes(150), np.uint8).copy()
        frame[random.integers(12, 70, 2)] = random.choice(telling), random.integers(256)
        frames.append(frame[: random.integers(len(seeds[seed]) + 150)].tobytes())
    packets = parsed(frames)
    assert (np.bincount(packets["status"]) > 100).tolist() == [True] * len(Status)
    for filler in (b"\0", b"\xff"):
        apart = [part for frame in frames for part in (frame, filler * HEADER_BYTES)]
        assert (parsed(apart)[::2] == packets).all()
    heads = parsed([frame[:HEADER_BYTES] for frame in frames], list(map(len, frames)))
    assert (heads == packets).all()
    assert (packets["length"][packets["status"] == Status.OK] >= 20).all()

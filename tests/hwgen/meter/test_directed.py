import numpy as np
import pytest

from treegate.hwgen.meter import hashing
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.packets import Status, parse
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import Slot


def traffic(bus=64):
    return Traffic(Plan(Slot.of({"max_length": [300.5]}, Settings()), bus))


def test_a_flow_is_made_for_its_digest():
    digest = 0x89ABCDEF_1234
    flow = traffic().flow_of(digest)
    hashes = hashing.hash_packets(parse(Frames.of([bytes(flow), bytes(flow.reply)], [0, 0])), 9)
    assert hashes.fingerprints.tolist() == [0x1234] * 2
    for way in range(hashing.WAYS):
        bits = [digest >> 16 + tap & 1 for tap in hashing.row_taps(way, 9)]
        assert hashes.rows[:, way].tolist() == [sum(b << n for n, b in enumerate(bits))] * 2


@pytest.mark.parametrize("bus", [8, 64, 512])
def test_offloaded_frames_end_in_every_lane_and_on_both_sides_of_a_bound(bus):
    frames = traffic(bus).offloaded()
    packets = parse(frames)
    assert (packets["status"] == Status.OK).all()
    assert set(frames.wire % (bus // 8)) == set(range(bus // 8))
    forms = set(zip(packets["version"], frames.wire - packets["length"], strict=True))
    assert forms == {(version, offset) for version in (4, 6) for offset in (14, 18, 22)}
    assert {300, 301} <= set(packets["length"]) and {8192, 8193} <= set(frames.wire)


def test_cut_tcp_headers_lack_their_flags_or_window_in_every_lane_that_can_hold_them():
    frames = traffic(512).cut_transports()
    packets = parse(frames)
    assert (packets["status"] == Status.OK).all() and not (packets["window"] & 0xFF).any()
    # The remaining lanes hold the byte before the flags, which nothing reads.
    assert set(frames.wire % 64) == {lane for lane in range(64) if lane % 4 != 2}
    assert len(set(hashing.hash_packets(packets, 9).fingerprints)) == len(frames) // 2


def test_each_bit_of_the_mixed_ends_decides_some_flows_direction():
    packets = parse(traffic().close_ends())
    source, destination = (
        hashing._mixed(packets, side, np.zeros(len(packets), bool), hashing.KEY_MASK) % (1 << 24)
        for side in ("src", "dst")
    )
    assert set((source ^ destination).tolist()) == {(2 << bit) - 1 for bit in range(24)}
    # Neighbours differ in their lower bits the other way round.
    assert set((source ^ destination)[source == destination + 1]) == set(source ^ destination)
    assert hashing.hash_packets(packets, 9).descends.tolist() == [True, False] * (len(packets) // 2)

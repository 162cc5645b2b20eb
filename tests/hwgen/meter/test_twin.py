import numpy as np
import pytest

from support.detectors import flows_of
from treegate.captures.reading import read_frames
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.features import FEATURES, Settings
from treegate.hwgen.meter.flows import features_so_far
from treegate.hwgen.meter.hashing import hash_packets
from treegate.hwgen.meter.packets import parse
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import Slot
from treegate.hwgen.meter.twin import Twin

SECOND = 1_000_000


def twin(slots=4096, key=0, names=("packets",), **settings):
    return Twin(Plan(Slot.of(dict.fromkeys(names), Settings(**settings)), slots=slots), key)


def assert_equals_the_meter(batches, **settings):
    roomy = twin(1 << 18, names=FEATURES, **settings)
    packets = np.concatenate([parse(frames) for frames in batches])
    exact = features_so_far(packets[packets["status"] == 0], Settings(**settings))
    measured = np.concatenate([roomy.read(frames).features for frames in batches])
    assert np.array_equal(measured, np.stack(list(exact.values()), axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("packets", [1, 8, 255])
def test_with_room_for_every_flow_it_equals_the_training_meter(packets):
    traffic = Traffic(Plan(Slot.of({}, Settings(packets))))
    batches = [traffic.header_forms(every_cut=False), traffic.conversations(40)]
    assert_equals_the_meter(batches, packets=packets)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["benign/zoom", "scan/syn", "amplification/dns_fragmented"])
def test_so_it_does_on_real_captures(shared, name):
    assert_equals_the_meter(list(read_frames(shared / f"data/captures/{name}.pcap.gz")), idle=1800)


@pytest.mark.parametrize("start", [0, (1 << 32) - 30 * SECOND, 7 << 32])
@pytest.mark.parametrize(
    ("iat", "known"), [(60, True), (68, False), (3000, False), (-1, True), (0, True)]
)
def test_a_flow_ends_after_idle_whenever_time_wraps(start, iat, known):
    packets = flows_of([1, 1])
    packets["time"] = [start, start + iat * SECOND]
    assert twin().read_packets(packets).known.tolist() == [False, known]


@pytest.mark.parametrize("slots", [256, 4096])
def test_at_half_load_every_flow_has_a_slot(slots):
    table, flows = twin(slots), flows_of(np.arange(slots // 2))
    table.read_packets(flows)
    assert table.read_packets(flows).known.all()


def test_a_flood_leaves_established_flows_their_slots_and_new_ones_a_chance():
    table, established = twin(), flows_of(np.arange(2048))
    table.read_packets(established.repeat(2))
    flood = table.read_packets(flows_of(np.arange(40960) + 10_000))
    assert (flood.features[~flood.tracked] == 1).all() and not flood.tracked.all()
    assert (table.read_packets(established).features == 3).mean() > 0.995
    assert table.read_packets(flows_of(np.arange(100) + 5000).repeat(2)).known[1::2].mean() > 0.3


def test_the_hash_is_alike_both_ways_and_follows_each_half_of_the_key():
    there = flows_of(np.arange(1000))
    back = there.copy()
    for field in ("low", "port"):
        back[f"src_{field}"], back[f"dst_{field}"] = there[f"dst_{field}"], there[f"src_{field}"]
    one, other = hash_packets(there, 9), hash_packets(back, 9)
    assert np.array_equal(one.rows, other.rows) and (one.descends != other.descends).all()
    assert np.array_equal(one.fingerprints, other.fingerprints)

    def rivals(key):
        rows = hash_packets(there, 5, key).rows[:, 0]
        return rows[:, None] == rows

    for key in (0x9E3779B9, 0x9E3779B9 << 32):
        assert rivals(key)[rivals(0)].mean() < 0.3


@pytest.mark.parametrize(("version", "field"), [(4, "src_low"), (6, "src_low"), (6, "dst_high")])
def test_flows_that_share_a_slot_under_one_key_do_not_under_another(version, field):
    flows = flows_of(np.zeros(1 << 18, int))
    flows["version"] = version
    most = 1 << (32 if version == 4 else 64)
    flows[field] = np.random.default_rng(0).integers(most, size=len(flows), dtype=np.uint64)
    flows = flows[np.unique(flows[field], return_index=True)[1]]

    def names(key):
        hashes = hash_packets(flows, 16, key)
        return hashes.rows[:, 0] << 16 | hashes.fingerprints

    known = names(0)
    order = np.argsort(known)
    pairs = np.flatnonzero(np.diff(known[order]) == 0)
    assert len(pairs) > 3
    flows = flows[np.stack([order[pairs], order[pairs + 1]]).ravel()]
    one, other = names(0x243F6A88_85A308D3).reshape(2, -1)
    assert (one != other).all()


def test_flows_whose_two_ends_are_alike_are_told_apart():
    flows = flows_of(np.arange(1000))
    flows["dst_low"], flows["dst_port"] = flows["src_low"], flows["src_port"]
    assert len(np.unique(hash_packets(flows, 9).fingerprints)) > 980

"""The meter beside a plain one that is written straight from the definitions."""

import numpy as np
import pytest

from treegate.hwgen.meter import flows
from treegate.hwgen.meter.features import FEATURES, TCP_FLAGS, Settings
from treegate.hwgen.meter.packets import PACKET, Status

SECOND = 1_000_000


def random_packets(count, seed=0):
    """Few enough ends that flows meet often, both ways, and time out now and then."""
    random, packets = np.random.default_rng(seed), np.zeros(count, PACKET)
    for name in ("src_low", "dst_low"):
        packets[name] = random.integers(2, size=count)
    for name in ("src_port", "dst_port"):
        packets[name] = random.choice([0, 1023, 1024], count, p=[0.1, 0.45, 0.45])
    packets["src_high"] = random.choice(np.array([0, 2**64 - 1], np.uint64), count, p=[0.9, 0.1])
    packets["version"], packets["protocol"] = random.choice([4, 6], (2, count))
    for name, end in {"length": 65536, "window": 65536, "ttl": 256}.items():
        packets[name] = random.integers(end, size=count)
    packets["flags"] = 1 << random.integers(8, size=count)
    packets["status"] = random.choice(list(Status), count, p=[0.97, 0.01, 0.01, 0.01])
    packets["time"] = np.cumsum(random.integers(-2, 10, count)) * SECOND // 100
    return packets


def plain_flows(packets, idle):
    """Each flow as its packets, which gain `backward`, `iat` and their `place` in the capture."""
    alive, found = {}, []
    for place, record in enumerate(packets.tolist()):
        packet = dict(zip(PACKET.names, record, strict=True), place=place)
        if packet["status"] != Status.OK:
            continue
        ends = [[packet[f"{e}_{p}"] for p in ("high", "low", "port")] for e in ("src", "dst")]
        key = str([packet["version"], packet["protocol"], sorted(ends)])
        flow = alive.get(key, [])
        iat = packet["time"] - max(each["time"] for each in flow) if flow else None
        if not flow or 0 < idle * SECOND < iat:
            flow, iat = [], None
            alive[key] = flow
            found.append(flow)
        backward = bool(flow) and ends[0] != flow[0]["source"]
        flow.append(packet | {"source": ends[0], "backward": backward, "iat": iat and max(iat, 0)})
    return found


def plain_features(flow, settings):
    flow = flow[: settings.packets]
    iats = [packet["iat"] for packet in flow[1:]]
    values = {name: flow[0][name] for name in ("protocol", "src_port", "dst_port")}
    values["from_service"] = int(1 <= flow[0]["src_port"] <= 1023)
    values |= {"first_length": flow[0]["length"], "duration": sum(iats)}
    values["min_iat"] = min(iats, default=2**settings.iat_bits - 1)
    values["max_iat"] = max(iats, default=0)
    for way, wanted in {"": (False, True), "fwd_": (False,), "bwd_": (True,)}.items():
        own = [packet for packet in flow if packet["backward"] in wanted]
        lengths = [packet["length"] for packet in own]
        values |= {f"{way}packets": len(own), f"{way}bytes": sum(lengths)}
        values[f"{way}min_length"] = min(lengths, default=65535)
        values[f"{way}max_length"] = max(lengths, default=0)
        for name in ("window", "ttl") if way else ():
            values[f"{way}max_{name}"] = max((packet[name] for packet in own), default=0)
        for bit, flag in enumerate(TCP_FLAGS if way else ()):
            values[f"{way}{flag}"] = int(any(packet["flags"] >> bit & 1 for packet in own))
    assert values.keys() == FEATURES.keys()
    return [values[name] for name in FEATURES]


def measured(batches, settings):
    found = [np.stack(list(each.features.values()), 1) for each in flows.measure(batches, settings)]
    return sorted(np.concatenate(found).tolist())


@pytest.mark.parametrize(
    "settings", [Settings(None, 0), Settings(None, 2), Settings(4, 2), Settings(1, 0.5)], ids=repr
)
def test_flows_follow_the_definitions(settings, monkeypatch):
    monkeypatch.setattr(flows, "_BATCH", 16)  # so that idle flows leave early, and often
    packets = random_packets(3000)
    expected = [plain_features(flow, settings) for flow in plain_flows(packets, settings.idle)]
    assert measured(np.array_split(packets, 30), settings) == sorted(expected)


def test_each_packet_sees_its_flow_so_far():
    packets, settings = random_packets(500), Settings(3, 2)
    expected = np.zeros((len(packets), len(FEATURES)), int)
    for flow in plain_flows(packets, settings.idle):
        for count, packet in enumerate(flow, 1):
            expected[packet["place"]] = plain_features(flow[:count], settings)
    found = flows.features_so_far(packets, settings)
    assert (np.stack(list(found.values()), 1) == expected).all()


def one_flow(times):
    packets = np.zeros(len(times), PACKET)
    packets["time"] = times
    return [each.features["packets"].tolist() for each in flows.measure([packets], Settings(None))]


def test_a_flow_ends_after_more_than_the_idle_time():
    assert one_flow([0, 60 * SECOND, 120 * SECOND + 1]) == [[2, 1]]


def test_a_stray_early_time_does_not_part_a_flow():
    assert one_flow([1000 * SECOND, 0, 1001 * SECOND]) == [[3]]


def test_a_flow_counts_on_past_255_packets():
    assert one_flow(range(1000)) == [[1000]]


def test_idle_flows_leave_before_the_capture_ends(monkeypatch):
    monkeypatch.setattr(flows, "_BATCH", 16)
    batches = iter(np.array_split(random_packets(3000), 30))
    next(flows.measure(batches, Settings(8, 0.5)))
    assert len(list(batches)) > 25


@pytest.mark.parametrize("bad", [{"packets": 0}, {"packets": 256}, {"idle": -1}, {"idle": np.nan}])
def test_settings_are_checked(bad):
    with pytest.raises(ValueError, match=f"`{next(iter(bad))}` must be"):
        Settings(**bad)

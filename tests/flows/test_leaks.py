import numpy as np
import pandas as pd
import pytest

from treegate import flows
from treegate.flows.leaks import role_by_name

ROWS = 2_000
random = np.random.default_rng(0)
KIND = random.choice(3, ROWS, p=[0.6, 0.3, 0.1])
ATTACK = KIND > 0
BASE = pd.DataFrame(
    {"size": random.integers(40, 99, ROWS), "label": np.array(["normal", "dos", "scan"])[KIND]}
)
SHUFFLED = random.permutation(ROWS)
SECONDS = 1.7e9 + random.integers(0, 86_400, ROWS)
FINER = KIND * 2 + ATTACK * random.integers(0, 2, ROWS)

LEAKS = {
    "in order": (np.arange(ROWS), "row number"),
    "restarting": (np.arange(ROWS) % 200, "row number"),
    "shuffled": (SHUFFLED, "row number"),
    "shuffled, with a step and a jump": (SHUFFLED * 10 + (SHUFFLED > 900) * 10**7, "row number"),
    "two files shuffled": (SHUFFLED // 2, "row number"),
    "a fifth of the rows": (random.permutation(5 * ROWS)[:ROWS], "row number"),
    "relative time": (np.arange(ROWS) / 7 + random.normal(0, 2, ROWS), "time"),
    "seconds": (SECONDS, "timestamp"),
    "microseconds": (SECONDS * 1e6, "timestamp"),
    "typed times": (pd.to_datetime(SECONDS, unit="s"), "timestamp"),
    "days": (random.choice(["14/02/2018", "15/02/2018"], ROWS), "timestamp"),
    "IPv4": (random.choice(["192.168.100.200", "10.0.0.1", "0"], ROWS), "address"),
    "IPv6": (random.choice(["fe80::1", "2001:db8::2"], ROWS), "address"),
    "MAC": (random.choice(["00:11:22:33:44:55", "aa:bb:cc:dd:ee:ff"], ROWS), "address"),
    "client ports": (random.integers(32768, 61000, ROWS), "port"),
    "server ports": (random.choice([22, 53, 80, 443, 5000], ROWS), "port"),
    "tokens": ([f"C{number:x}" for number in SHUFFLED], "identifier"),
    "hashes": (random.integers(0, 2**63, ROWS), "identifier"),
    "recoded": (np.array([7.5, -1, 300])[KIND], "restates"),
    "coarser": (ATTACK, "restates"),
    "one-hot": (KIND == 2, "restates"),
    "finer words": ([f"tool{code}" for code in FINER], "restates"),
    "finer codes": (FINER * 100, "restates"),
    "set for attacks only": (np.where(ATTACK, random.integers(1, 4, ROWS), np.nan), "restates"),
}
FEATURES = {
    "right 98% of the time": ATTACK ^ (random.random(ROWS) < 0.02),
    "a word right 98% of the time": np.where(ATTACK ^ (random.random(ROWS) < 0.02), "S0", "SF"),
    "separating and real": KIND + random.random(ROWS),
    "separating and whole": 60 + 90 * KIND + random.integers(0, 5, ROWS),
    "always one in attacks": np.where(ATTACK, 1, random.integers(2, 12, ROWS)),
    "uniform over as many values as rows": random.integers(0, ROWS, ROWS),
    "uniform over 16 bits": random.integers(0, 2**16, ROWS),
    "uniform over 32 bits": random.integers(0, 2**32, ROWS),
    "near 1e9": random.normal(1e9, 1e7, ROWS),
    "constant": np.zeros(ROWS),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_found_by_its_values(kind):
    values, reason = LEAKS[kind]
    left_out = flows.load(BASE.assign(c=values)).left_out
    assert list(left_out) == ["c"]
    assert reason in left_out["c"]


@pytest.mark.parametrize("kind", FEATURES)
def test_a_strong_or_odd_feature_stays(kind):
    assert flows.load(BASE.assign(c=FEATURES[kind])).left_out == {}


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("address", "src_ip,SrcAddr,Destination IP,ip.src,saddr,dstmac,sourceIPv4Address"),
        ("port", "sport,dsport,L4_DST_PORT,tcp.srcport,sourceTransportPort,id.resp_p"),
        ("time", "ts,Timestamp,StartTime,flowEndMilliseconds,bidirectional_first_seen_ms"),
        ("identifier", "id,Flow ID,uid,Unnamed: 0,__index_level_0__,No.,pkSeqID"),
        ("label", "Label,attack_cat,detailed-label,is_attack,Sub_Cat,class"),
        (None, "orig_ip_bytes,dst_host_count,idle_time,transport,traffic_class,is_sm_ips_ports,y"),
    ],
)
def test_names(role, names):
    assert {name: role_by_name(name) for name in names.split(",")} == dict.fromkeys(
        names.split(","), role
    )


def test_test_rows_play_no_part():
    honest, leaking = BASE.assign(c=SHUFFLED % 2), BASE.assign(c=ATTACK)
    assert flows.load(honest[:100], test=leaking).left_out == {}
    assert flows.load(leaking[:100], test=honest).left_out == {"c": "restates the label"}


@pytest.mark.parametrize("x", [[0, 2], [0, 2] * 50, range(256)])
def test_the_lone_feature_of_a_separable_table_stays(x):
    frame = pd.DataFrame({"x": x, "unused": 0})
    assert flows.load(frame.assign(label=frame["x"] > 1)).left_out == {}


def test_a_large_table_of_nothing_but_leaks_keeps_none():
    assert flows.load(BASE.assign(size=SHUFFLED, c=ATTACK)).features == ()


def test_keep_makes_a_leak_eligible():
    frame = BASE.assign(c=ATTACK, dst_port=80)
    assert flows.load(frame, keep=["C", "dst_port"]).left_out == {}


def test_a_hundred_thousand_strings_are_left_out():
    rows = np.arange(100_000)
    frame = pd.DataFrame({"c": [f"w{row}" for row in rows], "x": rows % 7, "label": rows % 2})
    assert flows.load(frame).left_out == {"c": "text with over 10,000 distinct values"}

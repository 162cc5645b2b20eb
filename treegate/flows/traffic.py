"""Synthetic traffic in the shape of NetFlow v2, for demos and tests. It is no benchmark."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

TCP, UDP, ICMP = 6, 17, 1

# One kind of traffic a row. `packets` and `size` are medians towards the server, `reply` is the
# median size back (0: no answer), `pace` the milliseconds a packet, and `spread` the log-normal
# sigma of them all. Most attacks imitate a benign service, so that the classes overlap.
_KINDS = pd.DataFrame(
    [
        ("Benign", 18, TCP, 443, 91, 14, 150, 800, 40, 27, 1.0),
        ("Benign", 12, TCP, 80, 7, 6, 110, 500, 20, 27, 0.8),
        ("Benign", 15, UDP, 53, 5, 1, 70, 130, 1, 0, 0.2),
        ("Benign", 3, TCP, 22, 92, 25, 110, 160, 200, 27, 0.9),
        ("Benign", 2, TCP, 21, 1, 10, 60, 85, 90, 27, 0.5),
        ("Benign", 3, UDP, 123, 9, 1, 76, 76, 1, 0, 0.0),
        ("Benign", 2, ICMP, 0, 81, 3, 84, 84, 1000, 0, 0.1),
        ("Benign", 2, TCP, 443, 0, 2, 60, 0, 1000, 2, 0.1),
        ("DDoS", 9, UDP, 80, 0, 30, 500, 0, 2, 0, 0.3),
        ("DDoS", 7, TCP, 80, 0, 3, 44, 0, 1, 2, 0.1),
        ("DoS", 7, TCP, 80, 7, 9, 70, 60, 900, 26, 0.4),
        ("DoS", 3, UDP, 53, 5, 2, 74, 600, 1, 0, 0.3),
        ("Scanning", 8, TCP, -1, 0, 1, 44, 40, 1, 22, 0.0),
        ("Scanning", 1, ICMP, 0, 81, 1, 60, 60, 1, 0, 0.1),
        ("Brute Force", 4, TCP, 22, 92, 14, 105, 170, 120, 27, 0.15),
        ("Brute Force", 1, TCP, 21, 1, 7, 58, 75, 60, 31, 0.15),
        ("Injection", 2.5, TCP, 80, 7, 5, 220, 420, 15, 27, 0.35),
        ("Backdoor", 0.5, TCP, 443, 91, 8, 95, 110, 2500, 24, 0.2),
    ],
    columns="attack share protocol port application packets size reply pace flags spread".split(),  # noqa: SIM905
)
_SIZE_BINS = {
    "UP_TO_128": 128,
    "128_TO_256": 256,
    "256_TO_512": 512,
    "512_TO_1024": 1024,
    "1024_TO_1514": 1514,
}


def synthetic(rows: int, seed: int = 0) -> pd.DataFrame:
    """Seeded flows with NetFlow v2's 43 columns, and the labels `Label` (0 or 1) and `Attack`.

    Counters have heavy tails. Short exchanges such as scans repeat exactly, as real ones do,
    while longer flows keep differing however many are drawn.
    """
    if rows < 0 or seed < 0:
        raise ValueError(f"rows and seed must be 0 or more, not {rows} and {seed}")
    random = np.random.default_rng(seed)
    drawn = random.choice(len(_KINDS), rows, p=_KINDS["share"] / _KINDS["share"].sum())
    kind = {name: _KINDS[name].to_numpy()[drawn] for name in _KINDS.columns[1:]}
    hostile = (_KINDS["attack"] != "Benign").to_numpy()[drawn]
    columns = _endpoints(random, kind) | _measurements(random, kind, hostile)
    columns |= {"Label": hostile.astype(np.int64), "Attack": _KINDS["attack"].array.take(drawn)}
    return pd.DataFrame(columns, copy=False)


def _endpoints(random: np.random.Generator, kind: dict[str, NDArray[Any]]) -> dict[str, Any]:
    rows = len(kind["port"])
    clients = pd.array([f"198.51.100.{host}" for host in range(1, 255)], "str")
    servers = pd.array([f"192.0.2.{host}" for host in range(1, 33)], "str")
    return {
        "IPV4_SRC_ADDR": clients.take(random.integers(len(clients), size=rows)),
        "L4_SRC_PORT": random.integers(32768, 61000, rows) * (kind["protocol"] != ICMP),
        "IPV4_DST_ADDR": servers.take(random.integers(len(servers), size=rows)),
        "L4_DST_PORT": np.where(kind["port"] < 0, random.integers(1, 10000, rows), kind["port"]),
    }


def _measurements(
    random: np.random.Generator, kind: dict[str, NDArray[Any]], hostile: NDArray[np.bool_]
) -> dict[str, Any]:
    rows = len(hostile)

    def around(median: NDArray[Any], low: int, high: int, scale: float = 1.0) -> NDArray[np.int64]:
        noise = np.exp(scale * kind["spread"] * random.standard_normal(rows, np.float32))
        return np.asarray(np.clip(np.rint(median * noise), low, high), np.int64)

    tcp, dns, icmp = kind["protocol"] == TCP, kind["port"] == 53, kind["protocol"] == ICMP
    answered, talks = kind["reply"] > 0, tcp & (kind["application"] > 0)
    packets = around(kind["packets"], 1, 500_000, scale=1.6)
    replies = around(packets, 1, 500_000, scale=0.4) * answered
    size, reply = (
        around(kind["size"], 40, 1500, 0.6),
        around(kind["reply"], 40, 1500, 0.6) * answered,
    )
    sent, received = packets * size, replies * reply
    duration = np.minimum(around(kind["pace"], 0, 60_000) * (packets - 1), 4_000_000)
    seconds = np.maximum(duration // 1000, 1)
    # Attackers favour one operating system and are further away, but not all of them.
    system = np.where(hostile & (random.random(rows) < 0.6), 0, random.integers(3, size=rows))
    ttl = np.array([64, 128, 255])[system] - random.integers(4, size=rows) - 2 * hostile
    largest = np.maximum(size, reply)
    longest = np.where(talks, np.minimum(2 * largest, 1514), largest)
    smallest = np.where(answered, np.minimum(size, reply), size)
    shortest = np.where(talks, np.minimum(np.array([52, 40, 44])[system], smallest), smallest)
    lost_in, lost_out = (random.binomial(count * talks, 0.01) for count in (packets, replies))
    bins = [np.searchsorted(list(_SIZE_BINS.values()), length) for length in (size, reply)]
    return {
        "PROTOCOL": kind["protocol"],
        "L7_PROTO": kind["application"] * (random.random(rows) < 0.9).astype(np.float64),
        "IN_BYTES": sent,
        "IN_PKTS": packets,
        "OUT_BYTES": received,
        "OUT_PKTS": replies,
        "TCP_FLAGS": kind["flags"],
        "CLIENT_TCP_FLAGS": np.where(talks, kind["flags"], kind["flags"] & 2),
        "SERVER_TCP_FLAGS": np.where(talks, kind["flags"] & 27, kind["flags"] & 20),
        "FLOW_DURATION_MILLISECONDS": duration,
        "DURATION_IN": duration.copy(),
        "DURATION_OUT": duration * (replies - 1).clip(0) // np.maximum(replies, 1),
        "MIN_TTL": ttl,
        "MAX_TTL": np.minimum(ttl + (talks & (random.random(rows) < 0.05)), 255),
        "LONGEST_FLOW_PKT": longest,
        "SHORTEST_FLOW_PKT": shortest,
        "MIN_IP_PKT_LEN": shortest * answered,
        "MAX_IP_PKT_LEN": longest.copy(),
        "SRC_TO_DST_SECOND_BYTES": (sent // seconds).astype(np.float64),
        "DST_TO_SRC_SECOND_BYTES": (received // seconds).astype(np.float64),
        "RETRANSMITTED_IN_BYTES": lost_in * size,
        "RETRANSMITTED_IN_PKTS": lost_in,
        "RETRANSMITTED_OUT_BYTES": lost_out * reply,
        "RETRANSMITTED_OUT_PKTS": lost_out,
        "SRC_TO_DST_AVG_THROUGHPUT": np.minimum(8000 * sent // (duration + 1), 2**32 - 1),
        "DST_TO_SRC_AVG_THROUGHPUT": np.minimum(8000 * received // (duration + 1), 2**32 - 1),
        **{
            f"NUM_PKTS_{name}_BYTES": packets * (bins[0] == at) + replies * (bins[1] == at)
            for at, name in enumerate(_SIZE_BINS)
        },
        "TCP_WIN_MAX_IN": np.array([29200, 8192, 65535])[system] * tcp,
        "TCP_WIN_MAX_OUT": np.array([28960, 65160])[random.integers(2, size=rows)] * talks,
        "ICMP_TYPE": 2048 * icmp,
        "ICMP_IPV4_TYPE": 8 * icmp,
        "DNS_QUERY_ID": random.integers(65536, size=rows) * dns,
        "DNS_QUERY_TYPE": np.array([1, 1, 28, 255])[random.integers(3, size=rows) + hostile] * dns,
        "DNS_TTL_ANSWER": np.array([30, 60, 300, 3600])[random.integers(4, size=rows)] * dns,
        "FTP_COMMAND_RET_CODE": np.where(random.random(rows) < 0.1 + 0.8 * hostile, 530, 226)
        * (kind["port"] == 21),
    }

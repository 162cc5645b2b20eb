"""Synthetic packets, from a seed, for tests and for trying things out. No network made them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.meter.features import MICROSECONDS
from treegate.hwgen.meter.packets import ETHERNET_BYTES, IPV4, TCP, UDP
from treegate.keywords import Folder

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
START_SECONDS = 1_700_000_000
FLOWS_A_SECOND = 1000
MOST_FLOWS = 100_000_000

# A pcap record that keeps a frame as far as the end of a TCP header, as `tcpdump -s 54` would.
RECORD = np.dtype(
    [
        *((name, "<u4") for name in ("seconds", "microseconds", "captured", "wire")),
        ("mac_addresses", "V12"),
        ("ether_type", ">u2"),
        ("version_and_size", "u1"),
        ("service", "u1"),
        ("length", ">u2"),
        ("fragment", ">u4"),
        ("ttl", "u1"),
        ("protocol", "u1"),
        ("checksum", ">u2"),
        ("addresses", ">u4", 2),
        ("ports", ">u2", 2),
        ("udp_length", ">u2"),
        ("rest_of_sequence_numbers", "V6"),
        ("tcp_size", "u1"),
        ("flags", "u1"),
        ("window", ">u2"),
        ("rest_of_tcp", "V4"),
    ]
)
_CAPTURED = RECORD.itemsize - 16
# pcap 2.4, in microseconds, of Ethernet.
FILE_HEADER = np.array([0xA1B2C3D4, 4 << 16 | 2, 0, 0, _CAPTURED, 1], "<u4").tobytes()


@dataclass(frozen=True)
class _Talk:
    """One kind of flow. Each line of its script is a packet: whether it goes backward, its TCP
    flags, and its least and greatest length. The last two lines repeat.
    """

    share: float
    protocol: int
    port: int | None
    packets: tuple[int, int]
    windows: tuple[int, ...]
    script: tuple[tuple[bool, int, int, int], ...]


_HANDSHAKE = ((False, SYN, 52, 64), (True, SYN | ACK, 52, 60), (False, ACK, 40, 52))
_DOWNLOAD = ((False, PSH | ACK, 200, 700), (True, ACK, 600, 1500), (False, ACK, 40, 52))
_PASSWORDS = ((False, PSH | ACK, 70, 240), (True, PSH | ACK, 60, 120))
_LOOKUP = ((False, 0, 56, 90), (True, 0, 80, 400))
_PROBE = ((False, SYN, 44, 44), (True, RST | ACK, 40, 40))
_USUAL = (8192, 29200, 64240, 65535)
_TALKS = {
    "benign": (
        _Talk(0.6, TCP, 443, (4, 40), _USUAL, _HANDSHAKE + _DOWNLOAD),
        _Talk(0.4, UDP, 53, (1, 2), (0,), _LOOKUP),
    ),
    "scan": (_Talk(1.0, TCP, None, (1, 2), (1024, 2048), _PROBE),),
    "flood": (
        _Talk(0.7, TCP, 80, (1, 1), (512, 8192), ((False, SYN, 40, 40),) * 2),
        _Talk(0.3, UDP, None, (1, 1), (0,), ((False, 0, 1000, 1500),) * 2),
    ),
    "bruteforce": (_Talk(1.0, TCP, 22, (8, 20), (29200,), _HANDSHAKE + _PASSWORDS),),
}
SHARES = {"benign": 0.55, "scan": 0.2, "flood": 0.2, "bruteforce": 0.05}
_CLIENTS, _SERVERS = 10 << 24, 198 << 24 | 18 << 16  # 10.0.0.0/8, and 198.18.0.0/15 for tests
_MEAN_IAT_US = 20_000
_FLOWS_AT_ONCE = 50_000


def synthetic_captures(folder: Folder, flows: int = 50_000, seed: int = 0) -> None:
    """Write made-up flows as a capture for each class, each in a new folder of the class's name."""
    if not 1 <= flows <= MOST_FLOWS or seed < 0:
        raise ValueError(f"there must be 1 to {MOST_FLOWS:,} flows, and `seed` must be 0 or more")
    counts = np.diff(np.rint(flows * np.cumsum([0, *SHARES.values()]))).astype(int).tolist()
    for label, count in zip(SHARES, counts, strict=True):
        Path(folder, label).mkdir(parents=True)
        write_capture(Path(folder, label, "synthetic.pcap"), label, count, seed)


def write_capture(
    path: Path, label: str, flows: int, seed: int = 0, rate: float = FLOWS_A_SECOND
) -> None:
    """Write a pcap file of flows of one class of `SHARES`, `rate` of which start each second."""
    random = np.random.default_rng([seed, list(SHARES).index(label)])
    with path.open("wb") as file:
        file.write(FILE_HEADER)
        now = START_SECONDS * MICROSECONDS
        for done in range(0, flows, _FLOWS_AT_ONCE):
            count, talks = min(flows - done, _FLOWS_AT_ONCE), _TALKS[label]
            starts = now + random.integers(int(count / rate * MICROSECONDS) + 1, size=count)
            kinds = random.choice(len(talks), count, p=[talk.share for talk in talks])
            made = [_packets(talk, starts[kinds == at], random) for at, talk in enumerate(talks)]
            times = np.concatenate([times for times, _ in made])
            records = np.concatenate([records for _, records in made], dtype=RECORD)
            records["seconds"], records["microseconds"] = np.divmod(times, MICROSECONDS)
            file.write(records[np.argsort(times, kind="stable")].tobytes())
            now = int(times.max())


def _packets(
    talk: _Talk, starts: NDArray[np.int64], random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.void]]:
    """The times and records of flows of one kind, flow after flow."""
    flows = len(starts)
    counts = random.integers(*talk.packets, flows, endpoint=True)
    flow = np.repeat(np.arange(flows), counts)
    first = (np.cumsum(counts) - counts)[flow]
    position, repeat_from = np.arange(len(flow)) - first, len(talk.script) - 2
    line = np.where(position < repeat_from, position, repeat_from + (position - repeat_from) % 2)
    backward, flags, least, greatest = np.array(talk.script)[line].T

    def both_ends(client: NDArray[np.int64], server: NDArray[np.int64]) -> NDArray[np.int64]:
        ends = np.stack([client, server], axis=1)[flow]
        return np.where(backward[:, None], ends[:, ::-1], ends)

    records = np.zeros(len(flow), RECORD)
    records["ether_type"], records["version_and_size"], records["ttl"] = IPV4, 0x45, 64
    records["protocol"] = talk.protocol
    records["length"] = random.integers(least, greatest, endpoint=True)
    records["captured"], records["wire"] = _CAPTURED, records["length"] + ETHERNET_BYTES
    clients, servers = random.integers(1 << 24, size=flows), random.integers(256, size=flows)
    records["addresses"] = both_ends(_CLIENTS + clients, _SERVERS + servers)
    services = np.full(flows, talk.port) if talk.port else random.integers(1, 10_000, flows)
    records["ports"] = both_ends(random.integers(32_768, 61_000, flows), services)
    if talk.protocol == TCP:
        records["tcp_size"], records["flags"] = 0x50, flags
        records["window"] = random.choice(talk.windows, flows)[flow]
    else:
        records["udp_length"] = records["length"] - 20
    elapsed = np.cumsum(random.exponential(_MEAN_IAT_US, len(flow)).astype(np.int64))
    return starts[flow] + elapsed - elapsed[first], records

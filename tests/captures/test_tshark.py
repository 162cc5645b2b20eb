"""Every flow of the real captures, beside what Wireshark's reader makes of the same packets."""

import subprocess
from collections import defaultdict

import pandas as pd
import pytest

import treegate

pytestmark = pytest.mark.slow

FIELDS = (
    "frame.interface_id frame.protocols ip.src ip.dst ip.len ip.proto ipv6.src ipv6.dst ipv6.plen "
    "ipv6.nxt ipv6.hopopts.nxt ipv6.routing.nxt ipv6.dstopts.nxt ipv6.fraghdr.nxt tcp.srcport "
    "tcp.dstport udp.srcport udp.dstport"
)
NEXT_HEADERS = {"0": "hopopts", "43": "routing", "44": "fraghdr", "60": "dstopts"}
MEASURED = "src src_port dst dst_port protocol fwd_packets bwd_packets fwd_bytes bwd_bytes"


def tshark_packets(files, tmp_path):
    """tshark is slow to start, so the captures are joined, each as an interface of its own."""
    joined = tmp_path / "joined.pcapng"
    subprocess.run(["mergecap", "-a", "-I", "none", "-w", joined, *files], check=True)
    off = ["ip.defragment", "ipv6.defragment", "tcp.analyze_sequence_numbers"]
    command = ["tshark", "-n", "-r", joined, "-Tfields", "-Eoccurrence=f"]
    command += [f"-o{name}:FALSE" for name in off] + [f"-e{name}" for name in FIELDS.split()]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [dict(zip(FIELDS.split(), line.split("\t"), strict=True)) for line in lines]


def tshark_flows(files, packets):
    flows = defaultdict(lambda: [0, 0, 0, 0])
    for packet in packets:
        layers = [name for name in packet["frame.protocols"].split(":") if name in ("ip", "ipv6")]
        if not layers:
            continue
        if layers[0] == "ip":
            protocol, length = packet["ip.proto"], int(packet["ip.len"])
        else:
            protocol, length = packet["ipv6.nxt"], int(packet["ipv6.plen"]) + 40
            while protocol in NEXT_HEADERS:
                protocol = packet.pop(f"ipv6.{NEXT_HEADERS[protocol]}.nxt")
        transport = {"6": "tcp", "17": "udp"}.get(protocol)
        src, dst = (
            (packet[f"{layers[0]}.{end}"], int(packet.get(f"{transport}.{end}port") or 0))
            for end in ("src", "dst")
        )
        file = str(files[int(packet["frame.interface_id"])])
        forward, reverse = (file, *src, *dst, int(protocol)), (file, *dst, *src, int(protocol))
        backward = forward not in flows and reverse in flows
        counts = flows[reverse if backward else forward]
        counts[backward] += 1
        counts[2 + backward] += length
    return {(*key, *counts) for key, counts in flows.items()}


def test_every_flow_equals_tsharks(shared, tmp_path):
    files = sorted((shared / "data/captures").glob("*/*"))
    treegate.meter(files, tmp_path / "flows.parquet", idle=0)
    ours = pd.read_parquet(tmp_path / "flows.parquet")[["file", *MEASURED.split()]]
    theirs = tshark_flows(files, tshark_packets(files, tmp_path))
    assert len(ours) == len(theirs) > 10_000
    assert set(ours.itertuples(index=False, name=None)) == theirs

"""The meter's speed beside nfstream's, and its memory on large captures, all synthetic.

    python bench/meter.py speed [--nfstream PYTHON]
    python bench/meter.py memory

PYTHON is the interpreter of an environment that has nfstream; it is no dependency of treegate.
Each run is a process of its own. CPU time includes its children's, and leaves out its start,
which a run on a tiny capture measures.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from treegate.captures.synthetic import FILE_HEADER, RECORD, write_capture

NFSTREAM = """
import sys
from nfstream import NFStreamer
flows = NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0, n_meters=1,
                   decode_tunnels=False, idle_timeout=60, accounting_mode=1)
assert sum(flow.bidirectional_packets for flow in flows) == int(sys.argv[2])
"""
PACKETS_A_BENIGN_FLOW = 13.8
RUNS = 3


def packets_in(capture):
    return (capture.stat().st_size - len(FILE_HEADER)) // RECORD.itemsize


def with_payloads(capture, whole):
    """A copy with every frame padded to its length on the wire."""
    records = np.fromfile(capture, RECORD, offset=len(FILE_HEADER))
    padding = np.maximum(records["wire"].astype(int) - records["captured"], 0)
    records["captured"] = records["wire"] = records["captured"] + padding
    with whole.open("wb") as file:
        file.write(FILE_HEADER[:16] + (65535).to_bytes(4, "little") + FILE_HEADER[20:])
        for record, size in zip(records.view(f"V{RECORD.itemsize}").tolist(), padding, strict=True):
            file.write(record + bytes(size))


def cost(command):
    """The CPU-seconds and the peak megabytes of a command."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def meter(capture, *options):
    output = capture.with_name("flows.parquet")
    return [sys.executable, "-m", "treegate", "meter", capture, "-o", output, *options]


def speed(folder, nfstream):
    tools = {"treegate": lambda capture, _: meter(capture)}
    if nfstream:
        tools["nfstream"] = lambda capture, n: [nfstream, "-c", NFSTREAM, capture, str(n)]
    tiny, talk, whole, flood = (folder / f"{name}.pcap" for name in ("a", "b", "c", "d"))
    write_capture(tiny, "benign", 10)
    write_capture(talk, "benign", 100_000)
    with_payloads(talk, whole)
    write_capture(flood, "flood", 200_000)
    starts = {
        name: min(cost(command(tiny, packets_in(tiny)))[0] for _ in range(RUNS))
        for name, command in tools.items()
    }
    print("CPU-seconds to start:", {name: round(seconds, 1) for name, seconds in starts.items()})
    cases = {"headers": (talk, talk), "whole frames": (whole, talk), "flood": (flood, flood)}
    for title, (capture, counted) in cases.items():
        packets = packets_in(counted)
        rates = {
            name: packets / (cost(command(capture, packets))[0] - starts[name])
            for name, command in tools.items()
        }
        shown = ", ".join(f"{name} {rate / 1e6:.3f}M" for name, rate in rates.items())
        ratio = f"; {rates['treegate'] / rates['nfstream']:.1f} times" if nfstream else ""
        print(f"{title}, {packets:,} packets. A CPU-second: {shown}{ratio}", flush=True)


def memory(folder):
    capture = folder / "large.pcap"
    cases = (
        ("benign", round(50e6 / PACKETS_A_BENIGN_FLOW) + 5000, 1000, [[]]),
        ("flood", 10_000_000, 1_000_000, [[], ["--packets", "8"]]),  # all alive at once
    )
    for label, flows, rate, runs in cases:
        write_capture(capture, label, flows, rate=rate)
        for options in runs:
            seconds, megabytes = cost(meter(capture, *options))
            print(
                f"{label} {' '.join(options)}: {packets_in(capture):,} packets, {flows:,} flows, "
                f"{megabytes:,.0f} MB, {seconds:.0f} CPU-seconds",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--nfstream", metavar="PYTHON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        speed(Path(name), arguments.nfstream) if arguments.what == "speed" else memory(Path(name))

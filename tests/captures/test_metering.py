"""The command `meter`."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import treegate
from support.packets import ACK, ethernet, ipv4, ipv6, pcap, tcp
from treegate.captures import metering
from treegate.cli import main
from treegate.flows.files import InputFile
from treegate.hwgen.meter.features import FEATURES, Settings

THERE = ethernet(ipv4(tcp(1000, 80), length=60))
BACK = ethernet(ipv4(tcp(80, 1000, ACK), src="10.0.0.2", dst="10.0.0.1", length=1500))


def saved(path, frames, times=None):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(pcap(frames, times))
    return path


def test_odd_frames_are_counted_and_shift_no_flow(tmp_path, capsys):
    odd = [ethernet(bytes(46), ether_type=0x0806), THERE[:30], THERE[:14] + bytes(40)]
    frames = [THERE, *odd, BACK, ethernet(ipv6(tcp())), THERE]
    capture = saved(tmp_path / "web/a.pcap", frames, [10, 11, 12, 13, 30, 31, 20])
    assert main(["meter", str(capture), "-o", str(tmp_path / "f.csv"), "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    counts = [shown[name] for name in ("frames", "not_ip", "short", "malformed", "steps_back")]
    assert (counts, shown["classes"]) == ([7, 1, 1, 1, 1], {"web": 2})
    flows = pd.read_csv(tmp_path / "f.csv")
    assert set(flows) == {*FEATURES, "file", "start_time", "src", "dst", "label"}
    columns = ["src", "dst_port", "fwd_packets", "fwd_bytes", "bwd_bytes", "duration", "label"]
    assert flows[columns].to_numpy().tolist() == [
        ["10.0.0.1", 80, 2, 120, 1500, 20, "web"],
        ["2001:db8::1", 80, 1, 60, 0, 0, "web"],
    ]


def test_each_capture_is_metered_on_its_own(tmp_path):
    saved(tmp_path / "a/1.pcap", [THERE])
    saved(tmp_path / "a/2.pcap", [BACK])
    saved(tmp_path / "a/empty.pcap", [])
    (tmp_path / "a/README.md").write_text("words")
    assert treegate.meter(tmp_path, tmp_path / "f.parquet").classes == {"a": 2}


def test_only_the_meters_own_file_is_replaced(tmp_path):
    capture = saved(tmp_path / "a/1.pcap", [THERE])
    for name in ("f.parquet", "f.csv.gz") * 2:
        treegate.meter(capture, tmp_path / name)
    pd.DataFrame({"mine": [1]}).to_parquet(tmp_path / "f.parquet")
    with pytest.raises(FileExistsError, match="is not a table that the meter wrote"):
        treegate.meter(capture, tmp_path / "f.parquet")
    with pytest.raises(ValueError, match=r"must end in \.parquet"):
        treegate.meter(capture, capture)


def test_a_folders_name_is_no_formula(tmp_path):
    treegate.meter(saved(tmp_path / "=1+1/a.pcap", [THERE]), tmp_path / "f.csv")
    assert pd.read_csv(tmp_path / "f.csv")["label"].tolist() == ["'=1+1"]


def test_a_worker_with_no_shared_folder_returns_its_flows(tmp_path):
    saved(tmp_path / "a/1.pcap", [THERE])
    capture = InputFile(Path("a/1.pcap"))
    _, content = metering._meter(capture, tmp_path, tmp_path / "far/0", Settings(), None)
    assert pa.ipc.open_stream(content).read_all()["file"].to_pylist() == ["a/1.pcap"]


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table(captures, tmp_path):
    distributed = pytest.importorskip("distributed")
    treegate.meter(captures, tmp_path / "here.parquet", packets=4)
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, processes=False, **settings
        ) as cluster,
        treegate.workers(cluster.scheduler_address),
    ):
        treegate.meter(captures, tmp_path / "there.parquet", packets=4)
        assert cluster.workers[0].state.executed_count > 0
    assert (tmp_path / "there.parquet").read_bytes() == (tmp_path / "here.parquet").read_bytes()


def test_synthetic_captures_follow_their_seed(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        arguments = ["--captures", "--rows", "40", "--seed", str(seed)]
        assert main(["synthetic", "-o", str(tmp_path / name), *arguments]) == 0
    a, b, c = ((tmp_path / name / "scan/synthetic.pcap").read_bytes() for name in "abc")
    assert a == b != c

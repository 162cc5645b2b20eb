"""Captures in the commands that also take flow files. Nothing is synthesized."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate
from support import cores
from support.detectors import tree_detector
from treegate.captures.synthetic import FILE_HEADER, RECORD
from treegate.options import DataOptions, DetectorOptions
from treegate.results.origin import origin_of
from treegate.sim.checks import Flows
from treegate.sim.handoff import check_handoff
from treegate.stages.detect import add_detector, sample_captures
from treegate.stages.read import load_flows
from treegate.sweep.cache import content_key

pytestmark = pytest.mark.slow
NAMES = ("fwd_bytes",)


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    treegate.synthetic_captures(folder, 100)
    return folder


@pytest.fixture(scope="module")
def design():
    return tree_detector(names=NAMES, reloadable=True)


@pytest.fixture(scope="module")
def detector(design, tmp_path_factory):
    return cores.bundle(tmp_path_factory.mktemp("detector"), design)


@pytest.fixture
def beside_their_table(captures, tmp_path):
    folder = shutil.copytree(captures, tmp_path / "captures")
    treegate.meter(folder, folder / "flows.parquet", packets=8)
    return folder


def test_a_sweep_knows_the_captures_that_it_reads(beside_their_table):
    options = DataOptions(beside_their_table)
    flows, key = load_flows(options).flows, content_key(options)
    shutil.rmtree(beside_their_table / "scan")
    assert load_flows(options).flows < flows
    assert content_key(options) != key


def test_a_build_replays_the_captures_that_it_reads(beside_their_table, design):
    assert len(sample_captures(beside_their_table, design)) == 4


def test_a_compressed_table_may_lie_beside_its_captures(beside_their_table):
    for _ in range(2):
        treegate.meter(beside_their_table, beside_their_table / "flows.csv.gz")


def test_captures_come_before_their_own_table_and_after_other_flows(captures, tmp_path, caplog):
    folder = shutil.copytree(captures, tmp_path / "captures")
    treegate.meter(folder, folder / "flows.csv")
    assert load_flows(DataOptions(folder)).meter
    assert not load_flows(DataOptions(folder / "flows.csv")).meter
    assert "not the captures" not in caplog.text
    treegate.synthetic(100).to_csv(folder / "flows.csv", index=False)
    assert not load_flows(DataOptions(folder)).meter
    assert "not the captures" in caplog.text


def test_with_no_benign_class_a_frame_that_is_not_ip_has_no_class(captures, tmp_path):
    attacks = load_flows(DataOptions([captures / "scan", captures / "flood"]))
    design = add_detector(tree_detector(names=NAMES), attacks, DetectorOptions(slots=256))
    records = np.fromfile(captures / "scan/synthetic.pcap", RECORD, 2, offset=len(FILE_HEADER))
    octets = bytearray(records.tobytes())
    octets[octets.index(b"\x08\x00\x45") + 1] = 6  # the first frame is now ARP
    (tmp_path / "arp.pcap").write_bytes(FILE_HEADER + octets)
    arp, packet = treegate.predict(cores.bundle(tmp_path / "out", design), tmp_path / "arp.pcap")
    assert arp is None and packet in design.interface.classes


def test_a_held_out_capture_is_named_without_its_path(captures):
    split = load_flows(DataOptions(captures, split="group:file")).split
    assert split.held_out == ("synthetic.pcap",)


@pytest.mark.parametrize("option", [{"decimal": ","}, {"layout": "zeek"}])
def test_the_options_of_flow_files_are_refused(option, captures, detector):
    refusal = f"`{min(option)}` is for flow files"
    with pytest.raises(ValueError, match=refusal):
        treegate.inspect(captures, **option)
    with pytest.raises(ValueError, match=refusal):
        treegate.predict(detector, captures, **option)


def test_diff_shows_a_detectors_size_and_asks_for_flows(captures, design, detector, tmp_path):
    wider = cores.bundle(tmp_path, replace(design, detector=replace(design.detector, bus=128)))
    assert "Bus: 64 -> 128" in treegate.diff(detector, wider).lines()
    with pytest.raises(ValueError, match=r"captures are not taken here.*treegate meter"):
        treegate.diff(detector, wider, captures)


def test_update_checks_a_tree_on_captures(captures, detector, tmp_path, monkeypatch):
    monkeypatch.setattr("treegate.stages.deliver.measure", lambda *_: None)
    model = DecisionTreeClassifier().fit(np.array([[40], [900]]), [0, 1])
    updated = treegate.update(detector, model, tmp_path, data=captures, sim="icarus")
    assert updated.passed
    assert updated.verification.flows > 100 and updated.verification.frames > 100
    assert "frames_after_a_load" in [check.test for check in updated.verification.checks]
    assert set(treegate.predict(tmp_path, captures)) == {0, 1}


def test_synth_routes_the_detector_with_its_core_inside(detector, monkeypatch):
    def clock_rate(verilog, top, _):
        assert f"module {top}" in verilog and "module classifier_core" in verilog
        return 160.0 if top == "classifier_detector" else 400.0

    monkeypatch.setattr("treegate.stages.measure.clock_rate", clock_rate)
    monkeypatch.setattr("treegate.hwgen.cost.synthesis.cached_result", lambda *_: {"LUT4": 1})
    cost = treegate.synth(detector, target="ecp5", timing=True)
    assert (cost.detector_mhz, cost.to_dict()["detector"]["luts"]) == (160.0, 1)


def test_a_bundle_without_its_detectors_bench_fails(detector, tmp_path):
    folder = shutil.copytree(detector, tmp_path / "copy")
    (folder / "classifier_detector_script.hex").unlink()
    bundle = treegate.open_bundle(folder)
    flows = Flows.of_rows(bundle.design, np.zeros((1, len(NAMES))))
    assert not all(check.passed for check in check_handoff(bundle, flows, [], 60))


def test_the_command_in_a_report_keeps_the_folders_that_are_labels(captures):
    options = DataOptions([captures / "scan/synthetic.pcap", captures / "benign"])
    assert origin_of("rank", options).command == "treegate rank scan/synthetic.pcap benign"

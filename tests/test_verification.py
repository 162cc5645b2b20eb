import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores, mutants
from treegate import predict, verify
from treegate.hwgen.compile import compile_model
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.storage import dump_model
from treegate.sim import suite
from treegate.stages.check import check_design
from treegate.testing import assert_bundle

pytestmark = pytest.mark.slow

FLOWS = pd.DataFrame({"TTL": [0, 99, 100, 100, 101, 300], "bytes": [5, 5, 5, 1e12, 5, -1]})


@pytest.fixture
def bundle(tmp_path):
    return cores.bundle(tmp_path / "bundle", cores.stairs(stages=2))


@pytest.fixture
def off_by_one(bundle):
    (bundle / "classifier_core.v").write_text(cores.stairs(first=100, stages=2).core)
    return bundle


def test_a_good_bundle_passes_every_check_with_no_data(bundle, tmp_path):
    result = verify(bundle, formal=True, junit=tmp_path / "ci/junit.xml", failures=tmp_path / "f")
    assert result.passed and result.proved and result.flows == result.directed_flows > 100
    assert {check.tool for check in result.checks} == {
        "icarus",
        "verilator",
        "golden",
        "files",
        "c",
        "formal",
    }
    assert json.loads(json.dumps(result.to_dict()))["coverage"]["thresholds_hit"] == 2
    report = ElementTree.parse(tmp_path / "ci/junit.xml")
    assert len(report.findall(".//testcase")) == len(result.checks)
    assert not report.findall(".//failure") and not (tmp_path / "f").exists()


@pytest.mark.parametrize("sim", ["icarus", "verilator"])
def test_a_threshold_off_by_one_fails_on_a_flow_at_that_threshold(off_by_one, tmp_path, sim):
    saved, junit = tmp_path / "failures", tmp_path / "junit.xml"
    result = verify(off_by_one, FLOWS, sim=sim, junit=junit, failures=saved)
    assert not result.passed and result.flows == len(FLOWS)
    assert {(found.flow["ttl"], found.given) for found in result.examples} == {(100, "low")}
    text = "\n".join(result.lines())
    assert re.search(r"model gives (mid|high), the Verilog low\n +flow: ttl=100, bytes=\d+", text)
    assert "path: ttl > 99, bytes" in text
    assert "ttl=100" in ElementTree.parse(junit).find(".//failure").text
    assert "out_class" in (saved / "waveform.vcd").read_text()
    assert set(pd.read_csv(saved / "failing_flows.csv")["ttl"]) == {100}


def test_a_counterexample_counts_and_is_shown_as_a_flow():
    edit = "reg hit = 0; always @(posedge clk) hit <= ttl == 171 && bytes == 54321;"
    design = mutants.behind(cores.stairs(stages=1), edit + "assign out_class = inner_class ^ hit;")
    result = check_design(design, [], sim="icarus", formal=True)
    assert result.mismatches == 1 and not result.proved
    assert "  flow: ttl=171, bytes=54321" in result.lines()


@pytest.mark.parametrize("sim", ["icarus", "verilator"])
def test_every_flow_of_every_batch_is_run(monkeypatch, sim):
    monkeypatch.setattr(suite, "_LOOP_PART", 300)
    edit = "reg hit = 0; always @(posedge clk) hit <= ttl == 171 && bytes == 54321;"
    design = mutants.behind(cores.stairs(stages=1), edit + "assign out_class = inner_class ^ hit;")
    batches = [
        pd.DataFrame({"ttl": 171.0, "bytes": np.arange(54321 - n, 54322)}) for n in (0, 700, 5)
    ]
    result = check_design(design, iter(batches), sim=sim)
    assert (result.flows, result.mismatches) == (708, 3)


def test_raw_flows_of_every_kind_pass_on_both_simulators():
    result = check_design(cores.mixed(), [cores.mixed_flows(3000, seed=1)])
    assert (result.flows, result.mismatches) == (3000, 0)


def test_the_oracle_is_the_model_on_raw_rows_so_a_wrong_encoding_fails(monkeypatch):
    interface = type(cores.stairs().interface)
    monkeypatch.setattr(interface, "encode", lambda _, rows: rows.astype(np.uint64) % 256)
    flows = pd.DataFrame({"ttl": [256.0], "bytes": [0.0]})
    assert check_design(cores.stairs(), [flows], sim="icarus").mismatches == 1


def test_verilog_that_does_not_compile_is_a_failed_check(bundle, tmp_path):
    (bundle / "classifier.v").write_text("module classifier(; endmodule")
    result = verify(bundle, formal=True, failures=tmp_path / "f")
    failed = {check.tool: check.fault for check in result.checks if not check.passed}
    assert result.mismatches == 3 and failed.keys() == {"icarus", "verilator", "formal"}
    assert all("classifier.v:1" in fault for fault in failed.values())


def test_a_protocol_fault_counts_and_leaves_a_waveform(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    broken = mutants.edited(cores.stairs(stages=2), "wrapper", *mutants.WRAPPER_FAULTS[0][0])
    (bundle / "classifier.v").write_text(broken.wrapper)
    result = verify(bundle, sim="icarus")
    assert result.mismatches > 0 and result.failures.parent == tmp_path
    assert "m_axis_tready" in (result.failures / "waveform.vcd").read_text()


def test_a_wrapper_that_reads_the_padding_fails():
    flag = cores.mixed().interface.fields[-1].offset
    reads_byte = rf"s_axis_tdata\[{flag}\]", f"(|s_axis_tdata[{flag + 7}:{flag}])"
    result = check_design(mutants.edited(cores.mixed(), "wrapper", *reads_byte), [], sim="icarus")
    assert "full_rate" in {check.test for check in result.checks if not check.passed}


def test_golden_vectors_catch_a_model_and_core_that_changed_together(off_by_one, tmp_path):
    (off_by_one / "model.skops").write_bytes(dump_model(cores.stairs(first=100).model))
    result = verify(off_by_one, sim="icarus", failures=tmp_path / "f")
    assert [check.tool for check in result.checks if not check.passed] == ["golden", "c"]


def test_text_in_the_failing_flows_is_no_formula(tmp_path):
    design = mutants.behind(cores.mixed(), "assign out_class = 3;")
    result = verify(cores.bundle(tmp_path / "b", design), sim="icarus", failures=tmp_path / "f")
    assert result.examples[0].given == "code 3"
    services = set(pd.read_csv(tmp_path / "f/failing_flows.csv")["service"])
    assert "'=1+1" in services and "=1+1" not in services
    replayed = predict(tmp_path / "b", tmp_path / "f/failing_flows.csv")
    assert replayed.tolist() == [found.expected for found in result.examples]


def test_bad_input_is_refused_and_no_file_is_lost(bundle, tmp_path):
    with pytest.raises(ValueError, match="no column 'bytes'"):
        verify(bundle, FLOWS[["TTL"]])
    (tmp_path / "none.csv").write_text("ttl,bytes\n")
    with pytest.raises(ValueError, match="no flows"):
        verify(bundle, tmp_path / "none.csv")
    with pytest.raises(ValueError, match="'ttl' has a gap"):
        verify(bundle, FLOWS.assign(TTL=np.nan), sim="icarus")
    with pytest.raises(ValueError, match="'icarus' or 'verilator', not 'ghdl'"):
        verify(bundle, sim="ghdl")
    with pytest.raises(FileExistsError, match="not a JUnit report"):
        verify(bundle, junit=bundle / "classifier.v")
    (tmp_path / "waveform.vcd").write_text("mine")
    with pytest.raises(FileExistsError, match=r"waveform\.vcd would be replaced"):
        verify(bundle, failures=tmp_path)
    (bundle / "classifier_vectors.hex").write_text("// one\nzz_00\n")
    with pytest.raises(ValueError, match=r"vectors\.hex cannot be used: line 2"):
        verify(bundle)


def test_the_pytest_call_passes_a_good_bundle(bundle):
    assert assert_bundle(bundle, FLOWS, sim="icarus").flows == len(FLOWS)


def test_the_pytest_call_fails_with_the_report(off_by_one, tmp_path):
    with pytest.raises(AssertionError, match="flow: ttl=100"):
        assert_bundle(off_by_one, sim="icarus", failures=tmp_path / "f")


def test_a_flow_of_thousands_of_bits_and_hundreds_of_classes_pass():
    rows = np.zeros((300, 70))
    rows[:, -1] = np.arange(300)
    model = DecisionTreeClassifier(max_leaf_nodes=4).fit(
        np.tile(rows, (3, 1)), np.tile(rows[::-1, -1], 3)
    )
    model.tree_.value[-1, 0, -1] = 1
    columns = [Column(f"x{n}", "integer", 0, 299) for n in range(70)]
    flows = pd.DataFrame(rows, columns=[column.name for column in columns])
    result = check_design(compile_model(model, columns, user_width=512), [flows] * 3)
    assert result.passed, result.lines()

"""The whole path on public data."""

import json
import subprocess
import sys

import pytest

import treegate
from treegate.flows import load
from treegate.options import TrainOptions
from treegate.stages.check import check_design
from treegate.stages.score import held_out
from treegate.stages.train import train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("file", "label", "accuracy"),
    [("netflow_v2.csv.gz", "Attack", 0.95), ("unsw_nb15.csv.gz", None, 0.95)],
)
def test_the_main_job(shared, tmp_path, file, label, accuracy):
    flows = shared / "data" / file
    result = treegate.build(flows, tmp_path, label=label, k=8)
    assert result.passed
    assert len(result.features) == 8
    assert accuracy < result.accuracy < 0.99
    assert result.verification.flows == result.scores.flows > 8000

    judge = [sys.executable, shared / "bench/judge.py", tmp_path / "classifier_core.v"]
    judged = subprocess.run([*judge, "--top", "classifier_core"], capture_output=True, check=True)
    assert json.loads(judged.stdout)["luts"] == result.luts


def test_a_full_tree_on_real_and_text_features(shared):
    dataset = load(shared / "data/unsw_nb15.csv.gz")
    features = dataset.select(["proto", "service", "dur", "sttl", "smean"])
    design = train(dataset, features, TrainOptions(tree="full")).design
    checked = check_design(design, held_out(design, dataset, features), sim="verilator")
    assert checked.passed and checked.flows == dataset.test_flows
    assert design.tree.leaves > 2500
    assert {port.kind for port in design.interface.inputs} == {"category", "fixed", "integer"}


def test_a_zeek_bundle_judges_zeek_json(shared, tmp_path):
    saved = shared / "data/as_saved"
    assert treegate.build(saved / "iot23_conn.log.labeled", tmp_path, sim="icarus").passed
    lines = (saved / "zeek_json_conn.log").read_text().splitlines()
    assert len(treegate.predict(tmp_path, saved / "zeek_json_conn.log")) == len(lines)

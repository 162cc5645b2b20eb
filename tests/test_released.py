"""What the released commit wrote, in fixtures/released, opens and behaves as it did."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate

RELEASED = Path(__file__).with_name("fixtures") / "released"
FLOWS = RELEASED / "flows.csv"
BUNDLES = ["tree", "forest", "memory", "reloadable"]


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_predicts_as_it_did(name):
    then = pd.read_csv(RELEASED / "predictions.csv")[name]
    assert treegate.predict(RELEASED / name, FLOWS).tolist() == then.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_verifies_as_it_did(name):
    then = json.loads((RELEASED / "verified.json").read_text())[name]
    now = treegate.verify(RELEASED / name, sim="icarus").to_dict()
    same = ("passed", "mismatches", "flows", "coverage")
    assert {key: now[key] for key in same} == {key: then[key] for key in same}
    assert {check["test"] for check in then["checks"]} <= {check["test"] for check in now["checks"]}


@pytest.mark.slow
def test_a_new_image_loads_into_the_released_core(tmp_path):
    core = shutil.copytree(RELEASED / "reloadable", tmp_path / "core")
    flows = pd.read_csv(FLOWS)
    tree = DecisionTreeClassifier(max_depth=3).fit(flows[["rate", "ttl"]], flows.label)
    result = treegate.update(core, tree, tmp_path / "new", data=FLOWS, sim="icarus")
    assert result.passed
    assert "reload" in {check.test for check in result.verification.checks}
    fingerprint = json.loads((core / "manifest.json").read_text())["reload"]["fingerprint"]
    assert result.image.read_bytes()[:4] == fingerprint.to_bytes(4, "little")


@pytest.mark.slow
def test_a_sweep_replaces_a_released_one_and_keeps_its_keys(tmp_path):
    folder = shutil.copytree(RELEASED / "sweep", tmp_path / "sweep")
    then = json.loads((folder / "sweep.json").read_text())
    treegate.sweep_features(FLOWS, folder, k="1-2", estimate=True)
    now = json.loads((folder / "sweep.json").read_text())
    assert then.keys() <= now.keys()
    assert then["points"][0].keys() <= now["points"][0].keys()
    # A released index cannot show whether it was edited, so it is kept.
    assert [path.name for path in folder.glob("*.edited")] == ["sweep.json.edited"]

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import treegate
from support import cores
from treegate.cli import summaries
from treegate.stages.check import check_design

FEATURES = ["MIN_TTL", "IN_BYTES", "L7_PROTO"]


@pytest.mark.slow
def test_a_boosters_file_becomes_a_verified_bundle(tmp_path):
    flows = treegate.synthetic(1500)
    model = xgboost.XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1)
    model.fit(flows[FEATURES], flows["Label"]).save_model(tmp_path / "model.json")
    result = treegate.generate(tmp_path / "model.json", flows, tmp_path / "out")
    assert result.passed
    assert result.agreement == (1500, 1500)
    assert type(treegate.open_bundle(tmp_path / "out").design.model) is RandomForestClassifier
    assert np.array_equal(treegate.predict(tmp_path / "out", flows), model.predict(flows[FEATURES]))


@pytest.mark.slow
def test_a_large_core_is_simulated_and_only_its_count_waits(tmp_path, monkeypatch):
    monkeypatch.setattr("treegate.api.generate.MOST_COUNTED_BYTES", 100)
    flows = treegate.synthetic(300)
    model = DecisionTreeClassifier(max_depth=2).fit(flows[FEATURES], flows["Label"])
    result = treegate.generate(model, flows, tmp_path)
    assert [result.to_dict()[key] for key in ("luts", "mismatches")] == [None, 0]
    assert {check.tool for check in result.verification.checks} == {"verilator"}
    assert "neither simulated" not in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_an_unchecked_core_says_so_and_verifies_later(tmp_path):
    flows = treegate.synthetic(300)
    model = DecisionTreeClassifier(max_depth=2).fit(flows[FEATURES], flows["Label"])
    result = treegate.generate(model, flows, tmp_path, check=False)
    assert [result.to_dict()[key] for key in ("luts", "mismatches")] == [None, None]
    assert any(line.startswith("Not checked") for line in summaries.result(result))
    assert "neither simulated nor synthesized" in (tmp_path / "report.html").read_text()
    assert treegate.verify(tmp_path, flows, sim="icarus").passed
    assert treegate.diff(tmp_path, tmp_path).lines()[0] == "Verilog: the same"


@pytest.mark.slow
def test_a_small_forest_is_proved_and_another_forests_core_is_caught():
    design = cores.mixed(leaves=6, trees=3)
    assert check_design(design, [], sim="icarus", formal=True).proved
    other = cores.mixed(leaves=5, trees=3, stages=design.interface.latency)
    found = check_design(replace(other, model=design.model), [], sim="icarus")
    assert found.mismatches
    assert found.examples[0].path[2].startswith("tree 2: ")


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"a": [1], "b": [2], "label": [0]}, {}, "name the model's, in order, with `features`"),
        ({"a": [1], "b": [2]}, {"features": ["a"]}, "takes 2 distinct features"),
        ({"a": [1], "b": ["tcp"]}, {}, "'b'"),
        ({"a": [1], "b": [2]}, {"width": {"a": 4}}, "'a' is declared 4 bits"),
        ({"a": [1], "b": [2]}, {"nullable": ["c"]}, "no column 'c'"),
    ],
)
def test_data_that_does_not_fit_the_model_is_refused(tmp_path, columns, options, cause):
    model = DecisionTreeClassifier().fit([[0, 0], [200, 0]], [0, 1])
    with pytest.raises(ValueError, match=cause):
        treegate.generate(model, pd.DataFrame(columns), tmp_path / "out", **options)


def test_a_bundles_own_model_is_generated_on_text(tmp_path):
    flows = pd.DataFrame({"proto": ["udp", "tcp", "gre", "arp"] * 5, "label": [0, 1, 0, 1] * 5})
    encoded = make_pipeline(OrdinalEncoder(), DecisionTreeClassifier())
    encoded.fit(flows[["proto"]], flows["label"])
    first = treegate.generate(encoded, flows, tmp_path / "first", check=False)
    again = treegate.generate(first.folder / "model.skops", flows[::-1], tmp_path, check=False)
    assert again.design.verilog == first.design.verilog
    with pytest.raises(ValueError, match="'proto' holds text such as 'udp', where numbers are"):
        treegate.generate(first.design.model, flows, tmp_path, check=False)

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate
from support import cores, mutants
from treegate.cli import main
from treegate.hwgen.model.storage import dump_model

pytestmark = pytest.mark.slow

FLOWS = pd.DataFrame({"ttl": [10, 60, 200, 200], "bytes": [5, 5, 5, 3000]})


def small(**hardware):
    return cores.stairs(reloadable=True, levels=2, level_nodes=1, **hardware)


def fitted(labels, flows=FLOWS):
    return DecisionTreeClassifier(random_state=0).fit(flows, labels)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def bundle(tmp_path):
    return cores.bundle(tmp_path / "bundle", small())


def test_update_leaves_the_bundle_and_writes_another_with_the_image(bundle, tmp_path, capsys):
    # Other column order and letter case, and only some of the classes.
    labels = ["mid", "high", "high", "mid"]
    model = fitted(labels, FLOWS[["bytes", "ttl"]].rename(columns=str.upper))
    (tmp_path / "new.skops").write_bytes(dump_model(model))
    before = contents(bundle)
    command = ["update", str(bundle), str(tmp_path / "new.skops"), "--sim", "icarus", "--json"]
    assert main(command) == 0
    result = json.loads(capsys.readouterr().out)

    (new,) = (bundle / "updates").glob("*/")
    fusesoc = [
        sys.executable,
        "-m",
        "fusesoc.main",
        "--cores-root",
        bundle,
        "core",
        "show",
        "classifier",
    ]
    shown = subprocess.run(fusesoc, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert str(bundle) in shown and "updates" not in shown.replace(str(bundle), "")
    assert contents(bundle) == before and result["image"] == str(new / "classifier_image.bin")
    assert result["reload"] == json.loads(before["manifest.json"])["reload"]
    assert treegate.predict(new, FLOWS).tolist() == labels
    assert treegate.predict(bundle, FLOWS).tolist() == ["low", "low", "mid", "high"]
    assert contents(new)["classifier.v"] == before["classifier.v"]


def test_the_running_cores_bundle_is_never_replaced(bundle, tmp_path):
    before, link = contents(bundle), tmp_path / "link"
    link.symlink_to(bundle)
    with pytest.raises(ValueError, match="another `output`"):
        treegate.update(bundle, fitted(["mid", "high", "high", "low"]), link)
    with pytest.raises(ValueError, match="another `output`"):
        treegate.build(FLOWS.assign(label="low"), bundle, within=bundle)
    assert contents(bundle) == before


def test_no_image_is_written_if_the_bundles_own_verilog_cannot_take_it(tmp_path):
    broken = mutants.edited(small(), "core", r"if \(loader__store\[1\]\)", "if (1'b0)")
    bundle = cores.bundle(tmp_path, broken)
    result = treegate.update(bundle, fitted(["mid", "high", "high", "low"]), sim="icarus")
    assert [check.test for check in result.verification.checks if not check.passed] == ["reload"]
    assert result.image is None and not (bundle / "updates").exists()


def test_verify_loads_the_image_that_it_finds(bundle, tmp_path):
    (bundle / "classifier_image.bin").write_bytes(small(first=100).image)
    result = treegate.verify(bundle, sim="icarus", failures=tmp_path / "failures")
    assert [check.test for check in result.checks if not check.passed] == ["reload"]
    assert {example.flow["ttl"] for example in result.examples} == {100}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (fitted(["low", "worm", "low", "low"]), "no code for the class 'worm'"),
        (fitted(["low", "low", "low", "mid"], FLOWS.add_prefix("in_")), "tests 'in_bytes'"),
        (fitted(["low", "low", "mid", "mid"], FLOWS * 9), r"'ttl' at 1170.*0 to 255"),
        (fitted(["low", "mid"], [[0], [1]]), "takes 1 features"),
        (fitted(["low", "mid"] * 4, np.arange(16).reshape(8, 2)), r"needs 7 levels|level of"),
    ],
)
def test_update_names_the_limit_that_a_tree_exceeds(bundle, model, cause):
    with pytest.raises(ValueError, match=cause):
        treegate.update(bundle, model)


def test_only_a_reloadable_bundle_is_updated(tmp_path):
    with pytest.raises(ValueError, match="not made `reloadable`"):
        treegate.update(cores.bundle(tmp_path, cores.stairs()), fitted(["low"] * 4))


def traffic(services, seed):
    random = np.random.default_rng(seed)
    flows = pd.DataFrame(
        {
            "service": random.choice(services, 600, p=[0.6, 0.3, 0.1]),
            "rate": random.random(600),
            "ttl": random.integers(0, 100 + 200 * seed, 600),
        }
    )
    attack = (flows.service == "ssh") ^ (random.random(600) < 0.05 * seed)
    return flows.assign(label=np.where(attack, "attack", "normal"))


def test_build_keeps_within_a_bundles_ports_codes_and_capacity(tmp_path, caplog):
    shared = {"label": "label", "tree": "full", "sim": "icarus"}
    core = {"features": ["service", "rate", "ttl"], "width": "data", "levels": 3, "level_nodes": 2}
    old, new = traffic(["dns", "ssh", "web"], 0), traffic(["ssh", "web", "dns"], 1)
    first = treegate.build(old, tmp_path / "a", reloadable=True, **core, **shared)
    assert first.design.interface.inputs[1].kind == "float32"

    within = {"within": tmp_path / "a", **shared}
    second = treegate.build(new.rename(columns=str.upper), tmp_path / "b", **within)
    assert second.passed and second.design.interface == first.design.interface
    assert "Pruned to" in caplog.text and second.accuracy > 0.85

    with pytest.raises(ValueError, match="'ttl' has fractions"):
        treegate.build(new.assign(ttl=new.ttl / 3), tmp_path / "c", **within)
    with pytest.raises(ValueError, match="takes no `user_width`"):
        treegate.build(new, tmp_path / "c", user_width=2, **within)


def test_another_bundles_model_is_refused_if_its_codes_differ(tmp_path):
    design = cores.mixed(reloadable=True, leaves=20, levels=7, level_nodes=6)
    ours, theirs = (cores.bundle(tmp_path / name, design) for name in ("ours", "theirs"))
    manifest = json.loads((theirs / "manifest.json").read_text())
    del manifest["reload"]
    manifest["stream"]["m_axis_tdata_width"] = 8
    manifest["inputs"][3]["codes"] |= {"dns": 2, "=1+1": 0}
    (theirs / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="other codes for 'service'"):
        treegate.update(ours, theirs / "model.skops")

import json
import shutil
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import skops.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import cores
from treegate import open_bundle, verify

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format1"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "bundle"))


@pytest.mark.slow
def test_a_format_1_bundle_opens_whole():
    design = open_bundle(FORMAT_1).design
    assert design.interface.classes == ("a*/b", "ok", "scan")
    assert {port.kind for port in design.interface.inputs} == {
        "integer",
        "fixed",
        "float32",
        "category",
    }
    assert verify(FORMAT_1, cores.mixed_flows(50, 1), sim="icarus").passed


def test_a_deployed_core_keeps_its_fingerprint_and_its_image():
    folder = FORMAT_1.with_name("released") / "reloadable"
    design = open_bundle(folder).design
    assert design.interface.fingerprint == 2613282638
    assert design.image == (folder / "classifier_image.bin").read_bytes()


@pytest.mark.slow
def test_a_bundle_holds_any_number_of_modules(tmp_path):
    design = cores.stairs().with_module("classifier_more", "module classifier_more; endmodule\n")
    assert open_bundle(cores.bundle(tmp_path, design)).design.modules == design.modules
    assert "classifier_more.v" in (tmp_path / "classifier.core").read_text()


def test_a_core_of_another_name_does_not_replace_the_first(folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    design = cores.stairs()
    with pytest.raises(FileExistsError, match="holds the core 'classifier'"):
        cores.bundle(folder, replace(design, interface=replace(design.interface, name="other")))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_feature_names_that_are_not_the_models_are_refused(tmp_path):
    folder = shutil.copytree(FORMAT_1.with_name("released") / "tree", tmp_path / "tree")
    manifest = json.loads((folder / "manifest.json").read_text())
    one, other = manifest["inputs"][1::2]
    one["feature"], other["feature"] = other["feature"], one["feature"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="names its features otherwise"):
        open_bundle(folder)


@pytest.mark.slow
def test_a_bundle_gives_back_its_design(tmp_path):
    design = cores.mixed()
    opened = open_bundle(cores.bundle(tmp_path, design)).design
    assert (opened.interface, opened.verilog) == (design.interface, design.verilog)
    assert np.array_equal(opened.tree.threshold, design.tree.threshold)


@pytest.mark.parametrize("name", ["manifest.json", "model.skops", "classifier_core.v"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(FileNotFoundError, match=name):
        open_bundle(folder)


def test_a_later_format_is_refused(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(ValueError, match="its format is 99"):
        open_bundle(folder)


def test_foreign_types_are_refused_by_name(folder):
    model = open_bundle(folder).design.model
    model.extra = Fraction
    skops.io.dump(model, folder / "model.skops")
    with pytest.raises(ValueError, match=r"foreign types: fractions\.Fraction"):
        open_bundle(folder)


def test_another_model_is_refused(folder):
    skops.io.dump(cores.stairs().model, folder / "model.skops")
    with pytest.raises(ValueError, match="other features or classes"):
        open_bundle(folder)


@pytest.mark.slow
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_bundle_opens_and_works_or_is_refused(folder, data):
    manifest = json.loads((FORMAT_1 / "manifest.json").read_text())
    model = bytearray((FORMAT_1 / "model.skops").read_bytes())
    if data.draw(st.integers(0, 3)):
        entry = data.draw(st.sampled_from([manifest, manifest["stream"], *manifest["inputs"]]))
        junk = [None, -1, 0, 65, 1 << 70, 1.5, True, "", "../x", "a b", [], [[]], {}, {"a": None}]
        entry[data.draw(st.sampled_from(sorted(entry)))] = data.draw(st.sampled_from(junk))
    else:
        model[data.draw(st.integers(0, len(model) - 1))] ^= 0xFF
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "model.skops").write_bytes(model)
    try:
        design = open_bundle(folder).design
    except ValueError as error:
        assert "manifest.json" in str(error) or "model.skops" in str(error)
    else:
        assert design.interface.encode(np.zeros((1, 5))).shape == (1, len(design.interface.fields))

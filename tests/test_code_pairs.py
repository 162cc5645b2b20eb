"""L7_PROTO is two codes, `master.application`, and its port takes them as a probe has them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate
from treegate import flows
from treegate.hwgen.bundle.store import open_bundle, write_bundle
from treegate.options import GenerateOptions, TrainOptions, UpdateOptions
from treegate.stages.adopt import adopt, adopt_within
from treegate.stages.train import train

pytestmark = pytest.mark.slow

CLASSES = {"5.12": "Benign", "5.120": "DoS", "7": "Benign", "91.126": "DoS", "188": "DoS"}
SMALL = {"reloadable": True, "levels": 4, "level_nodes": 4}


def bundled(found, folder):
    write_bundle(folder, found.design, {}, {})
    return open_bundle(folder)


def trained(data, within=None):
    dataset = flows.load(data)
    return train(dataset, dataset.select(["L7_PROTO"]), TrainOptions(tree="full", **SMALL), within)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    pairs = np.resize(list(CLASSES), 200)
    frame = flows.synthetic(200).assign(L7_PROTO=pairs, Attack=[CLASSES[pair] for pair in pairs])
    path = tmp_path_factory.mktemp("pairs") / "flows.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def built(data):
    return bundled(trained(data), data.parent / "pairs")


@pytest.fixture(scope="module")
def on_reals(data):
    """A user's own tree, to which 5.12 and 5.120 are one number."""
    frame = pd.read_csv(data).query("L7_PROTO != 5.12")
    return DecisionTreeClassifier().fit(frame[["L7_PROTO"]], frame["Attack"])


@pytest.fixture(scope="module")
def generated(data, on_reals):
    folder = data.parent / "reals"
    return bundled(adopt(GenerateOptions(on_reals, data, folder, **SMALL)), folder)


def test_a_core_tells_5_12_from_5_120(data, built):
    (port,) = built.design.interface.inputs
    assert (port.kind, port.width) == ("code-pair", 32)
    assert treegate.predict(built.folder, data).tolist() == pd.read_csv(data)["Attack"].tolist()
    words = next(flows.read(data, built.design.interface.columns))["L7_PROTO"]
    assert words[:3].tolist() == [0x0005_000C, 0x0005_0078, 0x0000_0007]


def test_a_model_of_real_numbers_keeps_them(data, on_reals, generated):
    expected = on_reals.predict(pd.read_csv(data)[["L7_PROTO"]])
    assert treegate.predict(generated.folder, data).tolist() == expected.tolist()


def test_a_core_of_real_numbers_is_retrained_on_them(data, generated, tmp_path):
    again = bundled(trained(data, within=generated), tmp_path)
    verdicts = treegate.predict(again.folder, data)
    assert verdicts[0] == verdicts[1]
    assert verdicts[2:5].tolist() == ["Benign", "DoS", "DoS"]


def test_diff_gives_each_core_its_own_reading(data, built, generated):
    old, new = (treegate.predict(result.folder, data) for result in (generated, built))
    changes = treegate.diff(generated.folder, built.folder, data=data).changes
    assert sum(changes.values()) == (old != new).sum() == 40


def test_a_bundles_own_model_is_generated_on_pairs(data, built, tmp_path):
    for model in (built.folder / "model.skops", built.design.model):
        again = bundled(adopt(GenerateOptions(model, data, tmp_path)), tmp_path)
        assert treegate.predict(again.folder, data).tolist() == pd.read_csv(data)["Attack"].tolist()


def test_a_core_takes_no_tree_of_the_other_reading(built, generated, on_reals):
    with pytest.raises(ValueError, match="'L7_PROTO' is a pair of codes"):
        adopt_within(built, UpdateOptions(built.folder, on_reals))
    with pytest.raises(ValueError, match="'L7_PROTO' is a pair of codes"):
        adopt_within(generated, UpdateOptions(generated.folder, built.folder / "model.skops"))


def test_a_scaled_column_stays_a_real_number():
    frame = flows.synthetic(50).assign(L7_PROTO=np.random.default_rng(0).random(50))
    (feature,) = flows.load(frame).select(["L7_PROTO"])
    assert (feature.kind, feature.behaviour) == ("real", None)

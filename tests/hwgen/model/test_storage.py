import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import treegate
from treegate.hwgen.model.storage import load_model

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("name", ["tree", "forest", "memory", "reloadable"])
def test_a_released_bundle_predicts_as_it_did(name):
    folder = FIXTURES / "released"
    verdicts = treegate.predict(folder / name, folder / "flows.csv")
    assert list(verdicts) == list(pd.read_csv(folder / "predictions.csv")[name])


def dated(model, version, path):
    """Save `model` as if `version` had."""
    skops.io.dump(model, path)
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    members["schema.json"] = members["schema.json"].decode().replace(sklearn.__version__, version)
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_an_old_forest_adds_shares_though_it_stored_counts(tmp_path):
    random = np.random.default_rng(0)
    X, y = random.random((200, 2)), random.integers(0, 2, 200)
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, y)
    shares = forest.predict_proba(X)
    for member in forest.estimators_:
        member.tree_.value[:] *= member.tree_.weighted_n_node_samples[:, None, None]
    old = load_model(dated(forest, "1.3.2", tmp_path / "m"))
    assert np.allclose(old.predict_proba(X), shares)


@pytest.mark.parametrize("version", ["1.1.3", "7.0.dev0"])
def test_an_unreadable_release_is_refused_with_both_versions(version, tmp_path):
    path = dated(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), version, tmp_path / "m")
    with pytest.raises(ValueError, match=f"{version}.*{sklearn.__version__}"):
        load_model(path)

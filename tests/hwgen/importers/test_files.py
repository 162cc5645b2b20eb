import gzip
import json
import pickle
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.importers.files import read_model
from treegate.hwgen.importers.loading import import_model

FIXTURES = Path(__file__).parents[2] / "fixtures" / "models"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(Fraction(1)), r"pickle or joblib.*skops\.io\.dump"),
        (zlib.compress(b"x"), r"joblib.*skops\.io\.dump"),
        (gzip.compress(b"x"), "compressed"),
        (b"CBM1....", "CatBoost.*format='onnx'"),
        (json.dumps({"features_info": {}}, indent=2).encode(), "CatBoost.*format='onnx'"),
        (b'{"name": "tree", "tree_info": []}', "dump of a LightGBM.*save_model"),
        (b'[\n{"nodeid": 0}]', "dump of an XGBoost.*save_model"),
        (b"<?xml version='1.0'?><PMML/>", "PMML"),
        (b"a,b\n1,2\n", "not a usable model file: treegate reads skops, ONNX"),
        (b"", "not a usable model file"),
        (b"{not json" * 999, "not a usable xgboost"),
        (b"tree\nnonsense", "not a usable lightgbm"),
        (b"\x08\x0a\xff", "not a usable onnx"),
        (b"PK\x03\x04cut", "not a usable skops"),
    ],
    ids=range(14),
)
def test_a_file_that_is_not_read_gets_one_line(content, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=cause) as caught:
        read_model(tmp_path / "model")
    assert "\n" not in str(caught.value) and len(str(caught.value)) < 400


@pytest.mark.parametrize(
    "name", ["pipeline_sklearn122", "pipeline_sklearn152", "hgb_sklearn122", "hgb_sklearn152"]
)
def test_an_older_releases_estimators_predict_as_they_did(name):
    model = read_model(FIXTURES / f"{name}.skops")
    import_model(model)
    verdicts = model.predict(pd.read_csv(FIXTURES / "flows.csv")[model.feature_names_in_])
    assert verdicts.tolist() == pd.read_csv(FIXTURES / "expected.csv")[name].tolist()


def test_a_function_that_is_not_listed_is_never_run(tmp_path):
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    step = FunctionTransformer(np.load).fit([[0]])
    skops.io.dump(make_pipeline(step, tree), tmp_path / "model")
    model = read_model(tmp_path / "model")
    with pytest.raises(ValueError, match="does not run a model file's load"):
        model.predict([[0]])


def test_a_node_that_points_outside_its_tree_is_refused_on_loading(tmp_path):
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    tree.tree_.children_left[0] = 99
    skops.io.dump(tree, tmp_path / "model")
    with pytest.raises(ValueError, match="do not form a tree"):
        read_model(tmp_path / "model")

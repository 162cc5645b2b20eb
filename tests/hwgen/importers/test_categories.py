import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from support.models import NUMBERS, assert_equal, flows, translated, verdicts
from treegate.hwgen.importers.files import read_model
from treegate.hwgen.importers.imported import class_of

pytestmark = pytest.mark.filterwarnings("ignore")

CODES = ["port", "service"]
SCIKIT = {"categorical_features": CODES, "random_state": 0}
XGBOOST = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1, "max_cat_to_onehot": 1}
LIGHTGBM = {
    "n_estimators": 3,
    "num_leaves": 8,
    "n_jobs": 1,
    "verbose": -1,
    "learning_rate": 0.5,
    "min_data_per_group": 5,
    "cat_smooth": 1,
}


def through_file(model, folder):
    path = folder / "model.ubj"
    if isinstance(model, xgboost.XGBClassifier):
        model.save_model(path)
    elif isinstance(model, lightgbm.LGBMClassifier):
        model.booster_.save_model(path)
    else:
        skops.io.dump(model, path)
    return read_model(path)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=5, **SCIKIT),
        ExtraTreeClassifier(max_depth=5, **SCIKIT),
        ensemble.RandomForestClassifier(3, max_depth=4, **SCIKIT),
        ensemble.ExtraTreesClassifier(3, max_depth=4, **SCIKIT),
        ensemble.HistGradientBoostingClassifier(max_iter=3, max_leaf_nodes=8, **SCIKIT),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_categorical_splits(model, gaps, tmp_path):
    table, labels = flows(classes=2, gaps=gaps)
    found = assert_equal(through_file(model.fit(table, labels), tmp_path), table, model.predict)
    assert [column.kind for column in found.columns] == ["integer", "real", "integer", "category"]


@pytest.mark.slow
@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "model",
    [xgboost.XGBClassifier(**XGBOOST), lightgbm.LGBMClassifier(**LIGHTGBM)],
    ids=["xgboost", "lightgbm"],
)
def test_a_boosters_pandas_categories(model, gaps, from_file, tmp_path):
    table, labels = flows(gaps=gaps)
    # Not in sorted order, so that a code is not the place in a sorted list.
    known = {name: table[name].dropna().unique().tolist() for name in CODES}
    known["port"] = list(map(int, known["port"]))

    def typed(rows):
        codes = {name: pd.Index(known[name]).get_indexer(rows[name]) for name in CODES}
        return rows.assign(**{n: pd.Categorical.from_codes(codes[n], known[n]) for n in CODES})

    model.fit(typed(table), labels)
    given = through_file(model, tmp_path) if from_file else model
    assert_equal(given, table, lambda rows: model.predict(typed(rows)))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_numbers_declared_as_categories(library, tmp_path):
    table, labels = flows(gaps=True)
    table = table[NUMBERS]
    if library == "xgboost":
        model = xgboost.XGBClassifier(feature_types=["q", "q", "c"], **XGBOOST)
        model.fit(table.to_numpy(), labels)
    else:
        model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(table, labels, categorical_feature=[2])
    # Each library has its own way with fractions and negative codes.
    table.loc[:5, "port"] = [-1, -0.5, 0.5, 22.5, 79.99, 1e6]
    given = through_file(model, tmp_path)
    assert_equal(given, table, lambda rows: model.predict(rows.to_numpy()), features=NUMBERS)


def test_lightgbm_categories_that_cannot_be_placed_are_refused():
    table, labels = flows()
    model = lightgbm.LGBMClassifier(**LIGHTGBM)
    model.fit(table.astype({"service": "category"}), labels, categorical_feature=CODES)
    with pytest.raises(ValueError, match="which of its features were pandas categoricals"):
        translated(model, table)


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBClassifier(missing=0, **XGBOOST),
        xgboost.XGBClassifier(missing=53, **XGBOOST),
        lightgbm.LGBMClassifier(zero_as_missing=True, **LIGHTGBM),
    ],
    ids=["xgboost 0", "xgboost 53", "lightgbm"],
)
def test_a_number_that_stands_for_a_gap(model):
    table, labels = flows(gaps=True)
    assert_equal(model.fit(table[NUMBERS], labels), table[NUMBERS])


def test_a_number_for_gaps_that_an_old_xgboost_file_records():
    table, labels = flows()
    model = xgboost.XGBClassifier(missing=0, **XGBOOST).fit(table[NUMBERS], labels)
    booster = model.get_booster().copy()
    booster.set_attr(scikit_learn='{"missing": 0}')
    assert_equal(booster, table[NUMBERS], model.predict)
    unaware = class_of(booster.inplace_predict(table[NUMBERS], predict_type="margin"))
    assert (unaware != model.predict(table[NUMBERS])).any()


def test_a_field_of_a_stated_width_gets_no_test_for_negative_values():
    table, labels = flows()
    model = xgboost.XGBClassifier(missing=0, **XGBOOST).fit(table[["pkts"]], labels)
    lowest = [
        min(tree.threshold.min() for tree in translated(model, table, width=width).trees)
        for width in (None, {"pkts": 8})
    ]
    assert lowest[0] < 0 <= lowest[1]


def test_snap_keeps_the_sets_and_every_verdict():
    table, labels = flows(classes=2)
    model = DecisionTreeClassifier(max_depth=5, **SCIKIT).fit(table, labels)
    exact, cheap = (translated(model, table, snap=snap) for snap in (False, True))
    assert np.array_equal(verdicts(cheap, table), model.predict(table))
    assert cheap.columns == exact.columns
    assert not np.array_equal(cheap.trees[0].threshold, exact.trees[0].threshold)


@pytest.mark.parametrize("in_pandas", [False, True])
def test_numbers_whose_sets_would_multiply_get_codes(in_pandas, monkeypatch, caplog):
    monkeypatch.setattr("treegate.stages.adopt._SMALL_NODES", 0)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"port": random.integers(0, 90, 900) * 7, "flags": random.integers(0, 9, 900)}
    )
    labels = (table.port % 3 == 0) ^ (table["flags"] < 3)
    typed = table.astype("category") if in_pandas else table
    model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(typed, labels, categorical_feature=[0, 1])
    found = translated(model, table)
    assert [column.kind for column in found.columns] == ["category", "integer"]
    assert "'port' takes a code" in caplog.text
    fresh = table.assign(port=random.integers(0, 700, 900))
    expected = model.predict(fresh.astype("category") if in_pandas else fresh)
    assert np.array_equal(verdicts(found, fresh.astype({"port": str})), expected)

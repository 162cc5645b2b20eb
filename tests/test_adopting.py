"""A core is the user's model, or it is not written."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import treegate
from support import cores
from support.models import flows, translated, verdicts
from treegate.hwgen.importers.files import read_model
from treegate.options import UpdateOptions
from treegate.stages.adopt import adopt_within

FIXTURES = Path(__file__).parent / "fixtures" / "models"
CASE_FEATURES = ["pkts", "octets", "dur", "win"]


def tree(**options):
    return DecisionTreeClassifier(random_state=0, **{"max_depth": 4} | options)


def encoded(*columns):
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), list(columns)), remainder=StandardScaler()
    )


@pytest.mark.parametrize(
    "name",
    ["xgb341_dart.json", "xgb176_missing0.json", "tree_sklearn122.skops", "gb_sklearn161.skops"],
)
def test_another_releases_file_gives_the_verdicts_that_it_gave_there(name):
    table, model = pd.read_csv(FIXTURES / "flows.csv"), read_model(FIXTURES / name)
    classes = getattr(model, "classes_", np.arange(3))
    expected = pd.read_csv(FIXTURES / "expected.csv")[Path(name).stem]
    assert classes[verdicts(translated(model, table), table)].tolist() == expected.tolist()


@pytest.mark.slow
def test_a_pipelines_file_becomes_a_proved_core_for_raw_flows(tmp_path):
    table, labels = flows()
    model = make_pipeline(encoded("service", "port"), tree(max_depth=3)).fit(table, labels)
    skops.io.dump(model, tmp_path / "model.skops")
    table.to_csv(tmp_path / "flows.csv", index=False)
    out = tmp_path / "out"
    assert treegate.generate(
        tmp_path / "model.skops", tmp_path / "flows.csv", out, sim="icarus"
    ).passed
    fresh = flows(seed=1)[0].replace({"dns": "quic", 443: 445})
    assert np.array_equal(treegate.predict(out, fresh), model.predict(fresh))
    assert treegate.verify(out, fresh, sim="icarus", formal=True).proved


def test_a_core_that_would_differ_is_not_written_unless_snap_allows_it(tmp_path):
    table = pd.DataFrame({"bytes": 2**30 + np.arange(60)})
    model = lightgbm.LGBMClassifier(n_estimators=2, min_child_samples=5, n_jobs=1, verbose=-1)
    model.set_params(learning_rate=1).fit(table, np.arange(60) < 20)
    with pytest.raises(ValueError, match=r"of 60 flows another class.*'bytes'.*float32.*`snap`"):
        treegate.generate(model, table, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    found = translated(model, table, snap=True)
    assert found.changed == (verdicts(found, table) != model.predict(table)).sum() > 0


def test_a_short_decimal_that_the_data_lacks_goes_the_models_way():
    table = pd.DataFrame({"rate": np.repeat(np.arange(1, 200, 2) / 100, 3)})
    model = make_pipeline(MinMaxScaler(), tree(max_depth=None))
    model.fit(table, np.arange(len(table)) // 3 % 2)
    halfway = pd.DataFrame({"rate": np.arange(2, 200, 2) / 100})
    assert np.array_equal(verdicts(translated(model, table), halfway), model.predict(halfway))


PAIRS = pd.DataFrame({"fwd": [1, 9, 1, 9], "bwd": [1, 1, 9, 9]})


@pytest.mark.parametrize(
    ("data", "features", "names"),
    [
        (PAIRS, ["bwd", "fwd"], ["fwd", "bwd"]),
        (PAIRS, ["BWD", "Fwd"], ["fwd", "bwd"]),
        (PAIRS.rename(columns={"bwd": "back"}), ["fwd", "back"], ["fwd", "back"]),
    ],
)
def test_a_models_own_names_win(data, features, names):
    found = translated(tree().fit(PAIRS, [0, 1, 0, 1]), data, features=features)
    assert [column.name for column in found.columns] == names
    assert verdicts(found, data).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("data", "features"),
    [
        (PAIRS.assign(other=1), ["other", "bwd"]),
        (PAIRS.rename(columns={"bwd": "back"}), ["back", "fwd"]),
    ],
)
def test_features_that_contradict_the_model_are_refused(data, features):
    with pytest.raises(ValueError, match="where the model has 'fwd'"):
        translated(tree().fit(PAIRS, [0, 1, 0, 1]), data, features=features)


def within(design, folder, model, **options):
    running = treegate.open_bundle(cores.bundle(folder, design))
    return adopt_within(running, UpdateOptions(folder, model, **options))


@pytest.mark.slow
def test_a_models_own_names_win_in_an_update(tmp_path):
    table = pd.DataFrame({"ttl": [10, 200, 10, 200], "bytes": [5, 5, 200, 200]})
    model = tree().fit(table, ["low", "mid", "low", "mid"])
    core = cores.stairs(reloadable=True, levels=2, level_nodes=1)
    design = within(core, tmp_path, model, features=["bytes", "ttl"], data=table)
    assert design.model.predict(table).tolist() == ["low", "mid", "low", "mid"]


@pytest.fixture(scope="module")
def reloadable(tmp_path_factory):
    table, labels = flows()
    model = make_pipeline(encoded("service"), tree(max_depth=2)).fit(table, labels)
    room = {"reloadable": True, "levels": 12, "level_nodes": 32, "check": False}
    return treegate.generate(model, table, tmp_path_factory.mktemp("core"), **room, sim="icarus")


@pytest.mark.slow
def test_an_update_takes_a_pipeline_in_the_cores_own_codes(reloadable):
    table, labels = flows(seed=2)
    model = make_pipeline(encoded("service"), tree()).fit(table[table.columns[::-1]], labels)
    running = treegate.open_bundle(reloadable.folder)
    design = adopt_within(running, UpdateOptions(reloadable.folder, model, data=table))
    assert design.interface == running.design.interface
    given = design.verdicts(design.interface.code(table))
    assert np.array_equal(given, model.predict(table[table.columns[::-1]]))

    table["service"] = table["service"].where(labels != 1, "quic")
    with pytest.raises(ValueError, match="'service' for 'quic', but the core has no code"):
        adopt_within(running, UpdateOptions(reloadable.folder, model.fit(table, labels)))


def counters(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "bytes": random.lognormal(7, 1.5, rows).astype(int) + 40,
            "pkts": random.geometric(0.1, rows),
            "seconds": random.exponential(0.05, rows) * (random.random(rows) < 0.7),
        }
    )
    signs = [table.bytes > 900, table.pkts > 5, table.seconds > 0.01, random.random(rows) < 0.1]
    return table, np.sum(signs, axis=0) % 3


def test_the_fixture_fitted_on_scaled_values_is_refused(tmp_path):
    with pytest.raises(ValueError, match="does not look like what the model was fitted on"):
        treegate.generate(FIXTURES / "tree_after_minmax.skops", FIXTURES / "flows.csv", tmp_path)


@pytest.mark.parametrize("depth", [2, 5, None])
@pytest.mark.parametrize(
    "scaler", [MinMaxScaler(), StandardScaler(), FunctionTransformer(np.log1p)], ids=str
)
def test_a_tree_fitted_on_scaled_values_is_refused(scaler, depth):
    table, labels = counters(500)
    model = tree(max_depth=depth).fit(np.asarray(scaler.fit_transform(table)), labels)
    with pytest.raises(ValueError, match="give the whole Pipeline"):
        translated(model, table)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ExtraTreeClassifier])
def test_few_flows_or_flows_of_one_kind_are_not_taken_for_that(kind):
    table, labels = counters(2000)
    model = kind(random_state=0).fit(table, labels)
    parts = [table.head(rows) for rows in (1, 5, 20, 100)]
    parts += [table[labels == 0], table[table.bytes > 20_000], table.agg(["min", "max"])]
    for part in parts:
        assert np.array_equal(verdicts(translated(model, part), part), model.predict(part))


def generated_with_classes(classes, folder):
    table = pd.DataFrame({"ttl": [10, 200]})
    model = DecisionTreeClassifier().fit(table, [0, 1])
    model.classes_ = classes
    return treegate.generate(model, table, folder, check=False)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([b"benign", b"dos"]),
        np.array(["2020-01-01", "2020-01-02"], "datetime64[D]").astype(object),
        np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]"),
        np.array([1, 2], "timedelta64[ns]"),
    ],
)
def test_classes_that_a_manifest_cannot_hold_are_refused(classes, tmp_path):
    with pytest.raises(ValueError, match="classes must be text or numbers"):
        generated_with_classes(classes, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_classes_may_be_numpys_own_strings(tmp_path):
    generated_with_classes(np.array([np.str_("benign"), np.str_("dos")], object), tmp_path)
    assert treegate.open_bundle(tmp_path).design.interface.classes == ("benign", "dos")

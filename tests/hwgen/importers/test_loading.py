import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from support.logic import run_logic
from treegate.hwgen.importers.files import read_model
from treegate.hwgen.importers.folding import fold
from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.logic.network import map_logic
from treegate.hwgen.model.ensemble import model_of
from treegate.hwgen.model.integer import on_ports
from treegate.hwgen.model.quantize import choose_inputs, describe_values
from treegate.hwgen.model.tree import class_indices

SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
MODELS = {
    "forest": lambda: ensemble.RandomForestClassifier(**SMALL),
    "extra": lambda: ensemble.ExtraTreesClassifier(**SMALL),
    "adaboost": lambda: ensemble.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=2), n_estimators=5, random_state=0
    ),
    "gradient": lambda: ensemble.GradientBoostingClassifier(learning_rate=0.5, **SMALL),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=4, learning_rate=0.5),
    "xgboost": lambda: xgboost.XGBClassifier(n_jobs=1, **SMALL),
    "dropout": lambda: xgboost.XGBClassifier(n_jobs=1, rate_drop=0.5, **SMALL),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, learning_rate=0.5, **SMALL),
}


def flows(classes, gaps=False, seed=0, rows=1500):
    random = np.random.default_rng(seed)
    X = np.stack(
        [random.integers(0, 300, rows), random.normal(size=rows).round(3), random.random(rows)], 1
    )
    y = (X[:, 0] / 150 + np.abs(X[:, 1]) + random.random(rows) * 0.7).astype(int) % classes
    if gaps:
        X[(random.random(rows) < 0.3) & (y == 1), 1] = np.nan
    return X, y


def through_file(model, folder):
    path = folder / "model.ubj"
    if isinstance(model, xgboost.XGBClassifier):
        model.get_booster().save_model(path)
    elif isinstance(model, lightgbm.LGBMClassifier):
        model.booster_.save_model(path)
    else:
        skops.io.dump(model, path)
    return read_model(path)


def on_hardware(imported, X, wanted, cheap):
    columns = [describe_values(f"f{n}", column) for n, column in enumerate(X.T)]
    return fold(imported, columns, dict(enumerate(X.T))).for_hardware(X, wanted, cheap)


@pytest.mark.slow
@pytest.mark.parametrize("cheap", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_logic_equals_the_library(name, classes, cheap, tmp_path):
    gaps = name not in ("adaboost", "gradient")
    X, y = flows(classes, gaps)
    model = MODELS[name]().fit(X, y)
    imported = import_model(model if cheap else through_file(model, tmp_path))
    wanted = imported.verdicts(dict(enumerate(X.T)))
    assert np.array_equal(wanted, model.predict(X))
    trees = on_hardware(imported, X, wanted, cheap)

    fresh = flows(classes, gaps, seed=1)[0]
    fresh[:50, 2] = np.nan if gaps else 0  # a gap where training had none
    columns = [describe_values(f"f{n}", column) for n, column in enumerate(fresh.T)]
    logic = map_logic(on_ports(trees, choose_inputs(columns, *trees)))
    assert np.array_equal(run_logic(logic, X), wanted)
    shipped = model_of(trees, imported.classes, 3)
    assert np.array_equal(run_logic(logic, fresh), class_indices(shipped, fresh))
    assert (run_logic(logic, fresh) == model.predict(fresh)).mean() >= (0.9 if cheap else 0.999)


@pytest.mark.parametrize("name", ["forest", "gradient", "histogram", "xgboost"])
def test_a_tie_follows_the_library(name):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    model = MODELS[name]().set_params(**{"bootstrap": False} if name == "forest" else {}).fit(X, y)
    imported = import_model(model)
    # Without any rows, the rule alone decides.
    trees = on_hardware(imported, X[:0], y[:0], cheap=False)
    assert np.array_equal(class_indices(model_of(trees, imported.classes, 1), X), model.predict(X))


@pytest.mark.parametrize("seed", range(3))
def test_ties_that_only_the_librarys_rounding_decides_are_kept(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 20, (2000, 2)).astype(float), random.integers(0, 4, 2000)
    model = ensemble.RandomForestClassifier(4, random_state=0).fit(X, y)
    trees = on_hardware(import_model(model), X, model.predict(X), cheap=False)
    shipped = model_of(trees, model.classes_, 2)
    assert np.array_equal(shipped.predict(X), model.predict(X))
    moved = shipped.predict_proba(X) - model.predict_proba(X)
    assert np.ptp(moved, axis=1).max() < 1e-3


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: LogisticRegression().fit(*flows(2)), "not a LogisticRegression"),
        (lambda: DecisionTreeRegressor().fit(*flows(2)), "not a DecisionTreeRegressor"),
        (lambda: ensemble.RandomForestClassifier(), "not fitted"),
        (lambda: DecisionTreeClassifier(), "not been fitted"),
        (
            lambda: MODELS["gradient"]().set_params(init=LogisticRegression()).fit(*flows(2)),
            "initial",
        ),
        (lambda: MODELS["lightgbm"]().set_params(linear_tree=True).fit(*flows(2)), "linear"),
        (lambda: xgboost.XGBRegressor(**SMALL).fit(*flows(2)), "objective reg:"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(make, cause):
    with pytest.raises(ValueError, match=cause):
        import_model(make())

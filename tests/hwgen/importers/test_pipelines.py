import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

from support.models import NUMBERS, assert_equal, flows, translated, verdicts
from treegate import LutTreeClassifier, rank
from treegate.hwgen.importers.files import read_model
from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.model.integer import on_ports
from treegate.hwgen.model.quantize import choose_inputs

pytestmark = pytest.mark.filterwarnings("ignore")


def tree():
    return DecisionTreeClassifier(max_leaf_nodes=30, random_state=0)


def saved(model, folder):
    skops.io.dump(model, folder / "model.skops")
    return read_model(folder / "model.skops", [rank.UnivariateSelector])


def on(columns, *steps, remainder="passthrough", **options):
    return make_column_transformer((make_pipeline(*steps), columns), remainder=remainder, **options)


CODES = ["service", "port"]
# The steps, and whether the flows have gaps.
NUMERIC_STEPS = {
    "standard": ([pre.StandardScaler()], True),
    "uncentred": ([pre.StandardScaler(with_mean=False), "passthrough"], False),
    "robust": ([pre.RobustScaler()], True),
    "min-max": ([pre.MinMaxScaler((-1, 3), clip=True)], True),
    "max-abs": ([pre.MaxAbsScaler()], False),
    "binary": ([pre.Binarizer(threshold=0.5)], False),
    "quantile": ([pre.QuantileTransformer(n_quantiles=20, output_distribution="normal")], True),
    "power": ([pre.PowerTransformer()], True),
    "log": ([on(["pkts"], pre.FunctionTransformer(np.log1p), pre.StandardScaler())], True),
    "bins": ([pre.KBinsDiscretizer(4, encode="ordinal")], False),
    "one-hot bins": ([pre.KBinsDiscretizer(4)], False),
    "mean": ([SimpleImputer(), pre.StandardScaler()], True),
    "indicator": ([pre.MinMaxScaler(), SimpleImputer(strategy="median", add_indicator=True)], True),
    "zero is missing": ([SimpleImputer(missing_values=0, add_indicator=True)], False),
    "union": ([make_union(SimpleImputer(), MissingIndicator(features="all"))], True),
    "k best": ([pre.StandardScaler(), selection.SelectKBest(k=2)], False),
    "rfe": ([selection.RFE(LogisticRegression(), n_features_to_select=2)], False),
    "from model": ([selection.SelectFromModel(RandomForestClassifier(2, random_state=0))], False),
    "ours": ([rank.UnivariateSelector(k=2)], True),
}
TEXT_STEPS = {
    "one-hot": [on(CODES, pre.OneHotEncoder(handle_unknown="ignore"), sparse_threshold=0)],
    "dropped": [
        on(CODES, pre.OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False))
    ],
    "rare": [on(CODES, pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=5))],
    "ordinal": [
        on(CODES, pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
        pre.StandardScaler(),
    ],
    "imputed": [
        make_column_transformer(
            (make_pipeline(SimpleImputer(), pre.RobustScaler()), NUMBERS),
            (
                make_pipeline(
                    SimpleImputer(strategy="constant", fill_value="none"),
                    pre.OneHotEncoder(handle_unknown="ignore"),
                ),
                make_column_selector(dtype_exclude="number"),
            ),
        )
    ],
    "text selected away": [
        on(["service"], pre.OneHotEncoder(), sparse_threshold=0),
        selection.VarianceThreshold(0.3),
    ],
}


@pytest.mark.parametrize("name", NUMERIC_STEPS)
def test_steps_on_numbers_are_folded(name, tmp_path):
    steps, gaps = NUMERIC_STEPS[name]
    table, labels = flows(gaps=gaps, seed=len(name))
    model = make_pipeline(*steps, tree()).fit(table[NUMBERS], labels)
    assert_equal(saved(model, tmp_path), table[NUMBERS], model.predict)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", TEXT_STEPS)
def test_encoders_are_folded(name, gaps, tmp_path):
    table, labels = flows(gaps=gaps, seed=len(name))
    model = make_pipeline(*TEXT_STEPS[name], tree()).fit(table, labels)
    assert_equal(saved(model, tmp_path), table, model.predict)


@pytest.mark.slow
@pytest.mark.parametrize("sparse", [0.0, 1.0])
@pytest.mark.parametrize(
    "last",
    [
        xgboost.XGBClassifier(n_estimators=3, max_depth=4, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=3, num_leaves=9, n_jobs=1, verbose=-1),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_a_booster_ends_a_pipeline(last, sparse, tmp_path):
    table, labels = flows()
    encoder = on(CODES, pre.OneHotEncoder(handle_unknown="ignore"), sparse_threshold=sparse)
    model = make_pipeline(encoder, last).fit(table, labels)
    assert_equal(saved(model, tmp_path), table, model.predict)


def test_a_models_own_encoder_follows_the_pipelines():
    table, labels = flows(gaps=True)
    encoder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    last = HistGradientBoostingClassifier(max_iter=2, categorical_features=[0])
    assert_equal(make_pipeline(on(["service"], encoder), last).fit(table, labels), table)


@pytest.mark.slow
def test_our_own_classifier_ends_a_pipeline(tmp_path):
    table, labels = flows()
    model = make_pipeline(pre.MinMaxScaler(), LutTreeClassifier()).fit(table[NUMBERS], labels)
    assert_equal(saved(model, tmp_path), table[NUMBERS], model.predict)


@pytest.mark.slow
@pytest.mark.parametrize("from_file", [False, True])
def test_searches_give_their_best_estimator(from_file, tmp_path):
    table, labels = flows()
    inner = RandomizedSearchCV(tree(), {"max_depth": [3, 4, 5]}, n_iter=2, cv=2, random_state=0)
    model = GridSearchCV(make_pipeline(pre.MinMaxScaler(), inner), {}, cv=2, scoring="f1_macro")
    model.fit(table[NUMBERS], labels)
    assert_equal(saved(model, tmp_path) if from_file else model, table[NUMBERS], model.predict)


def test_a_pipeline_fitted_on_an_array_takes_names():
    table, labels = flows()
    model = make_pipeline(pre.StandardScaler(), tree()).fit(table[NUMBERS].to_numpy(), labels)
    assert_equal(model, table, lambda rows: model.predict(rows[NUMBERS]), features=NUMBERS)


def test_a_scaler_leaves_the_ports_and_bounds_of_the_bare_tree():
    table, labels = flows()
    table = table[["pkts", "port"]]
    models = tree(), make_pipeline(pre.FunctionTransformer(), pre.StandardScaler(), tree())
    bare, scaled = (translated(model.fit(table, labels), table) for model in models)
    assert choose_inputs(bare.columns, *bare.trees) == choose_inputs(scaled.columns, *scaled.trees)
    bounds = [on_ports(f.trees, choose_inputs(f.columns, *f.trees)).bound for f in (bare, scaled)]
    # A value that training lacked can lie on the midpoint itself, and round either way.
    assert np.abs(np.subtract(*bounds)).max() <= 1


def test_dropped_columns_get_no_port_and_the_data_need_not_have_them():
    table, labels = flows()
    model = make_pipeline(on(["rate", "pkts"], pre.StandardScaler(), remainder="drop"), tree())
    found = translated(model.fit(table, labels), table[["pkts", "rate"]])
    assert [column.name for column in found.columns] == ["pkts", "rate"]
    assert np.array_equal(verdicts(found, table), model.predict(table))


def test_a_dash_is_a_word_to_a_model_that_knows_it():
    table, labels = flows()
    table["service"] = table["service"].replace({"dns": "-", "ssh": " ssh"})
    steps = SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()
    model = make_pipeline(on(["service"], *steps), tree()).fit(table, labels)
    found = translated(model, table)
    trimmed = table.assign(service=table["service"].str.strip())
    assert np.array_equal(verdicts(found, trimmed), model.predict(table))


@pytest.mark.parametrize(
    "before", [[], [SimpleImputer(strategy="constant", fill_value="none")]], ids=["bare", "imputed"]
)
def test_words_that_flows_do_not_tell_apart_are_refused(before):
    table = pd.DataFrame({"service": ["-", np.nan, "dns"] * 3})
    model = make_pipeline(*before, pre.OneHotEncoder(), tree()).fit(table, [0, 1, 2] * 3)
    with pytest.raises(ValueError, match="tells '-' from a gap in 'service'"):
        translated(model, table)


def test_flows_that_the_original_refuses_are_refused():
    table, labels = flows()
    model = make_pipeline(on(["service"], pre.OneHotEncoder()), tree()).fit(table, labels)
    with pytest.raises(ValueError, match=r"no verdict.*unknown categories"):
        translated(model, table.assign(service="quic"))


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    ("step", "name"),
    [
        (PCA(), "PCA"),
        (pre.Normalizer(), "Normalizer"),
        (on(["rate"], KNNImputer()), "KNNImputer"),
        (pre.FunctionTransformer(np.sin), r"FunctionTransformer\(sin\)"),
    ],
)
def test_a_step_that_cannot_be_folded_is_refused_by_name(step, name, from_file, tmp_path):
    table, labels = flows()
    model = make_pipeline(step, tree()).fit(table[NUMBERS], labels)
    with pytest.raises(ValueError, match=f"step {name} cannot be folded"):
        import_model(saved(model, tmp_path) if from_file else model)


def test_a_search_without_a_refit_says_so():
    table, labels = flows()
    with pytest.raises(ValueError, match="refit=True"):
        import_model(GridSearchCV(tree(), {}, cv=2, refit=False).fit(table[NUMBERS], labels))

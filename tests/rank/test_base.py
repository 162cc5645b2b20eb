"""What every selector promises."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from treegate import options as choices
from treegate import rank
from treegate.rank import elimination, ensemble, filters, grids, univariate

pytestmark = pytest.mark.filterwarnings("error")

KINDS = [
    rank.ForwardSelector(),
    rank.EnsembleSelector(),
    rank.EliminationSelector(repeats=2),
    rank.ExhaustiveSelector(k=1),
    rank.FilterSelector(),
    *(rank.UnivariateSelector(statistic=name) for name in univariate.STATISTICS),
]
EVERY = [
    *KINDS,
    *(rank.EliminationSelector(model=name, repeats=1) for name in choices.MODELS[1:]),
    rank.FilterSelector(filters=choices.FILTERS),
]


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(grids, "TREES", (5, 10))


def test_the_names_on_offer_are_the_ones_that_exist():
    assert tuple(filters.FILTERS) == choices.FILTERS
    assert tuple(elimination.MODELS) == choices.MODELS
    assert tuple(ensemble.WEIGHTS) == choices.WEIGHTS
    assert set(univariate.STATISTICS) < set(choices.METHODS)


@pytest.mark.slow
@pytest.mark.parametrize("selector", KINDS, ids=repr)
def test_passes_the_estimator_checks(selector):
    results = check_estimator(selector, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


@pytest.mark.slow
@pytest.mark.parametrize("selector", EVERY, ids=repr)
def test_finds_the_signal_among_gaps_and_huge_values(selector):
    random = np.random.default_rng(1)
    y = random.integers(0, 2, 120)
    y[0] = 2  # a class of one row
    X = np.column_stack([random.random(120), np.full(120, np.nan), y * 1.5e38, random.random(120)])
    X[::3, 0], X[5, 2] = np.nan, np.nan
    weight = np.array([1.5, 40.25, 1])[y]
    pipeline = make_pipeline(clone(selector).set_params(k=1), DecisionTreeClassifier())
    step = pipeline.steps[0][0]
    with np.errstate(over="ignore"):  # the last step sums the huge values
        pipeline.fit(X, y, **{f"{step}__sample_weight": weight})
    assert pipeline[0].get_support(indices=True).tolist() == [2]


@pytest.mark.slow
@pytest.mark.parametrize("selector", EVERY, ids=repr)
@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 2], [0, 1]], ids=["six rows", "two rows"])
def test_ranks_a_tiny_table(selector, y):
    X = np.column_stack([np.zeros(len(y)), y])
    assert sorted(clone(selector).fit(X, y).order_) == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("selector", KINDS, ids=repr)
def test_neither_workers_nor_row_order_change_the_result(selector, rows):
    X, y = rows
    alone = clone(selector).fit(X, y)
    with parallel_config("threading", n_jobs=3):
        together = clone(selector).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(alone.scores_, together.scores_)
    assert alone.sets_ == together.sets_


def test_required_columns_come_first_and_pass_every_filter(rows):
    X, y = rows
    selector = rank.ForwardSelector(k=3, require=["f"], filters=["single-valued"])
    selector.fit(pd.DataFrame(X, columns=list("abcdef")), y)
    assert selector.get_feature_names_out().tolist() == ["b", "e", "f"]
    assert selector.order_[0] == 5
    assert not selector.dropped_


@pytest.mark.parametrize("kind", [rank.ForwardSelector, rank.ExhaustiveSelector])
def test_a_filter_leaves_every_k_possible(kind, rows):
    selector = kind(k=6, filters=["single-valued", "collinear"]).fit(*rows)
    assert selector.get_support().all()
    assert set(selector.order_[-2:]) == set(selector.dropped_) == {2, 5}


def test_filters_may_drop_everything():
    selector = rank.FilterSelector().fit(np.ones((8, 2)), [0, 1] * 4)
    assert selector.k_ == 1


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (rank.ForwardSelector(k=7), "only 6 feature"),
        (rank.ForwardSelector(k=0), "from 1 up"),
        (rank.ForwardSelector(k="all"), "not 'all'"),
        (rank.ForwardSelector(k=1, require=[0, 1]), "2 features are required"),
        (rank.ForwardSelector(require=[9]), "9 is not among"),
        (rank.ForwardSelector(filters=["odd"]), "unknown filter 'odd'"),
        (rank.ForwardSelector(bits=[1]), "1 entries for 6"),
        (rank.EnsembleSelector(weight="odd"), "unknown weight 'odd'"),
        (rank.EliminationSelector(model="odd"), "unknown model 'odd'"),
        (rank.EliminationSelector(repeats=0), "1 or more"),
        (rank.UnivariateSelector(statistic="odd"), "unknown statistic 'odd'"),
    ],
)
def test_refuses_bad_parameters(selector, message, rows):
    with pytest.raises(ValueError, match=message):
        selector.fit(*rows)

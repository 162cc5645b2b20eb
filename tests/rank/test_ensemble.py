import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from treegate.rank import EnsembleSelector, grids
from treegate.rank.sample import Sample


@pytest.fixture
def sample():
    random = np.random.default_rng(0)
    X = random.integers(0, 12, (800, 4)).astype(float)
    y = np.digitize(X[:, 0] + X[:, 2] / 2 + random.normal(0, 2, 800), [6, 10])
    return Sample.group(X, y, random.random(800) + 0.5, 0)


def test_scores_are_the_ranks_weighted_by_quality(rows):
    selector = EnsembleSelector(k=2).fit(*rows)
    assert sorted(selector.dropped_) == [1, 5]
    assert selector.order_[:2].tolist() == [2, 4]
    assert len(selector.ranks_) == 6
    expected = sum((4 - selector.ranks_[name]) * q for name, q in selector.qualities_.items())
    np.testing.assert_allclose(selector.scores_, expected)


def test_the_weight_changes_the_quality(sample, monkeypatch):
    monkeypatch.setattr(grids, "TREES", (5,))
    accuracy, precision, recall = (
        EnsembleSelector(k=1, weight=weight).fit(sample.values, sample.y).qualities_["ridge"]
        for weight in ("accuracy", "precision", "recall")
    )
    assert accuracy == pytest.approx(recall)  # weighted recall is accuracy by another name
    assert accuracy != pytest.approx(precision)


def test_every_grid_point_is_tried(sample):
    sizes = [len(list(grid(sample, [0, 1, 2, 3]))) for grid in grids.GRIDS.values()]
    assert sizes == [10, 10, 5, 10, 10, 2]


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_adaboost_equals_scikit_learns(sample):
    fit, held = sample.split(0)
    point = next(grids.GRIDS["AdaBoost"](sample, [0, 1, 2, 3]))
    model = AdaBoostClassifier(n_estimators=50, random_state=0).fit(sample.values, sample.y, fit)
    np.testing.assert_allclose(
        point.importances / point.importances.sum(), model.feature_importances_
    )
    np.testing.assert_array_equal(point.verdicts, model.predict(sample.values[held > 0]))


def test_the_top_of_a_deep_tree_is_the_shallow_tree(sample):
    deep, shallow = (
        DecisionTreeClassifier(max_depth=depth).fit(sample.values, sample.y, sample.weight)
        for depth in (10, 3)
    )
    shares, gains = grids._top_of(deep.tree_, 3)
    np.testing.assert_allclose(
        shares[deep.apply(sample.values)], shallow.predict_proba(sample.values)
    )
    np.testing.assert_allclose(gains / gains.sum(), shallow.feature_importances_)

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from treegate import LutTreeClassifier
from treegate.hwgen.fit import folds, rare
from treegate.hwgen.fit.binning import bin_rows
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.model.tree import from_sklearn, to_sklearn


def flows(rows=4000, seed=0):
    """An attack is a blurred diagonal, which a tree can only approach."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 256, (rows, 3)).astype(float)
    return X, (X[:, 0] + X[:, 1] + random.normal(0, 15, rows) > 300).astype(int)


def fitted(X, y, **options):
    return LutTreeClassifier(effort=0.1, **options).fit(X, y)


def leaves(trees):
    return sum(tree.leaves for tree in trees)


@parametrize_with_checks([LutTreeClassifier(effort=0.01)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_the_default_is_small_and_no_worse_than_a_full_tree():
    (X, y), test = flows(), flows(seed=1)
    lean, full = fitted(X, y), DecisionTreeClassifier(random_state=0).fit(X, y)
    assert type(lean.model_) is DecisionTreeClassifier
    assert np.array_equal(lean.model_.predict(test[0]), lean.predict(test[0]))
    assert lean.score(*test) >= full.score(*test)
    assert lean.model_.get_n_leaves() < full.get_n_leaves() / 4


def test_a_cheap_threshold_is_taken_from_a_gap():
    X = np.array([[900.0], [1100.0]] * 5)
    threshold = fitted(X, [0, 1] * 5).model_.tree_.threshold[0]
    assert threshold == np.nextafter(np.float32(1024), np.float32(0))


def test_a_rare_class_that_is_easy_to_detect_is_kept(monkeypatch):
    X, y = flows(20_000)
    X[:40] = 0, 0, 1021
    X[:12, 2], y[:12], y[12:40] = 1021.001, 2, 0
    assert (fitted(X, y).predict(X[:12]) == 2).all()
    monkeypatch.setattr(rare, "WELL_DETECTED", 2)
    assert not (fitted(X, y).predict(X[:12]) == 2).any()


def test_balanced_weights_favour_the_rare_class():
    X, y = flows()
    rare = (y == 0) | (np.arange(len(y)) % 15 == 0)
    test, truth = flows(seed=1)
    plain, balanced = (
        fitted(X[rare], y[rare], class_weight=weight).predict(test)[truth == 1].mean()
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.05


def test_a_budget_is_kept_by_the_given_count():
    X, y = flows()
    small, large = (fitted(X, y, max_luts=budget, count_luts=leaves) for budget in (4, 12))
    assert small.model_.get_n_leaves() <= 4 < large.model_.get_n_leaves() <= 12
    assert small.score(X, y) < large.score(X, y)


def test_a_lower_accuracy_takes_a_smaller_tree():
    (X, y), test = flows(), flows(seed=1)
    low, high = (fitted(X, y, min_accuracy=accuracy) for accuracy in (0.85, 0.93))
    assert low.model_.get_n_leaves() < high.model_.get_n_leaves()
    assert low.score(*test) > 0.83
    assert high.score(*test) > 0.91


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.005, 0.15])
def test_the_operating_point(rate):
    (X, y), (test, truth) = flows(20_000), flows(20_000, seed=1)
    alarms = fitted(X, 1 - y, max_false_alarms=rate, benign=1).predict(test)[truth == 0] == 0
    assert rate / 5 < alarms.mean() <= rate * 1.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_luts": 1, "count_luts": leaves}, "no tree fits in 1 LUTs; the smallest takes [23]"),
        ({"min_accuracy": 0.999}, r"the best is 0\.9"),
        ({"min_accuracy": 0.93, "max_luts": 2, "count_luts": leaves}, r"takes \d+ LUTs"),
        ({"min_accuracy": 95}, "between 0 and 1"),
        ({"trees": 3}, "for a forest"),
    ],
)
def test_a_goal_that_cannot_be_met_says_what_can(options, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(*flows(), **options)


@pytest.mark.parametrize(("model", "count"), [("forest", 3), ("boosted", 5)])
def test_trees_that_vote(model, count):
    (X, y), (test, truth) = flows(), flows(seed=1)
    voting = fitted(X, y, model=model)
    assert type(voting.model_) is RandomForestClassifier
    assert len(voting.model_.estimators_) == count
    assert np.array_equal(voting.model_.predict(test), voting.predict(test))
    assert voting.score(test, truth) > 0.92


def test_many_rows_are_searched_on_a_sample(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_ROWS", 3000)
    model = fitted(*flows(20_000))
    assert model.model_.tree_.weighted_n_node_samples[0] == 20_000
    assert model.score(*flows(seed=1)) > 0.92


def test_heavy_rows_do_not_swell_the_sample(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_ROWS", 10_000)
    X, y = flows(60_000)
    weights = np.full(len(y), 16.0)
    dealt = folds.Folds(bin_rows(X, y, weights, 2), weights, np.random.default_rng(0))
    searched = dealt.searched(folds.EVERYTHING.fitted)
    assert 7000 < np.count_nonzero(searched) < 11_000
    assert searched.sum() == pytest.approx(16 * len(y), rel=0.05)


def test_gaps_go_the_way_that_pays():
    X, y = flows()
    X[(y == 0) & (X[:, 2] < 100), 0] = np.nan
    assert (fitted(X, y).predict(X[np.isnan(X[:, 0])]) == 0).mean() > 0.99


def test_snapping_shares_comparators_and_changes_no_verdict():
    X, y = flows()
    X += np.random.default_rng(0).random(X.shape)
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    (snapped,) = snap((from_sklearn(model),), X.astype(np.float32), [False] * 3)
    assert np.array_equal(to_sklearn(snapped, model.classes_, 3).predict(X), model.predict(X))
    assert len(set(snapped.threshold)) < 0.8 * len(set(model.tree_.threshold))


def test_only_the_given_steps_are_cut_at():
    X, y = flows()
    tree = fitted(X, y, steps=[[100, 150, 900], None, []]).model_.tree_
    assert set(np.ceil(tree.threshold[tree.feature == 0])) == {100, 150}
    assert len(set(tree.threshold[tree.feature == 1])) > 1
    assert 2 not in tree.feature

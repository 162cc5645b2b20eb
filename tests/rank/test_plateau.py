import numpy as np
import pytest

from treegate.rank import ForwardSelector, UnivariateSelector


def test_a_pair_that_says_nothing_apart_is_found_among_noise():
    random = np.random.default_rng(0)
    X = random.integers(0, 100, (2000, 16))
    X[:, 1:4] = 7
    y = np.where(X[:, 0] > 74, 2, (X[:, 11] > 49) ^ (X[:, 14] > 49))
    selector = ForwardSelector().fit(X, y)
    assert set(selector.sets_[selector.k_]) == {0, 11, 14}
    assert selector.accuracy_[3] > 0.95


@pytest.mark.parametrize("kind", [ForwardSelector, UnivariateSelector])
def test_constant_columns_come_last(kind):
    X = np.random.default_rng(0).integers(0, 50, (300, 6)).astype(float)
    X[:, :2], X[:, 5] = 0, X[:, 4]
    selector = kind(k=5, filters=["collinear"]).fit(X, np.arange(300) % 2)
    assert set(selector.order_[-2:]) == {0, 1}


def rare_class(strength):
    """Column 9 alone finds class 2. The others' labels are noisy, and some columns are flags."""
    random = np.random.default_rng(0)
    X = random.integers(0, 100, (5000, 10))
    X[:, 5:9] %= 2
    y = (X[:, 0] + strength * X[:, 1] > 60 + 40 * strength) ^ (
        random.random(5000) < 0.15 - strength / 7
    )
    y = y.astype(int)
    y[:20], X[:20, 9] = 2, random.integers(200, 300, 20)
    return X, y


@pytest.mark.parametrize(("strength", "needed"), [(0, {0, 9}), (1, {0, 1, 9})])
def test_the_feature_that_finds_a_rare_class_is_kept(strength, needed):
    selector = ForwardSelector().fit(*rare_class(strength))
    assert set(selector.sets_[selector.k_]) == needed


def test_it_is_kept_where_the_class_is_one_kind_of_attack():
    X, kinds = rare_class(0)
    selector = ForwardSelector().fit(X, kinds > 0, subclasses=kinds)
    assert set(selector.sets_[selector.k_]) == {0, 9}


def test_a_weighted_class_gets_the_feature_that_spares_it():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 2000)
    accurate = y ^ (random.random(2000) < 0.1)
    cautious = y & (random.random(2000) < 0.7)
    X = np.column_stack([accurate, cautious])
    assert ForwardSelector(k=1).fit(X, y).order_[0] == 0
    assert ForwardSelector(k=1, class_weight={0: 8}).fit(X, y).order_[0] == 1

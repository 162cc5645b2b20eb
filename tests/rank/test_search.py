import numpy as np
import pytest

from treegate.rank import ExhaustiveSelector, ForwardSelector, UnivariateSelector


def test_forward_skips_the_copy_that_a_one_by_one_ranking_keeps(rows):
    assert set(UnivariateSelector(k=2).fit(*rows).sets_[2]) == {1, 2}
    selector = ForwardSelector().fit(*rows)
    assert selector.order_[: selector.k_].tolist() == [1, 4]


@pytest.mark.parametrize("kind", [ForwardSelector, ExhaustiveSelector])
@pytest.mark.parametrize(("bits", "cheap"), [((9, 8), 2), ((8, 9), 1)])
def test_takes_fewer_bits_at_equal_accuracy(kind, bits, cheap, rows):
    selector = kind(k=2, bits=[1, *bits, 1, 32, 1]).fit(*rows)
    assert set(selector.sets_[2]) == {cheap, 4}


def test_a_deeper_search_changes_no_smaller_set():
    random = np.random.default_rng(0)
    X = random.integers(0, 5, (400, 14))
    y = X[:, :4].sum(axis=1) + random.normal(size=400) > 8
    deep, auto = ForwardSelector(k=14).fit(X, y), ForwardSelector().fit(X, y)
    assert deep.auto_k_ == auto.k_
    for k in (1, 3, 9):
        assert ForwardSelector(k=k).fit(X, y).sets_[k] == deep.sets_[k] == tuple(deep.order_[:k])


@pytest.mark.slow
@pytest.mark.parametrize("benign_weight", [1, 380.5])
def test_auto_keeps_the_feature_that_only_a_rare_class_needs(benign_weight):
    random = np.random.default_rng(0)
    X = random.integers(0, 50, (20_000, 14)).astype(float)
    y = ((X[:, 0] > 25) ^ (random.random(20_000) < 0.05)).astype(int)
    y[:12], X[:12, 13] = 2, 99
    selector = ForwardSelector().fit(X, y, np.where(y == 2, 1, benign_weight))
    assert 13 in selector.sets_[selector.k_]
    assert selector.k_ <= 3


def test_noisy_labels_do_not_hide_a_real_valued_feature():
    random = np.random.default_rng(0)
    signal = random.random(4000)
    y = (signal > 0.5) ^ (random.random(4000) < 0.2)
    weak_flag = y ^ (random.random(4000) < 0.3)
    assert ForwardSelector(k=1).fit(np.column_stack([weak_flag, signal]), y).order_[0] == 1


def test_exhaustive_finds_a_pair_that_says_nothing_apart():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (500, 5))
    y = X[:, 1] ^ X[:, 3]
    X[:, 0] = y ^ (random.random(500) < 0.2)
    selector = ExhaustiveSelector().fit(X, y)
    assert selector.sets_[1] == (0,)
    assert selector.get_support(indices=True).tolist() == [1, 3]


@pytest.mark.parametrize(("k", "count"), [(8, "5,852,925"), ("auto", "1,073,741,823")])
def test_exhaustive_refuses_with_the_count(k, count):
    with pytest.raises(ValueError, match=count):
        ExhaustiveSelector(k=k).fit(np.eye(30), np.arange(30) % 2)

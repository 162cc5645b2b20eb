import numpy as np
import pytest

from treegate.rank import EliminationSelector, EnsembleSelector, ForwardSelector


def hosts(count):
    """Column 0 tells the label only within a host. Column 1 tells it on any, nine times in ten."""
    random = np.random.default_rng(0)
    host, y = random.integers(0, count, 1200), random.integers(0, 2, 1200)
    habit = 2 * host + (y ^ host % 2)
    return np.column_stack([habit, y ^ (random.random(1200) < 0.1)]), y, host


@pytest.mark.parametrize("count", [2, 3, 40])
def test_a_feature_that_holds_only_within_a_group_loses(count):
    X, y, host = hosts(count)
    assert ForwardSelector(k=1).fit(X, y).order_[0] == 0
    grouped = ForwardSelector(k=1).fit(X, y, groups=host)
    assert grouped.order_[0] == 1
    assert grouped.accuracy_[1] == pytest.approx(0.9, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [EliminationSelector, EnsembleSelector])
def test_fewer_groups_than_folds(kind):
    X, y, host = hosts(2)
    assert kind(k=2).fit(X, y, groups=host).accuracy_[2] < 0.95

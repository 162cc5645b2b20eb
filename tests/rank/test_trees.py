import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from treegate.rank import trees
from treegate.rank.table import Table


def noisy_table(seed, values):
    random = np.random.default_rng(seed)
    X = random.integers(0, values, (3000, 3)).astype(float)
    y = np.where(random.random(3000) < 0.2, random.integers(0, 3, 3000), X[:, 0] > X[:, 1])
    return Table.group(X, y, random.random(3000) + 0.5, seed)


def verdicts(table, weights):
    """Pruning by row."""
    found = trees.predict(table.codes, table.order, table.y, weights[None], np.ones(3))
    return found.labels[:, 0, found.merged]


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn(seed):
    table = noisy_table(seed, 6)
    model = DecisionTreeClassifier().fit(table.values, table.y, sample_weight=table.weight)
    np.testing.assert_array_equal(verdicts(table, table.weight)[0], model.predict(table.values))


@pytest.mark.parametrize("seed", range(3))
def test_each_split_is_the_one_that_scikit_learn_takes(seed):
    table = noisy_table(seed, 40)
    nodes = trees._grow(table.codes, table.order.copy(), table.y, table.weight, np.ones(3))
    model = DecisionTreeClassifier(max_depth=4).fit(table.values, table.y, table.weight).tree_
    pairs = [(nodes[0], 0)]
    for ours, theirs in pairs:
        if model.children_left[theirs] > 0:
            assert ours["feature"] == model.feature[theirs]
            assert ours["bound"] == int(model.threshold[theirs])
            pairs.append((nodes[ours["left"]], model.children_left[theirs]))
            pairs.append((nodes[ours["left"] + 1], model.children_right[theirs]))
    assert len(pairs) > 25


def test_rows_without_weight_are_classified_as_scikit_learn_would():
    table = noisy_table(0, 40)
    fit, held = table.split(0)
    model = DecisionTreeClassifier(random_state=0).fit(table.values, table.y, sample_weight=fit)
    # Only ties between equally good splits are broken differently.
    assert np.mean((verdicts(table, fit)[0] == model.predict(table.values))[held > 0]) > 0.9


def test_pruning_removes_the_noise():
    table = noisy_table(0, 40)
    truth = table.values[:, 0] > table.values[:, 1]
    full, pruned, *_ = verdicts(table, table.weight)
    assert np.mean(full == truth) < 0.9 < 0.95 < np.mean(pruned == truth)

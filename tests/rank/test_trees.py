import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from treegate.rank import trees
from treegate.rank.sample import Sample


def noisy_sample(seed, values):
    random = np.random.default_rng(seed)
    X = random.integers(0, values, (3000, 3)).astype(float)
    y = np.where(random.random(3000) < 0.2, random.integers(0, 3, 3000), X[:, 0] > X[:, 1])
    return Sample.group(X, y, random.random(3000) + 0.5, seed)


def verdicts(sample, weights):
    """Pruning by row."""
    found = trees.predict(sample.codes, sample.order, sample.y, weights[None], np.ones(3))
    return found.labels[:, 0, found.merged]


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn(seed):
    sample = noisy_sample(seed, 6)
    model = DecisionTreeClassifier().fit(sample.values, sample.y, sample_weight=sample.weight)
    np.testing.assert_array_equal(verdicts(sample, sample.weight)[0], model.predict(sample.values))


@pytest.mark.parametrize("seed", range(3))
def test_each_split_is_the_one_that_scikit_learn_takes(seed):
    sample = noisy_sample(seed, 40)
    nodes = trees._grow(sample.codes, sample.order.copy(), sample.y, sample.weight, np.ones(3))
    model = DecisionTreeClassifier(max_depth=4).fit(sample.values, sample.y, sample.weight).tree_
    pairs = [(nodes[0], 0)]
    for ours, theirs in pairs:
        if model.children_left[theirs] > 0:
            assert ours["feature"] == model.feature[theirs]
            assert ours["bound"] == int(model.threshold[theirs])
            pairs.append((nodes[ours["left"]], model.children_left[theirs]))
            pairs.append((nodes[ours["left"] + 1], model.children_right[theirs]))
    assert len(pairs) > 25


def test_rows_without_weight_are_classified_as_scikit_learn_would():
    sample = noisy_sample(0, 40)
    fit, held = sample.split(0)
    model = DecisionTreeClassifier(random_state=0).fit(sample.values, sample.y, sample_weight=fit)
    # Only ties between equally good splits are broken differently.
    assert np.mean((verdicts(sample, fit)[0] == model.predict(sample.values))[held > 0]) > 0.9


def test_pruning_removes_the_noise():
    sample = noisy_sample(0, 40)
    truth = sample.values[:, 0] > sample.values[:, 1]
    full, pruned, *_ = verdicts(sample, sample.weight)
    assert np.mean(full == truth) < 0.9 < 0.95 < np.mean(pruned == truth)

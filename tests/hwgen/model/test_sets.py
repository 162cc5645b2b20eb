import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.model.sets import SetTest, lower_sets, order_codes
from treegate.hwgen.model.tree import LEAF, check_tree, from_sklearn, to_sklearn

CODES = 9


def random_sets(seed):
    """A tree on three features of a few codes each, and a set in place of most of its tests."""
    random = np.random.default_rng(seed)
    X, y = random.integers(0, CODES, (60, 3)).astype(float), random.integers(0, 3, 60)
    X[random.random(X.shape) < 0.1] = np.nan
    tree = from_sklearn(DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y))
    tests = np.flatnonzero(tree.left != LEAF)
    return tree, {n: random.random(CODES) < random.random() for n in tests if random.random() < 0.7}


def walk(tree, masks, row):
    node = 0
    while tree.left[node] != LEAF:
        value = row[tree.feature[node]]
        if np.isnan(value):
            goes_left = tree.missing_left[node]
        else:
            goes_left = masks[node][int(value)] if node in masks else value <= tree.threshold[node]
        node = tree.left[node] if goes_left else tree.right[node]
    return tree.verdict[node]


@pytest.mark.parametrize("seed", range(12))
def test_the_lowered_tree_equals_the_sets_on_every_input(seed):
    tree, masks = random_sets(seed)
    lowered = lower_sets(tree, {n: SetTest.of_codes(m) for n, m in masks.items()}, [True] * 3)
    check_tree(lowered, 3, 3)
    rows = np.stack(np.meshgrid(*[[*range(CODES), np.nan]] * 3), axis=-1).reshape(-1, 3)
    verdicts = to_sklearn(lowered, np.arange(3), 3).predict(rows)
    assert verdicts.tolist() == [walk(tree, masks, row) for row in rows]


def test_a_set_of_values_holds_nothing_between_them():
    values = np.array([-1, 0, 1e-300, 1, 1.5, 2, 3, np.nan])
    assert np.flatnonzero(SetTest.of_values([2, 0, 1]).goes_left(values, False)).tolist() == [
        1,
        3,
        5,
    ]


def test_nested_sets_become_one_run_each():
    shuffled = np.append(np.random.default_rng(0).permutation(20), 20)
    masks = shuffled < np.array([[3], [9], [15]])
    order = order_codes(masks)
    assert order[-1] == 20
    assert np.diff(masks[:, order]).sum(axis=1).tolist() == [1, 1, 1]

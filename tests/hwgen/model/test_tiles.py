import numpy as np
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.model.integer import integer_model
from treegate.hwgen.model.ports import IntegerInput
from treegate.hwgen.model.tiles import tiled, untiled
from treegate.hwgen.model.tree import LEAF, from_sklearn, to_sklearn

PORTS = tuple(IntegerInput(name, name, 8) for name in "abc")


def fitted():
    random = np.random.default_rng(0)
    X = random.integers(0, 64, (300, 3)).astype(float)
    X[::9, 0] = np.nan
    return DecisionTreeClassifier(max_leaf_nodes=20, random_state=0).fit(
        X, random.integers(0, 3, 300)
    )


def test_a_tiled_tree_ignores_the_top_bits():
    model, raw = fitted(), np.random.default_rng(1).integers(0, 256, (3000, 3)).astype(float)
    raw[::9, 0] = np.nan
    tree = tiled(tiled(from_sklearn(model), 0, 6, 8), 2, 6, 8)
    masked = raw % [64, 256, 64]
    assert np.array_equal(to_sklearn(tree, model.classes_, 3).predict(raw), model.predict(masked))


def test_the_tiles_fold_back_onto_narrower_ports():
    tree = from_sklearn(fitted())
    folded = untiled(integer_model(tiled(tiled(tree, 0, 6, 8), 2, 6, 8), PORTS))
    assert [port.width for port in folded.inputs] == [6, 8, 6]
    assert folded.left.count(LEAF) == tree.leaves


def test_any_other_tree_stays_as_it_is():
    X = np.array([[0, 0, 0], [127, 0, 0], [128, 0, 0], [255, 0, 0]])
    for tree in fitted(), DecisionTreeClassifier().fit(X, [0, 1, 2, 0]):
        model = integer_model(from_sklearn(tree), PORTS)
        assert untiled(model) == model

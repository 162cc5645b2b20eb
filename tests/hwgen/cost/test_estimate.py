import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate
from treegate.hwgen.cost.estimate import count_terms, estimate_luts, feature_shares, weights
from treegate.hwgen.cost.model import comparator_luts, node_luts
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.logic.network import map_logic
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel, integer_model
from treegate.hwgen.model.ports import IntegerInput
from treegate.hwgen.model.quantize import choose_inputs, describe_values
from treegate.hwgen.model.tree import LEAF, from_sklearn

PORTS = IntegerInput("a", "a", 8), IntegerInput("b", "b", 8)


def by_hand(*nodes):
    """A node is a class, or (feature, bound, left, right)."""
    rows = [(0, 0, LEAF, LEAF, node) if isinstance(node, int) else (*node, 0) for node in nodes]
    feature, bound, left, right, verdict = zip(*rows, strict=True)
    return IntegerModel(PORTS, 2, left, right, feature, bound, (False,) * len(nodes), verdict)


def test_terms_of_one_comparison():
    tree = by_hand((0, 0b0101_0011, 1, 2), 0, 1)
    terms = count_terms(tree, 6)
    # The comparator for the limit 0b0101_0100 reads the top six bits.
    assert (terms["rough_luts"], terms["port_bits"]) == (1, 6)
    assert terms.keys() == weights(6).keys() == weights(4).keys()
    assert feature_shares(tree, 6).tolist() == [1, 0]


def test_a_test_that_decides_nothing_is_free():
    twins = by_hand((0, 99, 1, 2), (1, 7, 3, 4), (1, 7, 5, 6), 0, 1, 0, 1)
    assert count_terms(twins, 6) == count_terms(by_hand((1, 7, 1, 2), 0, 1), 6)


def test_only_a_lone_leaf_takes_no_lut():
    assert estimate_luts(by_hand(1), 6) == 0
    assert estimate_luts(by_hand((0, 99, 1, 2), 0, 1), 4) >= 1


def test_fitting_pays_for_every_part():
    assert 0 < node_luts(2) < node_luts(20)
    assert (np.diff(comparator_luts(np.arange(4)), prepend=0) > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("lut_size", [4, 6])
def test_the_estimate_follows_the_mapper(lut_size):
    """It fails if the mapper changes so much that bench/estimator.py must run again."""
    flows = treegate.synthetic(6000)
    names = ["IN_BYTES", "OUT_BYTES", "TCP_FLAGS", "MIN_TTL", "LONGEST_FLOW_PKT", "IN_PKTS"]
    rows = flows[names].to_numpy(np.float32)
    columns = [describe_values(name, values) for name, values in zip(names, rows.T, strict=True)]
    for leaves in (60, 200):
        grown = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(
            rows, flows.Attack
        )
        (tree,) = snap((from_sklearn(grown),), rows, [True] * len(names))
        model = integer_model(tree, choose_inputs(columns, tree))
        mapped = len(map_logic(model, lut_size).luts)
        assert estimate_luts(model, lut_size) == pytest.approx(mapped, rel=0.12)


def test_an_ensemble_is_refused():
    with pytest.raises(ValueError, match="not a forest or a boosted model"):
        estimate_luts(IntegerEnsemble(PORTS, 2, (by_hand(0), by_hand(1)), ()), 6)

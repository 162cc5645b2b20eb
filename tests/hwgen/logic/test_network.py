import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores
from support.logic import run_logic
from treegate.hwgen.logic.network import map_logic, pipeline
from treegate.hwgen.model.integer import integer_model
from treegate.hwgen.model.quantize import choose_inputs, describe_values
from treegate.hwgen.model.tree import from_sklearn
from treegate.stages.check import check_design


def logic_of(X, y):
    tree = from_sklearn(DecisionTreeClassifier(random_state=0).fit(X, y))
    columns = [describe_values(f"f{n}", column, "data") for n, column in enumerate(X.T)]
    return map_logic(integer_model(tree, choose_inputs(columns, tree)))


@pytest.mark.slow
def test_equal_subtrees_and_comparators_are_built_once():
    X = np.stack(np.meshgrid(*[np.arange(64.0)] * 2), axis=-1).reshape(-1, 2)
    y = (X[:, 0] > 20) ^ (X[:, 1] > 42)
    logic = logic_of(X, y)
    assert len(logic.luts) <= 3
    assert np.array_equal(run_logic(logic, X), y)


@pytest.mark.slow
@pytest.mark.parametrize("stages", [1, 2, 3, 40, None])
def test_stages_are_cut_by_logic_depth(stages):
    random = np.random.default_rng(0)
    logic = logic_of(random.integers(0, 999, (200, 3)).astype(float), random.integers(0, 5, 200))
    network = pipeline(logic, stages)
    assert network.latency == (stages or logic.depth)
    in_stage = {}
    for signal, lut in logic.luts.items():
        earlier = [source for source in lut.inputs if source in logic.luts]
        assert all(network.stage[e] <= network.stage[signal] < network.latency for e in earlier)
        beside = [in_stage[e] for e in earlier if network.stage[e] == network.stage[signal]]
        in_stage[signal] = 1 + max(beside, default=0)
    assert max(in_stage.values()) <= -(-logic.depth // network.latency)


@pytest.mark.slow
def test_a_chain_2000_deep_becomes_shallow_and_stays_right():
    design = cores.chain(2000)
    assert design.tree.depth == 2000
    assert design.interface.latency < 30  # by default, one clock for each layer
    assert check_design(design, [], sim="verilator").passed


def test_the_default_pipeline_has_at_most_two_flip_flops_a_lut():
    random = np.random.default_rng(0)
    logic = logic_of(random.integers(0, 999, (120, 6)).astype(float), random.integers(0, 3, 120))
    network = pipeline(logic)
    last_read = dict.fromkeys(logic.outputs, network.latency)
    for signal, lut in logic.luts.items():
        for source in lut.inputs:
            last_read[source] = max(last_read.get(source, 0), network.stage[signal])
    waits = sum(last - network.stage.get(signal, 0) for signal, last in last_read.items())
    assert len(logic.luts) <= waits + network.latency <= 2 * len(logic.luts)

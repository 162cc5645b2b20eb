from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores, mutants
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import Float32Input, IntegerInput
from treegate.hwgen.model.tree import LEAF, to_sklearn
from treegate.sim.directed import Coverage, coverage, directed_words
from treegate.sim.regions import path, regions_of, words_at


def without_verilog(model, *inputs):
    return Design(Interface("c", inputs, tuple(model.classes_.tolist()), 1), model, {})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_leaf_and_threshold_is_reached_on_every_kind_of_port(seed):
    design = cores.mixed(seed=seed)
    hit = coverage(design, directed_words(design))
    assert hit.leaves_hit == hit.leaves == design.tree.leaves
    assert hit.thresholds_hit == hit.thresholds > 10


def test_coverage_counts_only_what_the_flows_reach():
    words = np.array([[99, 0], [100, 5], [200, 999]], dtype=np.uint64)
    assert coverage(cores.stairs(), words) == Coverage(2, 3, 1, 2)


@pytest.mark.slow
def test_the_first_flow_is_all_zeros_and_each_port_meets_its_ends():
    design = cores.mixed()
    words = directed_words(design)
    assert not words[0].any()
    assert np.array_equal(words, directed_words(design))
    for column, field in enumerate(design.interface.fields):
        top = 1 << field.width
        assert {0, top // 2 - 1, top // 2, top - 1} <= set(words[:, column].tolist())


@pytest.mark.parametrize("seed", range(3))
def test_any_threshold_off_by_one_that_matters_changes_a_directed_verdict(seed):
    random = np.random.default_rng(seed)
    model = DecisionTreeClassifier(max_leaf_nodes=40, random_state=0)
    model.fit(random.integers(0, 16, (300, 3)), random.integers(0, 2, 300))
    design = without_verilog(model, *(IntegerInput(name, name, 4) for name in "abc"))
    directed, every = map(
        design.interface.decode, (directed_words(design), mutants.every_word(design))
    )
    mattered = 0
    for node in np.flatnonzero(design.tree.left != LEAF):
        for step in (-1, 1):
            threshold = design.tree.threshold.copy()
            threshold[node] += step
            moved = to_sklearn(replace(design.tree, threshold=threshold), model.classes_, 3)
            matters = (moved.predict(every) != model.predict(every)).any()
            assert (moved.predict(directed) != model.predict(directed)).any() == matters
            mattered += matters
    assert mattered > 40


def test_a_bound_above_2_to_the_24_follows_float32_rounding():
    model = DecisionTreeClassifier().fit([[16777218], [16777220]], [0, 1])
    (regions,) = regions_of(without_verilog(model, IntegerInput("x", "x", 32)))
    assert model.predict([[16777218], [16777219]]).tolist() == [0, 1]
    assert regions.last_left == {0: 16777218}


def test_ranks_of_a_float_port_rise_with_the_value():
    port = Float32Input("x", "x", 32)
    values = port.decode(words_at(port, np.arange(0, 1 << 32, 1 << 20, dtype=np.uint64)))
    assert (np.diff(values) >= 0).all() and values[0] < -1e38 < 1e38 < values[-1]


def test_a_leaf_that_no_flow_can_reach_is_not_counted():
    model = DecisionTreeClassifier().fit([[0], [2], [4]], [0, 1, 2])
    model.tree_.threshold[model.tree_.children_left != LEAF] = 1.0
    design = without_verilog(model, IntegerInput("x", "x", 3))
    assert coverage(design, directed_words(design)) == Coverage(2, 2, 1, 1)


def test_a_path_names_each_test_as_it_came_out():
    assert path(cores.stairs(), np.array([100.0, 999.0])) == ["ttl > 99", "bytes <= 999"]

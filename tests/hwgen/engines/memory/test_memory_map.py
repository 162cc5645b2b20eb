from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.engines.memory.memory_map import map_tree
from treegate.hwgen.model.capacity import Capacity, CapacityError, Layout, with_room
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.ports import IntegerInput
from treegate.hwgen.model.pruning import pruned
from treegate.hwgen.model.tree import LEAF, class_indices, from_sklearn, to_sklearn

PORTS = (
    IntegerInput("a", "a", 3, missing_port="a_missing"),
    IntegerInput("b", "b", 3, signed=True),
    IntegerInput("c", "c", 5),
)
FLOWS = [(a, b, c) for a in [None, *range(8)] for b in range(-4, 4) for c in (*range(9), 16, 31)]


def model_of(nested, ports=PORTS, classes=3):
    """A leaf is a class, and a test is (feature, bound, missing_left, left, right)."""
    rows, waiting = [], [nested]
    for node in waiting:
        if isinstance(node, int):
            rows.append((LEAF, LEAF, 0, 0, False, node))
        else:
            rows.append((len(waiting), len(waiting) + 1, *node[:3], 0))
            waiting += node[3:]
    return IntegerModel(ports, classes, *zip(*rows, strict=True))


def by_tree(model, flow):
    node = 0
    while model.left[node] != LEAF:
        value = flow[model.feature[node]]
        goes_left = model.missing_left[node] if value is None else value <= model.bound[node]
        node = model.left[node] if goes_left else model.right[node]
    return model.verdict[node]


def by_words(memory_map, flow):
    """Walk the memories' words as the gateware does, with ones under a narrow key."""
    index, select = 0, 0
    for level in memory_map.levels:
        word, node = level.words[index], {}
        for field, width in level.fields.items():
            word, node[field] = divmod(word, 1 << width)
        if level.has_own_select:
            select = node["select"]
        (feature,) = (feature for feature, code in level.selects.items() if code == select)
        goes_left, bits = node["gap_left"], level.keys[feature]
        if flow[feature] is not None:
            key, top = flow[feature] - memory_map.inputs[feature].ends[0], 1 << bits.stop - 1
            key = (key % top + top * (key >= top)) >> bits.start
            goes_left = (key + 1 << level.fields["threshold"] - len(bits)) - 1 <= node["threshold"]
        child = node["left" if goes_left else "right"]
        if not level.following or child >> level.fields["left"] - 1:
            break
        select, index = divmod(child, 1 << level.index_width)
        index |= node["base"] << level.index_width
    return child % (1 << memory_map.class_width)


def chain(depth, features, step=1):
    nested = 0
    for n in reversed(range(depth)):
        nested = (n % features, n // features * step, False, n % 3, nested)
    ports = tuple(IntegerInput(f"f{n}", f"f{n}", 16) for n in range(features))
    return model_of(nested, ports)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.integers(0, 30), st.booleans(), st.sampled_from(Layout))
def test_every_flow_keeps_its_verdict_in_a_lopsided_tree(random, depth, reloadable, layout):
    def grown(depth):
        if not depth:
            return random.randrange(3)
        sides = [grown(depth - 1), grown(random.randrange(min(depth, 3)))]
        random.shuffle(sides)
        feature = random.randrange(3)
        bound = random.randint(-1, 8) - 4 * (feature == 1)  # some lie outside the port
        return feature, bound, random.random() < 0.5, *sides

    model = model_of(grown(depth))
    memory_map = map_tree(
        model, Capacity(max(depth - 2, 20), 256, layout) if reloadable else layout
    )
    assert [by_words(memory_map, flow) for flow in FLOWS] == [
        by_tree(model, flow) for flow in FLOWS
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("features", "most_levels"), [(1, 12), (2, 128)])
def test_a_chain_2000_deep_is_rebalanced(features, most_levels):
    model = chain(2000, features)
    memory_map = map_tree(model)
    assert len(memory_map.levels) <= most_levels and memory_map.nodes <= 4000
    flows = np.random.default_rng(0).integers(0, 2100 // features, (300, features)).tolist()
    assert [by_words(memory_map, flow) for flow in flows] == [
        by_tree(model, flow) for flow in flows
    ]


def test_a_chain_that_no_order_of_tests_shortens_is_refused_with_the_limit():
    with pytest.raises(CapacityError, match=r"has 200 levels.*limit of 128"):
        map_tree(chain(200, features=200))


def test_each_limit_of_a_capacity_is_named():
    with pytest.raises(CapacityError, match=r"needs 6 levels.*has 5 \(`levels`\)"):
        map_tree(chain(6, features=6), Capacity(5, 64))
    wide = model_of((0, 3, False, (1, 0, False, 0, 1), (2, 4, False, 1, 2)))
    with pytest.raises(CapacityError, match=r"level of 2 nodes.*hold 1 \(`level_nodes`\)"):
        map_tree(wide, Capacity(5, 1))
    with pytest.raises(ValueError, match="the limit is 524,288"):
        Capacity(128, 1 << 16)


@pytest.mark.parametrize("layout", Layout)
def test_shared_subtrees_never_take_more_room_than_the_tree_has_tests(layout):
    one, two, three = ((2, bound, False, 0, 1) for bound in range(3))
    model = model_of((0, 3, False, (1, 0, False, one, two), (1, 1, False, three, one)))
    memory_map = map_tree(model, Capacity(3, 4, layout))
    assert len(memory_map.levels[-1].nodes) == (3 if layout == Layout.FIRST else 4)
    assert [by_words(memory_map, flow) for flow in FLOWS] == [
        by_tree(model, flow) for flow in FLOWS
    ]


def test_a_tree_deeper_than_the_core_fits_once_rebalanced():
    assert map_tree(chain(100, features=1), Capacity(8, 64)).latency == 17


def test_the_default_capacity_has_room_to_spare():
    assert with_room([1, 2, 3], None, None, Layout.LUT6) == Capacity(7, 256)
    assert with_room([500] * 40, None, None, Layout.LUT6) == Capacity(50, 1024)


def test_bits_above_every_threshold_are_not_stored():
    narrow = chain(50, features=1, step=2)
    wide = replace(narrow, inputs=(IntegerInput("f0", "f0", 64),))
    assert map_tree(wide).memory_bits == map_tree(narrow).memory_bits


def test_pruning_keeps_to_the_limits_and_keeps_the_tests_that_matter():
    rows = np.random.default_rng(0).integers(0, 64, (4000, 3)).astype(float)
    labels = np.where(rows[:, 0] < 32, 2 + (rows[:, 1] < 20), np.arange(4000) % 50 == 0)
    tree = from_sklearn(DecisionTreeClassifier(random_state=0).fit(rows, labels))
    model = to_sklearn(pruned(tree, 2, 1), np.arange(4), 3)
    assert (from_sklearn(model).leaves, model.get_depth()) == (3, 2)
    assert (class_indices(model, rows) == labels).mean() > 0.98

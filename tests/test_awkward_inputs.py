"""Small inputs that break tree converters. To agree is to match `model.predict` in simulation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate
from support.logic import run_logic
from treegate.hwgen.compile import compile_model
from treegate.hwgen.logic.network import map_logic
from treegate.hwgen.model import tree as trees
from treegate.hwgen.model.integer import integer_model
from treegate.hwgen.model.quantize import choose_inputs, describe_values
from treegate.stages.check import check_design

TINY = float(np.finfo(np.float32).smallest_subnormal)


def agreeing(fitted_on, labels, driven, width=None):
    """The design of a user's tree, and its labels for `driven`, which the Verilog has matched."""
    X, flows = pd.DataFrame(fitted_on, dtype=float), pd.DataFrame(driven, dtype=float)
    model = DecisionTreeClassifier(random_state=0).fit(X.to_numpy(), labels)
    design = compile_model(model, [describe_values(name, X[name].to_numpy(), width) for name in X])
    checked = check_design(design, [flows], sim="icarus")
    assert (checked.flows, checked.mismatches) == (len(flows), 0), checked.lines()
    return design, model.predict(flows.to_numpy()).tolist()


@pytest.mark.slow
def test_the_threshold_itself_goes_left():
    assert agreeing({"x": [0, 2]}, [0, 1], {"x": [0, 1, 2]})[1] == [0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "signed", "width"),
    [([-2, -1], True, 2), ([-128, 127], True, 8), ([127, 128, 255], False, 8)],
)
def test_each_port_has_the_right_sign(values, signed, width):
    design, labels = agreeing({"x": values}, range(len(values)), {"x": values}, "data")
    assert labels == list(range(len(values)))
    assert (design.interface.inputs[0].signed, design.interface.inputs[0].width) == (signed, width)


@pytest.mark.slow
def test_float32_rounds_a_large_counter_up():
    assert agreeing({"x": [16777218, 16777220]}, [0, 1], {"x": [16777218, 16777219]})[1] == [0, 1]


@pytest.mark.slow
def test_the_float32_neighbours_of_a_threshold():
    middle = np.float32(0.671)
    near = [0.671, middle, np.nextafter(middle, np.float32(0)), np.nextafter(middle, np.float32(1))]
    assert set(agreeing({"x": [0.670, 0.672]}, [0, 1], {"x": near})[1]) == {0, 1}


@pytest.mark.slow
def test_values_past_a_port_saturate():
    fitted = agreeing({"x": range(8)}, [0, 1] * 4, {"x": [8, 1e12, -1]}, "data")
    assert fitted[0].interface.inputs[0].width == 3
    assert fitted[1] == [1, 1, 0]


@pytest.mark.slow
def test_an_infinite_threshold():
    design, labels = agreeing({"x": [1, 2, np.nan, np.nan]}, [0, 0, 1, 1], {"x": [1, 1e30, np.nan]})
    assert design.tree.threshold[0] == np.inf
    assert labels == [0, 0, 1]


@pytest.mark.slow
def test_a_threshold_of_zero_gets_a_float32_port():
    design, labels = agreeing({"x": [-0.75, 0.75]}, [0, 1], {"x": [0.0, -0.0, TINY, -TINY]})
    assert (design.interface.inputs[0].kind, design.interface.inputs[0].width) == ("float32", 32)
    assert labels == [0, 0, 1, 0]


@pytest.mark.slow
def test_a_tied_leaf_gives_the_first_class():
    assert agreeing({"x": [0, 0, 5]}, ["b", "a", "b"], {"x": [0, 5]})[1] == ["a", "b"]


@pytest.mark.slow
def test_a_lone_leaf_and_an_untested_feature():
    design, labels = agreeing({"x": [3, 3, 3], "y": [0.5] * 3}, [1, 1, 0], {"x": [0], "y": [0]})
    assert labels == [1]
    assert all(port.width >= 1 for port in design.interface.inputs)


def test_more_than_65536_nodes():
    x = np.arange(1 << 16)
    labels = np.random.default_rng(0).integers(0, 2, len(x)) * (x % 4096 < 8)
    depth, nodes = 16, np.arange((1 << 17) - 1)
    level = np.log2(nodes + 1).astype(int)
    tree = trees.Tree(
        left=np.where(level < depth, 2 * nodes + 1, trees.LEAF),
        right=np.where(level < depth, 2 * nodes + 2, trees.LEAF),
        feature=nodes * 0,
        threshold=(nodes + 1.5 - 2**level) * 2.0 ** (depth - level) - 0.5,
        missing_left=nodes < 0,
        shares=np.eye(2)[np.append(np.zeros(len(x) - 1, int), labels)],
        weight=np.ones(len(nodes)),
    )
    model = integer_model(tree, choose_inputs([describe_values("x", x, "data")], tree))
    rows = x[:, np.newaxis].astype(float)
    assert np.array_equal(run_logic(map_logic(model), rows), labels)


def test_a_tree_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(trees, "MAX_NODES", 2)
    with pytest.raises(ValueError, match="3 nodes; the limit is 2"):
        agreeing({"x": [0, 2]}, [0, 1], {"x": [1]})


@pytest.mark.slow
def test_awkward_names_become_distinct_ports():
    names = [" Flow Bytes/s", "reg", "1st", "a b", "a_b", "clk", "*/ `x"]
    X = dict(zip(names, np.eye(len(names) + 1)[:, 1:].T, strict=True))
    design, labels = agreeing(X, range(len(names) + 1), X)
    assert labels == list(range(len(names) + 1))
    assert [port.feature for port in design.interface.inputs] == names
    assert len({port.port for port in design.interface.inputs}) == len(names)


def built(flows, folder, **options):
    result = treegate.build(flows, folder, label="y", sim="icarus", **options)
    assert result.passed
    return result


@pytest.mark.slow
def test_features_near_a_millionth_and_a_billion_and_between_0_and_1(tmp_path):
    random = np.random.default_rng(0)
    flows = pd.DataFrame(random.uniform(0.1, 1, (600, 3)) * [1e-6, 1e9, 1], columns=list("abc"))
    flows["y"] = np.where((flows.a > 5e-7) & (flows.b > 4e8) | (flows.c > 0.8), 1, -1)
    assert built(flows, tmp_path, features=list("abc")).accuracy > 0.95
    assert set(treegate.predict(tmp_path, flows).tolist()) == {-1, 1}


@pytest.mark.slow
def test_gaps_only_in_the_test_flows_and_a_gap_without_a_flag(tmp_path):
    random = np.random.default_rng(0)
    flows = pd.DataFrame(random.integers(0, 30, (300, 2)), columns=["a", "b"], dtype=float)
    flows["y"] = np.array([0, 2, 5])[(flows.a // 10).astype(int)]
    test = flows.head(30).assign(a=lambda frame: frame.a.mask(frame.index < 5))
    result = built(flows, tmp_path, features=["a", "b"], test=test)
    assert result.verification.flows == 30
    assert result.design.interface.classes == (0, 2, 5)
    assert treegate.predict(tmp_path, test)[5:].tolist() == test.y[5:].tolist()
    with pytest.raises(ValueError, match="'b' has a gap"):
        treegate.predict(tmp_path, test.assign(b=np.nan))
    with pytest.raises(ValueError, match=r"'b' has the fraction 0\.5"):
        treegate.predict(tmp_path, test.assign(b=0.5))


@pytest.mark.slow
def test_six_rows_with_a_class_of_one(tmp_path):
    flows = pd.DataFrame(
        {"x": [1, 1, 2, 9, 9, 40], "y": ["ok", "ok", "ok", "scan", "scan", "worm"]}
    )
    assert built(flows, tmp_path).accuracy is None
    assert treegate.predict(tmp_path, flows).tolist() == flows.y.tolist()


def test_a_continuous_label_is_refused(tmp_path):
    flows = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["x", "y"])
    with pytest.raises(ValueError, match="'y'"):
        built(flows, tmp_path)


def test_a_text_column_of_100000_values_is_left_out():
    rows = np.arange(100_000)
    flows = pd.DataFrame(
        {"note": [f"w{n * 7919 % 100_003}" for n in rows], "x": rows % 7, "y": rows % 3}
    )
    ranking = treegate.rank_features(flows, label="y")
    assert ranking.features == ("x",)
    assert ranking.left_out["note"]

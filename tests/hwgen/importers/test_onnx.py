from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.models import NUMBERS, assert_equal, flows, translated
from treegate.hwgen.importers.files import read_model
from treegate.hwgen.importers.loading import import_model

pytestmark = pytest.mark.filterwarnings("ignore")

FIXTURES = Path(__file__).parents[2] / "fixtures" / "models"
MODES = [f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")]


def runtime(model, dtype=np.float32):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda rows: session.run(None, {"X": rows[NUMBERS].to_numpy(dtype)})[0]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_converters_file_equals_onnxruntime(path):
    table = pd.read_csv(FIXTURES / "flows.csv")[["pkts", "octets", "dur", "win"]]
    session, model = onnxruntime.InferenceSession(path), read_model(path)
    classes = import_model(model).classes.tolist()

    def predict(rows):
        labels = session.run(None, {session.get_inputs()[0].name: rows.to_numpy(np.float32)})[0]
        return [classes.index(label) for label in labels]

    assert_equal(model, table, predict)


def graph(nodes, output, kind, version, inputs=(("X", 3),)):
    given = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, w]) for n, w in inputs]
    body = helper.make_graph(nodes, "g", given, [helper.make_tensor_value_info(output, kind, None)])
    sets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(body, opset_imports=sets, ir_version=10)


def random_tests(random, table, count, modes):
    """Modes, features, values that the flows have, and the side of a gap."""
    features = random.integers(0, 3, count).tolist()
    values = [float(random.choice(table[NUMBERS[f]].dropna())) for f in features]
    return random.integers(0, modes, count), features, values, random.integers(0, 2, count).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("base", [[], [0.2], [0.2, -0.3]])
@pytest.mark.parametrize("lowest", [0, -1])
@pytest.mark.parametrize("scored", [[0], [1], [0, 1]])
def test_the_old_operators_modes_and_rules_for_two_classes(scored, lowest, base):
    random = np.random.default_rng([len(base), -lowest, sum(scored)])
    table = flows(gaps=True)[0][NUMBERS]
    # One full tree: node n has the children 2n + 1 and 2n + 2.
    modes, features, values, gaps = random_tests(random, table, 31, 6)
    leaves = [leaf for leaf in range(15, 31) for _ in scored]
    node = helper.make_node(
        "TreeEnsembleClassifier",
        ["X"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_int64s=[0, 1],
        nodes_treeids=[0] * 31,
        nodes_nodeids=range(31),
        nodes_modes=[MODES[mode] for mode in modes[:15]] + ["LEAF"] * 16,
        nodes_featureids=features,
        nodes_values=values,
        nodes_missing_value_tracks_true=gaps,
        nodes_truenodeids=[*range(1, 31, 2), *[0] * 16],
        nodes_falsenodeids=[*range(2, 32, 2), *[0] * 16],
        class_treeids=[0] * len(leaves),
        class_nodeids=leaves,
        class_ids=scored * 16,
        class_weights=random.uniform(lowest, 1, len(leaves)).tolist(),
        **{"base_values": base} if base else {},
    )
    model = graph([node], "label", TensorProto.INT64, 3)
    assert_equal(model, table, runtime(model))


def new_operator(seed, table, targets, **attributes):
    """Six trees of three tests each."""
    random = np.random.default_rng(seed)
    modes, features, values, gaps = random_tests(random, table, 18, 7)
    # onnxruntime has its own way with fractions in some sets, so these test whole numbers.
    features = [2 if mode == 6 else feature for mode, feature in zip(modes, features, strict=True)]
    members = [
        v
        for mode, value in zip(modes, values, strict=True)
        if mode == 6
        for v in (round(value), 53, np.nan)
    ]
    if members:
        attributes["membership_values"] = numpy_helper.from_array(np.float32(members))
    return helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["scores"],
        domain="ai.onnx.ml",
        n_targets=targets,
        tree_roots=range(0, 18, 3),
        nodes_modes=numpy_helper.from_array(modes.astype(np.uint8)),
        nodes_featureids=features,
        nodes_splits=numpy_helper.from_array(np.float32(values)),
        nodes_missing_value_tracks_true=gaps,
        nodes_trueleafs=[0, 1, 1] * 6,
        nodes_falseleafs=[0, 1, 1] * 6,
        nodes_truenodeids=[n for t in range(6) for n in (3 * t + 1, 4 * t, 4 * t + 2)],
        nodes_falsenodeids=[n for t in range(6) for n in (3 * t + 2, 4 * t + 1, 4 * t + 3)],
        leaf_targetids=random.integers(0, targets, 24).tolist(),
        leaf_weights=numpy_helper.from_array(random.normal(size=24).astype(np.float32)),
        **attributes,
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_new_operator_gives_its_highest_target(seed):
    table = flows(gaps=True)[0][NUMBERS]
    model = graph([new_operator(seed, table, 3)], "scores", TensorProto.FLOAT, 5)
    assert_equal(model, table, lambda rows: runtime(model)(rows).argmax(axis=1))


def test_the_new_operators_lone_target_must_be_a_probability():
    table = flows()[0][NUMBERS]
    model = graph([new_operator(0, table, 1, post_transform=2)], "scores", TensorProto.FLOAT, 5)
    assert_equal(model, table, lambda rows: runtime(model)(rows)[:, 0] > 0)
    with pytest.raises(ValueError, match="as a regressor does"):
        import_model(graph([new_operator(0, table, 1)], "scores", TensorProto.FLOAT, 5))


def test_a_graph_names_its_features_and_its_labels():
    table = flows()[0]
    names = {"keys_int64s": [0, 1, 2], "values_strings": ["scan", "ok", "dos"]}
    nodes = [
        helper.make_node("Concat", NUMBERS, ["X"], axis=1),
        new_operator(0, table, 3),
        helper.make_node("ArgMax", ["scores"], ["index"], axis=1, keepdims=0),
        helper.make_node("LabelEncoder", ["index"], ["label"], domain="ai.onnx.ml", **names),
    ]
    model = graph(nodes, "label", TensorProto.STRING, 5, [(name, 1) for name in NUMBERS[::-1]])
    assert import_model(model).classes.tolist() == names["values_strings"]
    assert [column.name for column in translated(model, table).columns] == NUMBERS[::-1]


@pytest.mark.parametrize(("operator", "first"), [("Sub", True), ("Loop", False)])
def test_another_operator_is_refused_by_name(operator, first):
    nodes = [helper.make_node(operator, ["X", "X"], ["Y"]), new_operator(0, flows()[0], 3)]
    with pytest.raises(ValueError, match=f"operator {operator}"):
        import_model(graph(nodes if first else nodes[::-1], "scores", TensorProto.FLOAT, 5))

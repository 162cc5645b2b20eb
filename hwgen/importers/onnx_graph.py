"""An ONNX graph around one tree operator: what comes before it, and how scores become labels."""

from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from treegate.hwgen.importers.derived import TO_FLOAT32, Derived, Floats, Replace, Rising
from treegate.hwgen.importers.imported import Imported, class_of, unsupported
from treegate.hwgen.importers.onnx_trees import from_classifier, from_ensemble
from treegate.hwgen.model.tree import MAX_FEATURES

_TREES = {"TreeEnsembleClassifier", "TreeEnsemble"}
_BEFORE = {"Identity", "Cast", "Concat", "Scaler", "Imputer"}
# The graph is run as the oracle, so it may hold nothing but these, which converters use to
# turn scores into labels and probabilities.
_AFTER = {
    *("Identity", "Cast", "Concat", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "ZipMap"),
    *("ArgMax", "LabelEncoder", "Gather", "GatherND", "ArrayFeatureExtractor"),
    *("Add", "Sub", "Mul", "Div", "Softmax", "Sigmoid", "Normalizer"),
}
_LABEL_TYPES = (TensorProto.STRING, TensorProto.INT64, TensorProto.INT32)
_QUIET = 4


def from_onnx(model: onnx.ModelProto) -> Imported:
    """A graph with one tree operator. Any operator that is not listed here is refused by name."""
    graph = model.graph
    places = [at for at, node in enumerate(graph.node) if node.op_type in _TREES]
    place = places[0] if places else len(graph.node)
    for at, node in enumerate(graph.node):
        if at != place and node.op_type not in (_BEFORE if at < place else _AFTER):
            raise unsupported(f"the ONNX operator {node.op_type} in that place")
    if not places:
        raise ValueError("the ONNX model holds no TreeEnsembleClassifier or TreeEnsemble")
    tensors = [*graph.initializer, *(a.t for node in graph.node for a in node.attribute)]
    if model.functions or graph.sparse_initializer or any(t.external_data for t in tensors):
        raise unsupported("ONNX functions, sparse tensors or data in other files")

    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    made = _raw_columns(inputs)
    widths = [len(columns) for columns in made.values()]
    for node in graph.node[:place]:
        made[node.output[0]] = _through(node, [c for name in node.input for c in made[name]])

    trees, operator = graph.node[place], _attributes(graph.node[place])
    labels = [out.name for out in graph.output if out.type.tensor_type.elem_type in _LABEL_TYPES]
    if trees.op_type == "TreeEnsembleClassifier":
        classes = np.array(operator.get("classlabels_strings") or operator["classlabels_int64s"])
        forest, output = from_classifier(operator, len(classes)), labels[0]
    else:
        forest, output = from_ensemble(operator), (labels or trees.output)[0]
        classes = _labels(model, place, output) if labels else np.arange(len(forest.base))
    session = _session(model)

    def predict(table: Any) -> Any:
        parts = np.split(np.asarray(table), np.cumsum(widths)[:-1], axis=1)
        feeds = {v.name: part.astype(_dtype(v)) for v, part in zip(inputs, parts, strict=True)}
        (given,) = session.run([output], feeds)
        # onnxruntime leaves a lone target as a margin, whatever its post_transform.
        return given if labels else class_of(given)

    names = [value.name for value in inputs] if len(inputs) == sum(widths) > 1 else None
    columns = made[trees.input[0]]
    return Imported(*forest, classes, sum(widths), names, columns, predict, tests_float64=True)


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def _raw_columns(inputs: list[onnx.ValueInfoProto]) -> dict[str, list[Derived]]:
    """The columns of each of the graph's inputs, numbered through."""
    made, start = {}, 0
    for value in inputs:
        shape = value.type.tensor_type.shape.dim
        if len(shape) != 2 or not 0 < shape[1].dim_value <= MAX_FEATURES - start:
            raise unsupported("an input that is not a table with a stated number of columns")
        if _dtype(value) not in (np.float32, np.float64, np.int64, np.int32):
            raise unsupported(f"the input {value.name!r}, of no plain type of number")
        steps = (TO_FLOAT32,) if _dtype(value) == np.float32 else ()
        made[value.name] = [Derived(start + at, steps) for at in range(shape[1].dim_value)]
        start += shape[1].dim_value
    return made


def _through(node: onnx.NodeProto, columns: list[Derived]) -> list[Derived]:
    """What an operator before the trees makes of its inputs' `columns`."""
    given = _attributes(node)

    def by_column(name: str) -> NDArray[np.float32]:
        return np.broadcast_to(np.float32(given[name]), len(columns))

    match node.op_type:
        case "Scaler":
            parts = zip(columns, by_column("offset"), by_column("scale"), strict=True)
            return [c.then(Rising(partial(_scaled, offset, scale))) for c, offset, scale in parts]
        case "Imputer":
            old, fills = given.get("replaced_value_float", 0.0), by_column("imputed_value_floats")
            return [c.then(Replace(old, new)) for c, new in zip(columns, fills, strict=True)]
        case "Cast" if given["to"] == TensorProto.FLOAT:
            return [column.then(TO_FLOAT32) for column in columns]
        case "Cast" if given["to"] != TensorProto.DOUBLE:
            raise unsupported("a Cast of its features to whole numbers or text")
    return columns


def _scaled(offset: np.float32, scale: np.float32, values: Floats) -> NDArray[np.float32]:
    if not scale > 0:
        raise unsupported("a Scaler whose scale is not positive")
    return (values.astype(np.float32) - offset) * scale


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if isinstance(value, TensorProto):
            return numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    return {a.name: plain(helper.get_attribute_value(a)) for a in node.attribute}


def _labels(model: onnx.ModelProto, place: int, output: str) -> NDArray[Any]:
    """The label that the operators after a `TreeEnsemble` give when each class wins in turn."""
    trees, tail = model.graph.node[place], onnx.ModelProto()
    operator = _attributes(trees)
    targets, dtype = operator["n_targets"], operator["leaf_weights"].dtype
    winners = 2 * np.eye(max(targets, 2), dtype=dtype)[:, -targets:] - 1
    tail.CopyFrom(model)
    del tail.graph.node[: place + 1], tail.graph.input[:]
    kind = helper.np_dtype_to_tensor_dtype(dtype)
    tail.graph.input.append(helper.make_tensor_value_info(trees.output[0], kind, winners.shape))
    labels = _session(tail).run([output], {trees.output[0]: winners})[0].ravel()
    if len(set(labels.tolist())) != len(winners):
        raise unsupported("an output that is not one label for each class")
    return np.array(labels.tolist())


def _session(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    # One thread adds the trees' scores in one order, whatever the machine.
    options.log_severity_level, options.intra_op_num_threads = _QUIET, 1
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # its exceptions share no class
        cause = str(error).partition("\n")[0]
        raise ValueError(f"onnxruntime cannot run the model: {cause}") from error

"""The same trees as other tools would write them, with exact thresholds and no spare input bits."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from treegate.hwgen.cost import synthesis, timing
from treegate.hwgen.host.tools import run_tool, run_yowasp
from treegate.hwgen.model.integer import IntegerModel
from treegate.hwgen.model.tree import LEAF

TOP = "peer"
_VHDL = ("Constants", "Types", "Arrays0", "Split", "Tree", "AddReduce", "BDT", "BDTTop")


def nested_if(model: IntegerModel) -> str:
    """What an engineer writes by hand: an `if` for each node, and one output register."""

    def branch(node: int) -> str:
        if model.left[node] == LEAF:
            return f"y <= {model.verdict[node]};"
        port, bound = model.inputs[model.feature[node]], model.bound[node]
        value, width = port.port, port.width + (port.ends[0] < 0 or bound < 0)
        if port.sign_magnitude:
            value = f"$signed({value}[31] ? {{1'b1, ~{value}[30:0]}} : {value})"
        signed = "s" * (port.ends[0] < 0 or bound < 0)
        test = f"{value} <= {'-' * (bound < 0)}{width}'{signed}d{abs(bound)}"
        if port.missing_port:
            test = f"{port.missing_port} ? 1'b{model.missing_left[node]:d} : {test}"
        left, right = branch(model.left[node]), branch(model.right[node])
        return f"if ({test}) begin {left} end\nelse begin {right} end"

    head = _head(model, f"output reg [{model.class_width - 1}:0] y")
    return f"{head}always @(posedge clk) {branch(0)}\nendmodule\n"


def has_conifer() -> bool:
    return bool(find_spec("conifer") and shutil.which("ghdl") and shutil.which("yosys"))


@contextmanager
def native_yosys() -> Iterator[None]:
    """Measure with the Yosys on PATH: conifer's netlists are too deep for the WebAssembly one."""

    def run(tool: str, arguments: Sequence[str], folder: Path, timeout: float) -> str:
        if tool != "yosys":
            return run_yowasp(tool, arguments, folder, timeout)
        return run_tool([tool, *arguments], folder, name=tool, timeout=timeout).stdout

    with (
        mock.patch.object(synthesis, "run_yowasp", run),
        mock.patch.object(timing, "run_yowasp", run),
    ):
        yield


def suits_conifer(model: IntegerModel, depth: int) -> bool:
    """It pads a tree to 2^depth leaves, has no missing flags, and holds numbers in 32 bits."""
    return depth <= 10 and all(i.width < 31 and not i.missing_port for i in model.inputs)


def conifer_sum(
    trees: Sequence[IntegerModel], values: Sequence[Sequence[int]], depth: int, bits: slice
) -> str:
    """conifer's VHDL through GHDL: `bits` of the sum of `values[tree][verdict]`."""
    import conifer

    inputs = trees[0].inputs
    width = max(bits.stop, *(port.width for port in inputs)) + 1
    ensemble = {
        "max_depth": depth,
        "n_trees": len(trees),
        "n_features": len(inputs),
        "n_classes": 2,
        "init_predict": [0],
        "norm": 1,
        "library": "sklearn",
        "splitting_convention": "<=",
        "trees": [[_conifer_tree(*pair)] for pair in zip(trees, values, strict=True)],
    }
    with tempfile.TemporaryDirectory() as folder:
        config = conifer.backends.vhdl.auto_config()
        config |= {"OutputDir": folder, "Precision": f"ap_fixed<{width},{width}>"}
        # Its own converter needs Xilinx's C++ headers, and these numbers are whole already.
        whole = SimpleNamespace(width=width, integer_bits=width, fractional_bits=0, to_int=int)
        with mock.patch.object(
            conifer.backends.vhdl.writer, "FixedPointConverter", lambda _: whole
        ):
            conifer.model.make_model(ensemble, config).write()
        if len(trees) == 1:  # VHDL wants an index in an array of one
            arrays = Path(folder, "firmware", "Arrays0.vhd")
            arrays.write_text(arrays.read_text().replace(":= ((", ":= (0 => ("))
        sources = [f"{name}.vhd" for name in _VHDL]
        command = ["ghdl", "synth", "--std=08", "--out=verilog", *sources, "-e", "BDTTop"]
        done = subprocess.run(command, cwd=Path(folder, "firmware"), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"GHDL failed:\n{done.stderr[:500]}")
    body = [f"wire signed [{width - 1}:0] x{n} = {port.port};" for n, port in enumerate(inputs)]
    features = ", ".join(f"x{n}" for n in range(len(inputs)))
    body += [
        f"wire [{width - 1}:0] sum;",
        f"BDTTop top(.clk(clk), .X({{{features}}}), .X_vld(1'b1), .y(sum), .y_vld());",
        f"assign y = sum[{bits.stop - 1}:{bits.start}];",
    ]
    head = _head(trees[0], f"output [{bits.stop - bits.start - 1}:0] y")
    return done.stdout + head + "\n".join(body) + "\nendmodule\n"


def _conifer_tree(model: IntegerModel, values: Sequence[int]) -> Mapping[str, list[object]]:
    features = [
        -2 if left == LEAF else f for left, f in zip(model.left, model.feature, strict=True)
    ]
    return {
        "feature": features,
        "weight": [[int(n == f) for n in range(len(model.inputs))] for f in features],
        "threshold": list(model.bound),
        "value": [int(values[verdict]) for verdict in model.verdict],
        "children_left": list(model.left),
        "children_right": list(model.right),
    }


def _head(model: IntegerModel, output: str) -> str:
    ports = [f"input {'signed ' * i.signed}[{i.width - 1}:0] {i.port}" for i in model.inputs]
    ports += [f"input {i.missing_port}" for i in model.inputs if i.missing_port]
    return f"module {TOP}(input clk, {', '.join(ports)}, {output});\n"

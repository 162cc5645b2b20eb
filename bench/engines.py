"""The two engines beside nested `if`, on the same trees.

    python bench/engines.py TASK [--trees medium full] [--timing]
    python bench/engines.py --leaves 100000

TASK is a folder with train.parquet and fitted trees as NAME.skops. Ports are as wide as the data.
A number in place of a tree's name grows a tree of that many leaves, on ports of 8, 16 or 32 bits.
Cells are counted on xc7 or --target, and clock rates are routed on an ECP5. With --leaves, a tree
of that size is grown on made-up flows, and `generate` is timed on it.
Exits 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from sklearn.tree import DecisionTreeClassifier

import treegate
from treegate.hwgen.compile import compile_model
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import TARGETS
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.engines.memory.memory_map import bits_for
from treegate.hwgen.model.quantize import describe_values
from treegate.hwgen.model.storage import load_model
from treegate.hwgen.model.tree import LEAF

ENGINES = {"network": {}, "memory": {"engine": "memory"}, "reloadable": {"reloadable": True}}
MOST_SECONDS = 300
LEAST_SPEEDUP = 1.5
MOST_BITS_RATIO = 2
WIDTHS = [8, 8, 11, 16, 8, 8, 9, 23, 17, 16]


def bits_needed(model):
    """For each test: a feature's number, a threshold as wide as that feature, two children."""
    tests = [n for n, left in enumerate(model.left) if left != LEAF]
    fixed = bits_for(len(model.inputs)) + 2 * bits_for(len(tests) + model.classes)
    return sum(fixed + model.inputs[model.feature[n]].width for n in tests)


def measure(case, verilog, top, target, timing, **more):
    area = count_cells(verilog, top, TARGETS[target])
    row = {**vars(area), **more}
    if timing:
        row["mhz"] = clock_rate(verilog, top, TARGETS["ecp5"])
    print(case, row, flush=True)
    return row


def compare(task, tree, engines, target, timing):
    """Whether the memory engine meets its targets, which are set for the fully grown tree."""
    flows, rows = pd.read_parquet(task / "train.parquet"), {}
    labels = flows.pop("label")
    if tree.isdigit():
        model = DecisionTreeClassifier(max_leaf_nodes=int(tree), random_state=0).fit(flows, labels)
        widths = [next(w for w in (8, 16, 32) if flows[name].max() < 2**w) for name in flows]
    else:
        model, widths = load_model(task / f"{tree}.skops"), ["data"] * flows.shape[1]
    columns = [
        describe_values(name, flows[name].to_numpy(float), width)
        for name, width in zip(flows, widths, strict=True)
    ]
    for engine in engines:
        design = compile_model(model, columns, target=target, **ENGINES[engine])
        more = {"clocks": design.interface.latency}
        if engine != "network":
            more |= {
                "levels": design.engine.figures()["levels"],
                "bits": design.engine.figures()["memory_bits"],
            }
            more |= {"bits_needed": bits_needed(design.integer_model)}
        top = design.interface.core_name
        rows[engine] = measure(f"{tree} {engine}", design.core, top, target, timing, **more)
    peer = measure(
        f"{tree} nested if", peers.nested_if(design.integer_model), peers.TOP, target, timing
    )
    if tree != "full" or "memory" not in rows:
        return True
    ours = rows["memory"]
    return (
        ours["luts"] <= peer["luts"]
        and ours["bits"] <= MOST_BITS_RATIO * ours["bits_needed"]
        and (not timing or ours["mhz"] >= LEAST_SPEEDUP * peer["mhz"])
    )


def noisy_tree(leaves):
    """A tree and some of its flows. Noisy labels let it grow to any size."""
    random, count = np.random.default_rng(0), 6 * leaves + 1000
    values = np.floor(2 ** random.uniform(0, WIDTHS, (count, len(WIDTHS))))
    noise = (random.random(count) < 0.25) * random.integers(0, 20, count)
    labels = (np.log2(values[:, [0, 2, 3, 7]]).astype(int).sum(axis=1) // 3 + noise) % 20
    flows = pd.DataFrame(values, columns=list("abcdefghij"))
    model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(flows, labels)
    return model, flows[: leaves + 1000]


def large(leaves):
    model, flows = noisy_tree(leaves)
    with tempfile.TemporaryDirectory() as folder:
        started, cpu = time.perf_counter(), sum(os.times()[:4])
        result = treegate.generate(model, flows, folder, engine="memory", width="data", check=True)
        seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - cpu
    needed = bits_needed(result.design.integer_model)
    print(result.figures(), f"{needed:,} bits needed; {seconds:.0f} s, {cpu:.0f} CPU s")
    small = result.design.engine.figures()["memory_bits"] <= MOST_BITS_RATIO * needed
    return result.passed and small and seconds <= MOST_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("task", nargs="?", type=Path)
    what.add_argument("--leaves", type=int)
    parser.add_argument("--trees", nargs="+", default=["medium", "full"])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--target", default="xc7", choices=TARGETS)
    parser.add_argument("--timing", action="store_true")
    options = parser.parse_args()
    if options.leaves:
        met = [large(options.leaves)]
    else:
        met = [
            compare(options.task, t, options.engines, options.target, options.timing)
            for t in options.trees
        ]
    sys.exit(not all(met))

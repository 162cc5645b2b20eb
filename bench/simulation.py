"""Time the checks, each beside its target.

    python bench/simulation.py DATA

DATA is the folder that holds bench/netflow. Simulators and Verilator's runtime are made ready
first, so the times are those of a warm machine and a core that it has not seen.
"""

import argparse
import os
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from treegate import verify
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import write_bundle
from treegate.hwgen.compile import compile_model
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.model.ensemble import model_of, trees_of
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.storage import load_model
from treegate.sim import toolchain
from treegate.sim.checks import Flows
from treegate.sim.proof import prove_core, prove_wrapper
from treegate.sim.suite import run_all
from treegate.stages.check import bundle_extras, check_design

SECONDS = 900
LOOP_FLOWS = 4_000_000
MANY_FLOWS = 7_600_000


def timed(what: str, target: str, job: Callable[[], Any], flows: int = 0) -> None:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    assert job().passed, what
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    rate = f", {flows / wall / 1e6:.1f}M flows/s" if flows else ""
    print(f"| {what} | {target} | {wall:.2f} s{rate} | {cpu:.2f} |", flush=True)


def unseen(design: Design) -> Design:
    return design.with_module(design.interface.core_name, f"{design.core}// {uuid.uuid4()}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    task = parser.parse_args().data / "bench" / "netflow"
    training, test = (pd.read_parquet(task / f"{part}.parquet") for part in ("train", "test"))
    labels = training.pop("label")

    def compiled(model: Any, width: Any = None, stages: int | None = None) -> Design:
        columns = [Column(name, "integer", 0, c.max(), width=width) for name, c in training.items()]
        return compile_model(model, columns, stages=stages)

    model = DecisionTreeClassifier(max_leaf_nodes=101, random_state=0).fit(training, labels)
    print("| Check | Target | Wall time | CPU seconds |\n|---|---|---|---|")
    snapped = snap(trees_of(model), training.to_numpy(np.float32), [True] * training.shape[1])
    snapped = model_of(snapped, model.classes_, training.shape[1])
    for ports, design in (
        ("snapped, ports as wide as the data", compiled(snapped, "data")),
        ("snapped, 32-bit ports", compiled(snapped)),
        ("one stage, ports as wide as the data", compiled(model, "data", 1)),
        ("ports as wide as the data", compiled(model, "data")),
        ("32-bit ports", compiled(model)),
    ):
        rows = np.resize(design.interface.code(test), (LOOP_FLOWS, training.shape[1]))
        flows = Flows.of_rows(design, rows)

        def loop(design: Design = design, flows: Flows = flows) -> Any:
            return run_all(design, toolchain.verilator(), flows, iter(()), SECONDS)

        loop()
        timed(f"Loop, 201 nodes, {ports}", "5M flows/s", loop, len(flows))

    check_design(design, [test])
    timed(f"New core, {len(test):,} flows", "12 s", lambda: check_design(unseen(design), [test]))
    many = [test] * -(-MANY_FLOWS // len(test))
    timed("New core, 7.6M flows", "", lambda: check_design(unseen(design), many))
    with tempfile.TemporaryDirectory() as folder:
        figures = {"leaves": 101, "depth": design.tree.depth, "saturating": []}
        write_bundle(Path(folder), design, figures, bundle_extras(design, figures))
        timed("Unchanged bundle", "seconds", lambda: verify(folder))

    full = compiled(load_model(task / "full.skops"))
    timed("Proof of that core", "", lambda: prove_core(design, SECONDS))
    timed("Proof of 2,555 leaves", "120 s", lambda: prove_core(full, SECONDS))
    wrapper = f"Proof of a wrapper, {full.interface.latency} stages"
    timed(wrapper, "", lambda: prove_wrapper(full, SECONDS))
    timed("New core of 2,555 leaves", "", lambda: check_design(unseen(full), [test]))


if __name__ == "__main__":
    main()

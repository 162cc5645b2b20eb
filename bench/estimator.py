"""Calibrate the LUT estimator, and validate it against Yosys on other data sets.

    TREEGATE_DATA=FOLDER python bench/estimator.py [--only-validate TARGET...]

Writes hwgen/cost/coefficients.json unless it only validates, and exits 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.tree import DecisionTreeClassifier

from treegate.flows import load
from treegate.hwgen.compile import Hardware, core_luts, mapped_luts
from treegate.hwgen.cost import estimate as cost
from treegate.hwgen.cost.targets import find_target
from treegate.hwgen.fit.binning import bin_rows
from treegate.hwgen.fit.search import ONE_LEAF, count_uses, improve
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.model.integer import IntegerModel, integer_model
from treegate.hwgen.model.quantize import Column, choose_inputs
from treegate.hwgen.model.tree import Tree, from_sklearn
from treegate.stages.ports import column_of, with_widths

# A file, its label, and how many sets of features to draw.
CALIBRATION = (
    ("netflow_v2.csv.gz", "Attack", 10),
    ("netflow_v2.csv.gz", "Label", 8),
    ("as_saved/nslkdd_KDDTest+.txt", None, 8),
    ("as_saved/NF-ToN-IoT-v2_10k_a.csv", "Attack", 6),
)
VALIDATION = (
    ("unsw_nb15.csv.gz", "label", 8),
    ("unsw_nb15.csv.gz", "attack_cat", 5),
    ("as_saved/cicids2017_multiclass.csv.gz", None, 7),
)
TARGETS = ("xc7", "ecp5")
SMALLEST, LARGEST = 20, 5_000
FEWEST_TREES, MEDIAN, TAIL, SPEED_UP = 100, 0.05, 0.15, 100
LEAN_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    tree: Tree
    columns: Sequence[Column]

    def on_ports(self) -> IntegerModel:
        return integer_model(self.tree, choose_inputs(self.columns, self.tree))


def samples(file: str, label: str | None, sets: int) -> Iterator[Sample]:
    """Lean and plainly grown trees of many sizes, on random sets of useful features."""
    dataset = load(Path(os.environ["TREEGATE_DATA"], "data", file), label=label)
    rows, random = dataset.sample(), np.random.default_rng(0)
    merit = DecisionTreeClassifier(max_features="sqrt", random_state=0).fit(rows.X, rows.y)
    odds = np.sqrt(merit.feature_importances_) + 1e-6
    for number, size in enumerate(np.geomspace(3, 16, sets).astype(int)):
        chosen = random.choice(len(odds), size, replace=False, p=odds / odds.sum())
        columns = [column_of(dataset.features[index]) for index in chosen]
        columns = with_widths(columns, "data" if number % 2 else None, [])
        X = np.clip(rows.X[:, chosen], *np.array([c.limits for c in columns]).T).astype(np.float32)
        few = random.permutation(len(X))[:LEAN_ROWS]
        binning = bin_rows(X[few], rows.y[few], np.ones(len(few)), len(dataset.classes))
        nodes, nowhere = ONE_LEAF, count_uses(binning.problem, ONE_LEAF)
        for price in np.geomspace(8, 0.8, 4) * random.uniform(0.7, 1.4):
            nodes = improve(binning.problem, nodes, price, 15, random, nowhere)
            yield Sample(binning.tree(binning.problem, nodes), columns)
        for leaves in random.integers(20, 200), (4_000, 400, 1_500)[number % 3]:
            grown = DecisionTreeClassifier(
                criterion="log_loss", max_leaf_nodes=leaves, random_state=0
            ).fit(X, rows.y)
            whole = [column.kind != "real" for column in columns]
            yield Sample(snap((from_sklearn(grown),), X, whole)[0], columns)


def each(job: Callable[..., Any], items: Sequence[Any], *more: Any) -> list[Any]:
    return Parallel(n_jobs=-1, batch_size=1)(delayed(job)(item, *more) for item in items)


def trees_from(sources: Sequence[tuple[str, str | None, int]]) -> list[Sample]:
    return [tree for found in each(lambda source: [*samples(*source)], sources) for tree in found]


def synthesized(sample: Sample, target: str) -> tuple[int, float]:
    """The LUTs, and the CPU seconds that Yosys took to write and to synthesize the Verilog."""
    before = os.times()
    if (luts := mapped(sample, target)) > 1.1 * LARGEST:  # synthesis would take long
        return luts, 0
    luts = core_luts((sample.tree,), sample.columns, Hardware(target=target))
    return luts, sum(os.times()[2:4]) - sum(before[2:4])


def mapped(sample: Sample, target: str) -> int:
    """With a register after each LUT, synthesis finds very nearly the LUTs that treegate mapped."""
    return mapped_luts((sample.tree,), sample.columns, Hardware(target=target))


def calibrate(trees: Sequence[Sample], target: str) -> dict[str, float]:
    """The weights with the least relative error."""
    lut_size = find_target(target).lut_size
    terms = pd.DataFrame([cost.count_terms(tree.on_ports(), lut_size) for tree in trees])
    luts = np.array(each(mapped, trees, target))
    shares = terms.to_numpy(float)[luts >= SMALLEST] / luts[luts >= SMALLEST, np.newaxis]
    weights = np.linalg.lstsq(shares, np.ones(len(shares)))[0]
    return dict(zip(terms.columns, weights.round(3).tolist(), strict=True))


def validate(trees: Sequence[Sample], target: str) -> bool:
    counts, rows = each(synthesized, trees, target), []
    cost.estimate_luts(trees[0].on_ports(), 4)  # loads the compiled loops
    for tree, (luts, seconds) in zip(trees, counts, strict=True):
        if SMALLEST <= luts <= LARGEST:
            model, start = tree.on_ports(), time.process_time()
            estimate = cost.estimate_luts(model, find_target(target).lut_size)
            rows.append((luts, abs(estimate / luts - 1), seconds / (time.process_time() - start)))
    luts, errors, speed_ups = np.array(rows).T
    median, tail = np.quantile(errors, [0.5, 0.95])
    print(
        f"{target}: {len(rows)} trees of {luts.min():.0f} to {luts.max():.0f} LUTs; error "
        f"{median:.1%} at the median, {tail:.1%} at the 95th percentile, {errors.max():.1%} at "
        f"most; {np.median(speed_ups):.0f}x faster than Yosys, and at least {speed_ups.min():.0f}x",
        flush=True,
    )
    close = median <= MEDIAN and tail <= TAIL
    return bool(close and len(rows) >= FEWEST_TREES and np.median(speed_ups) >= SPEED_UP)


def write_weights() -> None:
    trees = trees_from(CALIBRATION)
    weights = {f"lut{find_target(target).lut_size}": calibrate(trees, target) for target in TARGETS}
    cost.COEFFICIENTS.write_text(json.dumps(weights, indent=2) + "\n")
    cost.weights.cache_clear()
    print(f"Calibrated on {len(trees)} trees: {weights}", flush=True)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only-validate", nargs="+", choices=TARGETS, metavar="TARGET")
    targets = parser.parse_args().only_validate
    if not targets:
        write_weights()
    trees = trees_from(VALIDATION)
    met = [validate(trees, target) for target in targets or TARGETS]
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # so that Yosys really runs
        os.environ["TREEGATE_CACHE"] = cache
        sys.exit(0 if main() else 1)

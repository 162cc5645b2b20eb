"""Ensembles on a task folder: treegate's own beside a single tree and TreeLUT's recorded figures,
and one scikit-learn boosted model as treegate and conifer each build it.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from cores import Bench
from sklearn.ensemble import GradientBoostingClassifier

from treegate.hwgen.importers.folding import fold
from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.model.ensemble import model_of
from treegate.options import TrainOptions
from treegate.stages.train import train


def fitted_for_luts(bench):
    recorded = json.loads((bench.options.flows / "peers.json").read_text())
    for point in recorded["frontier"]["treelut_xgboost"]:
        if point["accuracy"] >= 0.94:
            row = {"accuracy": round(100 * point["accuracy"], 2), "luts": point["luts"]}
            bench.results.append({"case": "recorded", "tool": "TreeLUT", **row})
    for model in bench.options.models:
        for budget in bench.options.budgets:
            options = {"model": model, "max_luts": budget or None, "width": "data"}
            design = train(bench.data, bench.features, TrainOptions(**options)).design
            bench.ours(f"{budget or 'no'} budget", f"--model {model}", design)


def boosted_by_scikit_learn(bench, trees, depth):
    X, y = bench.rows.X, bench.data.classes[bench.rows.y]
    model = GradientBoostingClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.3)
    imported = import_model(model.set_params(random_state=0).fit(X, y, bench.rows.weight))
    case, wanted = f"{trees} trees of depth {depth}", imported.verdicts(dict(enumerate(X.T)))
    for tool, cheap in (("treegate --snap", True), ("treegate", False)):
        start = time.perf_counter()
        rounded = fold(imported, bench.columns, {}).for_hardware(X, wanted, cheap)
        design = bench.compiled(model_of(rounded, imported.classes, X.shape[1]))
        bench.ours(case, tool, design, seconds=round(time.perf_counter() - start))

    # conifer gets the very same whole-number leaf values, and gives only the sum's sign.
    ensemble = design.integer_model
    if bench.options.conifer and peers.has_conifer() and ensemble.classes == 2:
        values = [scores[:, 1] for scores in ensemble.scores]
        sign = int(sum(np.abs(value).max() for value in values)).bit_length()
        verilog = peers.conifer_sum(ensemble.trees, values, depth, slice(sign, sign + 1))
        with peers.native_yosys():
            bench.measure(case, "conifer", verilog, peers.TOP, None, np.nan)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("flows", type=Path, metavar="TASK")
    add("--models", nargs="*", default=["tree", "forest", "boosted"])
    add("--budgets", type=int, nargs="*", default=[50, 120, 260, 0], help="0 means none")
    add("--imported", nargs="*", default=["20x4"], metavar="TREESxDEPTH")
    add("--no-conifer", dest="conifer", action="store_false")
    parser.set_defaults(target="xc7", timing=False)
    bench = Bench(parser.parse_args())
    fitted_for_luts(bench)
    for size in bench.options.imported:
        boosted_by_scikit_learn(bench, *map(int, size.split("x")))
    print(pd.DataFrame(bench.results).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()

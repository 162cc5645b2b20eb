"""treegate's cores beside nested `if` and conifer, in one run.

FLOWS is a flow file, or a task folder with train.parquet, test.parquet and perhaps fitted trees as
*.skops. scikit-learn trees of 32 to 256 leaves set the budgets: treegate gets a half and a third of
their LUTs as nested `if`. Ports are as wide as the data, and LUTs are counted on --target with
synthesis at its defaults.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeClassifier

from treegate.flows import load
from treegate.hwgen.compile import compile_model
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import TARGETS
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.fit.snap import snap
from treegate.hwgen.model.ensemble import model_of, trees_of
from treegate.hwgen.model.storage import load_model
from treegate.options import RankOptions, TrainOptions
from treegate.stages.ports import column_of, with_widths
from treegate.stages.rank import rank_dataset
from treegate.stages.score import score
from treegate.stages.train import train


class Bench:
    """One data set and choice of features, and the rows measured on it so far."""

    def __init__(self, options):
        self.options, self.results = options, []
        if options.flows.is_dir() and (options.flows / "train.parquet").exists():
            files = options.flows / "train.parquet", options.flows / "test.parquet"
            self.data = load(files[0], test=files[1], label="label")
            names = [name for name in pd.read_parquet(files[1]) if name != "label"]
        else:
            self.data = load(options.flows, label=options.label)
            k = options.k
            names = options.features or rank_dataset(self.data, k, RankOptions()).top(k)
        self.features = self.data.select(names)
        self.columns = with_widths(list(map(column_of, self.features)), "data", names)
        self.rows = self.data.training(self.features)

    def measure(self, case, tool, verilog, top, latency, accuracy, route=True, **more):
        target = TARGETS[self.options.target]
        area = count_cells(verilog, top, target.at_defaults.without_ram)
        slices = target.slices(area.luts, area.flip_flops)
        row = {"case": case, "tool": tool, "accuracy": round(100 * accuracy, 2), "luts": area.luts}
        row |= {"flip_flops": area.flip_flops, "slices": slices, "clocks": latency, **more}
        if route and self.options.timing:
            mhz = clock_rate(verilog, top, TARGETS["ecp5"])
            row |= {
                "mhz": mhz,
                "ns": round(1000 * latency / mhz, 1),
                "mhz_per_slice": round(mhz / slices, 2),
            }
        print(row, flush=True)
        self.results.append(row)
        return area.luts

    def ours(self, case, tool, design, **more):
        scores = score(design, self.data, self.features, self.rows)
        core = design.core, design.interface.core_name, design.interface.latency
        return self.measure(case, tool, *core, scores.accuracy, **more)

    def theirs(self, case, model):
        """Measure a scikit-learn tree as the peers write it; gives its LUTs as nested `if`."""
        design = self.compiled(model)
        tree, depth = design.integer_model, design.tree.depth
        accuracy = score(design, self.data, self.features, self.rows).accuracy
        if self.options.conifer and peers.has_conifer() and peers.suits_conifer(tree, depth):
            verilog = peers.conifer_sum(
                [tree], [range(tree.classes)], depth, slice(0, tree.class_width)
            )
            with peers.native_yosys():
                self.measure(case, "conifer", verilog, peers.TOP, depth + 3, accuracy)
        return self.measure(case, "nested if", peers.nested_if(tree), peers.TOP, 1, accuracy)

    def compiled(self, model, **hardware):
        return compile_model(model, self.columns, target=self.options.target, **hardware)

    def given_trees(self):
        whole = [column.kind != "real" for column in self.columns]
        for name in self.options.trees:
            if not (path := self.options.flows / f"{name}.skops").exists():
                continue
            model = load_model(path)
            snapped = snap(trees_of(model), self.rows.X.astype(np.float32), whole)
            snapped = model_of(snapped, model.classes_, len(whole))
            self.theirs(path.stem, model)
            self.ours(path.stem, "treegate", self.compiled(model))
            self.ours(path.stem, "treegate --stages 1", self.compiled(model, stages=1), route=False)
            self.ours(
                path.stem,
                "treegate --stages 1 --snap",
                self.compiled(snapped, stages=1),
                route=False,
            )

    def budgets(self):
        for leaves in self.options.leaves:
            grown = DecisionTreeClassifier(
                criterion="log_loss", max_leaf_nodes=leaves, random_state=0
            )
            with np.errstate(all="ignore"):
                grown.fit(self.rows.X, self.data.classes[self.rows.y], self.rows.weight)
            luts = self.theirs(f"{leaves} leaves", grown)
            for share in self.options.shares:
                start = time.perf_counter()
                budget = {"max_luts": luts // share, "target": self.options.target}
                budget["stages"] = self.options.stages
                design = train(
                    self.data, self.features, TrainOptions(width="data", **budget)
                ).design
                seconds = round(time.perf_counter() - start)
                self.ours(
                    f"{leaves} leaves", f"treegate, 1/{share} of the LUTs", design, seconds=seconds
                )


def plot(table, path):
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="LUTs", ylabel="Test accuracy, %")
    for tool, points in table.sort_values("luts").groupby("tool"):
        axes.plot(points["luts"], points["accuracy"], "o-", label=tool)
    axes.legend(frameon=False)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("flows", type=Path, metavar="FLOWS")
    add("--label")
    add("-k", type=int, default=8)
    add("--features", nargs="+")
    add("--target", default="xc7", choices=TARGETS)
    add("--leaves", type=int, nargs="*", default=[32, 64, 128, 256])
    add("--shares", type=int, nargs="*", default=[2, 3])
    add("--stages", type=int, help="for the budgets (default: the default pipeline)")
    add("--no-timing", dest="timing", action="store_false", help="skip place and route on ECP5")
    add("--no-conifer", dest="conifer", action="store_false")
    add("--trees", nargs="*", default=["small", "medium", "full"], help="the folder's fitted trees")
    add("-o", "--output", type=Path, default=Path("build/bench"))
    options = parser.parse_args()

    bench = Bench(options)
    bench.given_trees()
    bench.budgets()
    table = pd.DataFrame(bench.results)
    print(table.to_string(index=False, na_rep=""))
    options.output.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.output / "cores.csv", index=False)
    plot(table, options.output / "cores.svg")


if __name__ == "__main__":
    main()

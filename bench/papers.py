"""Reproduce both papers' tables from real flows, beside the published figures.

    python bench/papers.py DATA [--paper A|B]

DATA is the folder that holds netflow_v2.csv.gz and unsw_nb15.csv.gz.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import precision_recall_fscore_support
from sklearn.tree import DecisionTreeClassifier

from treegate import compare
from treegate.api.workers import workers
from treegate.flows import load
from treegate.flows.pairs import pair_as_real
from treegate.results.comparison import METRICS
from treegate.stages.compare import held_out_rows
from treegate.stages.rank import selector_for

PAPER_A_TEST_FLOWS = 7_600_000
# The paper uses these fields as published, though they are broken.
PAPER_A_BROKEN = [
    "FLOW_DURATION_MILLISECONDS",
    "SRC_TO_DST_SECOND_BYTES",
    "DST_TO_SRC_SECOND_BYTES",
    "ICMP_TYPE",
]
PAPER_A = pd.DataFrame(
    {
        "tree %": [78.8, 83.2, 88.3, 90.7, 90.7, 92.1, 95.3, 95.5, 96.0, 96.9, 97.1, 97.2],
        "forest %": [88.5, 90.6, 91.6, 93.0, 92.8, 93.7, 94.2, 95.1, 95.2, 95.3, 95.4, 95.3],
        "tree s": [0.46, 0.57, 0.72, 0.77, 0.81, 0.85, 0.95, 1.01, 1.39, 1.53, 1.58, 1.86],
    },
    index=[1, 2, 3, 4, 6, 7, 8, 9, 10, 15, 20, 30],
)
PAPER_B = pd.DataFrame(
    {
        "all": (41, 0.740),
        "rfe-tree": (20, 0.706),
        "rfe-extra-trees": (27, 0.840),
        "collinear": (33, 0.894),
        "low-importance": (31, 0.890),
        "low-importance+collinear": (25, 0.893),
        "chi2": (17, 0.900),
        "anova": (30, 0.892),
        "mutual-info": (20, 0.892),
    },
    index=["paper's k", "paper's accuracy"],
).T


def measure(model, columns, rows, test):
    """Held-out figures in percent, and one core's seconds to classify the paper's test flows."""
    model.fit(rows.X[:, columns], rows.y)
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=1)
    X = test.X[:, columns]
    start = time.process_time()
    verdicts = model.predict(X)
    seconds = (time.process_time() - start) * PAPER_A_TEST_FLOWS / len(X)
    precision, recall, _, _ = precision_recall_fscore_support(
        test.y, verdicts, average="weighted", zero_division=0
    )
    accuracy = np.mean(verdicts == test.y)
    return {"%": 100 * accuracy, "precision": 100 * precision, "recall": 100 * recall, "s": seconds}


def paper_a(data):
    dataset = load(
        data / "netflow_v2.csv.gz", label="Attack", drop=["ICMP_IPV4_TYPE"], keep=PAPER_A_BROKEN
    )
    names = np.array([feature.name for feature in dataset.features])
    rows, test = dataset.sample(), held_out_rows(dataset)
    for part in (rows, test):  # the paper reads this pair of codes as one real number
        pairs = part.X[:, names.tolist().index("L7_PROTO")]
        pairs[:] = list(map(pair_as_real, pairs))
    selector = (
        selector_for("ensemble", dataset.features, dataset.seed)
        .set_params(k=1)
        .fit(rows.X, rows.y, rows.weight)
    )
    print("Paper A, on the NetFlow sample\nDropped:", ", ".join(names[list(selector.dropped_)]))
    for name, settings in selector.settings_.items():
        print(f"{name}: {selector.qualities_[name]:.1%} with {settings}")
    ranks = pd.DataFrame(selector.ranks_ | {"score": selector.scores_}, names)
    print(ranks.iloc[selector.order_].dropna().round(1).to_string(), flush=True)

    best = selector.settings_["random forest"]
    forest = RandomForestClassifier(best["trees"], max_depth=best["depth"], random_state=0)
    tree = DecisionTreeClassifier(criterion="log_loss", random_state=0)
    forest_order = np.argsort(selector.ranks_["random forest"])
    ours = {}
    for name, model, order in (("tree", tree, selector.order_), ("forest", forest, forest_order)):
        points = []
        for k in PAPER_A.index:
            forest.set_params(n_jobs=-1)
            points.append(measure(model, order[:k], rows, test))
        ours[name] = pd.DataFrame(points, PAPER_A.index)
    print(f"\nBy k; s is seconds for {PAPER_A_TEST_FLOWS:,} flows, scaled from {len(test.y):,}")
    print(pd.concat({"paper": PAPER_A, **ours}, axis=1).round(2).to_string(), flush=True)


def paper_b(data):
    result = compare(data / "unsw_nb15.csv.gz", label="label", drop=["rate"])
    print(f"\nPaper B, on UNSW-NB15: fitted on {result.training_flows:,} flows")
    print(result.table.round(3).to_string(index=False))
    means = result.table.groupby("selection", sort=False)[["k", *METRICS]].mean()
    print(f"\nMean of the six models\n{means.join(PAPER_B).round(3).to_string(na_rep='')}")
    kept = result.selections["collinear"]
    print("Collinear drops:", ", ".join(n for n in result.selections["all"] if n not in kept))
    print("Chi-squared's order:", ", ".join(result.selections["chi2"]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--paper", choices=["A", "B"], help="only this one")
    options = parser.parse_args()
    logging.disable()
    with workers():
        if options.paper != "B":
            paper_a(options.data)
        if options.paper != "A":
            paper_b(options.data)


if __name__ == "__main__":
    main()

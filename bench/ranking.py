"""The ranking targets, on real flows.

    python bench/ranking.py speed DATA       one core each: against a plain grid, and against
                                             scikit-learn's SequentialFeatureSelector
    python bench/ranking.py accuracy DATA    the default selector against the papers' methods

DATA is the folder that holds netflow_v2.csv.gz. The exit status is 1 if a target is missed.
"""

import argparse
import itertools
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import rankdata
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.model_selection import ParameterGrid, StratifiedShuffleSplit
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from treegate.flows import load
from treegate.options import FILTERS, METHODS
from treegate.rank import EliminationSelector
from treegate.rank.grids import DEPTHS, ITERATIONS, PASSIVE_AGGRESSIVE, TREES
from treegate.stages.compare import held_out_rows
from treegate.stages.rank import selector_for

TASKS = {
    "NetFlow sample": ("netflow_v2.csv.gz", "Attack"),
    "UNSW-NB15, 2 classes": ("unsw_nb15.csv.gz", "label"),
    "UNSW-NB15, 10 classes": ("unsw_nb15.csv.gz", "attack_cat"),
    "CIC-IDS2017 sample": ("as_saved/cicids2017_multiclass.csv.gz", "Label"),
}
RIVALS = [name for name in METHODS[1:] if name not in (*FILTERS, "exhaustive")] + ["collinear"]
SEEDS, SIZES = range(5), range(1, 11)
NETFLOW_TARGETS = {3: 95.3, 4: 95.3, 8: 96.2}  # without the broken fields
FOREST_GRID = {"n_estimators": TREES, "max_depth": DEPTHS}
PLAIN_GRIDS = [
    (RandomForestClassifier(), FOREST_GRID),
    (ExtraTreesClassifier(), FOREST_GRID),
    (AdaBoostClassifier(), {"n_estimators": TREES}),
    (SGDClassifier(**PASSIVE_AGGRESSIVE), {"max_iter": ITERATIONS, "eta0": (0.5, 1.0)}),
    (SGDClassifier(), {"max_iter": ITERATIONS, "alpha": (5e-5, 1e-4)}),
    (RidgeClassifier(), {"max_iter": ITERATIONS, "alpha": (0.5, 1.0)}),
]


def full_tree():
    return DecisionTreeClassifier(criterion="log_loss", random_state=0)


def cpu_seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def plain_ensemble(X, y, fit, held):
    """The columns, best first, after fitting every grid point from scratch on every row."""
    scores = np.zeros(X.shape[1])
    for model, grid in PLAIN_GRIDS:
        is_linear = "max_iter" in grid
        inputs, points = scale(X) if is_linear else X, []
        for settings in ParameterGrid(grid):
            model.set_params(random_state=0, **settings).fit(inputs[fit], y[fit])
            worth = np.abs(model.coef_).mean(axis=0) if is_linear else model.feature_importances_
            points.append((model.score(inputs[held], y[held]), worth))
        quality, worth = max(points, key=lambda point: point[0])
        scores += (len(worth) - rankdata(-worth)) * quality
    return np.argsort(-scores)


def speed(data):
    file, label = TASKS["NetFlow sample"]
    dataset = load(data / file, label=label)
    names = np.array([feature.name for feature in dataset.features])
    rows, test = dataset.sample(), held_out_rows(dataset)
    X, y = rows.X, rows.y
    split = next(StratifiedShuffleSplit(1, test_size=0.25, random_state=0).split(X, y))

    def ours(method, seed=0):
        selector = selector_for(method, dataset.features, seed).set_params(k=8)
        selector.fit(X[:100], y[:100])  # loads the compiled code
        return cpu_seconds(selector.fit, X, y)

    def score(columns):
        return full_tree().fit(X[:, columns], y).score(test.X[:, columns], test.y)

    seconds, forward = ours("forward")
    peer = SequentialFeatureSelector(full_tree(), n_features_to_select=8, cv=[split])
    peer_seconds, _ = cpu_seconds(peer.fit, X, y)
    forward_gain = peer_seconds / seconds
    print(f"forward to k = 8: {seconds:.1f} CPU-s, {score(forward.get_support()):.2%}")
    print(f"SequentialFeatureSelector: {peer_seconds:.1f} CPU-s, {score(peer.get_support()):.2%}")
    print(f"  {forward_gain:.1f}x faster (target: 5x)", flush=True)

    runs = [ours("ensemble", seed) for seed in range(3)]
    seconds, ensemble = runs[0]
    kept = np.flatnonzero(~np.isnan(ensemble.scores_))
    plain_seconds, order = cpu_seconds(plain_ensemble, X[:, kept], y, *split)
    plain, tops = kept[order[:8]], [set(selector.order_[:8]) for _, selector in runs]
    print(f"ensemble: {seconds:.1f} CPU-s, {', '.join(names[ensemble.order_[:8]])}")
    print(f"plain grid: {plain_seconds:.1f} CPU-s, {', '.join(names[plain])}")
    print(f"  {plain_seconds / seconds:.1f}x faster (target: 10x)")
    print("  of the top eight, shared with the plain grid:", [len(t & set(plain)) for t in tops])
    print("  shared between seeds:", [len(a & b) for a, b in itertools.combinations(tops, 2)])
    return forward_gain >= 5 and plain_seconds / seconds >= 10


def curves(path, label, seed, method, repeats):
    """A fully grown tree's held-out accuracy in percent, for each of `SIZES`."""
    dataset = load(path, label=label, seed=seed)
    rows, test = dataset.sample(), held_out_rows(dataset)
    selector = selector_for(method, dataset.features, seed).set_params(k=max(SIZES))
    if isinstance(selector, EliminationSelector):
        selector.set_params(repeats=repeats)
    selector.fit(rows.X, rows.y, rows.weight)
    return [
        100 * full_tree().fit(rows.X[:, top], rows.y).score(test.X[:, top], test.y)
        for top in (selector.order_[:k] for k in SIZES)
    ]


def accuracy(data, rivals, repeats, cache):
    measure, passed = Memory(cache, verbose=0).cache(curves), True
    for task, (file, label) in TASKS.items():
        runs = {
            method: np.array([measure(data / file, label, s, method, repeats) for s in SEEDS])
            for method in (METHODS[0], *rivals)
        }
        means = pd.DataFrame({name: run.mean(axis=0) for name, run in runs.items()}, SIZES).T
        best = means.loc[rivals].idxmax()
        leads = runs[METHODS[0]] - np.array([runs[best[k]][:, k - 1] for k in SIZES]).T
        noise = 2 * leads.std(axis=0, ddof=1) / np.sqrt(len(SEEDS))
        means.loc["lead over the best"], means.loc["two standard errors"] = leads.mean(0), noise
        print(f"\n{task}: accuracy in % by k\n{means.round(2).to_string()}", flush=True)
        missed = [k for k in SIZES if leads.mean(axis=0)[k - 1] < -noise[k - 1]]
        if task == "NetFlow sample":
            missed += [k for k, goal in NETFLOW_TARGETS.items() if means[k][METHODS[0]] < goal]
        if missed:
            print("missed at k =", missed)
        passed &= not missed
    return passed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", choices=["speed", "accuracy"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", default=RIVALS, help="the rivals in accuracy")
    parser.add_argument("--repeats", type=int, default=10, help="runs of recursive elimination")
    parser.add_argument("--cache", help="a folder that keeps accuracy runs, to resume from")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if options.target == "speed":
            return speed(options.data)
        return accuracy(options.data, options.methods, options.repeats, options.cache)


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)

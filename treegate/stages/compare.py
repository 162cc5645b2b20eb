"""Selecting features by several methods, and scoring each selection with several models."""

import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from treegate.flows import Dataset, Rows
from treegate.options import METHODS
from treegate.rank.base import Size, check_size
from treegate.rank.elimination import fit_model
from treegate.rank.jobs import run
from treegate.rank.sample import Floats, Indices, Sample
from treegate.rank.search import SetSelector
from treegate.rank.validation import roc_auc
from treegate.results.comparison import METRICS, Compared
from treegate.results.scores import attack_class
from treegate.stages.rank import selector_for
from treegate.stages.score import coded
from treegate.stages.view import view_of

log = logging.getLogger(__name__)

ALL = "all"
MOST_TEST_FLOWS = 200_000

# The columns that each method chose, by their place among the data set's features.
type Selections = Mapping[str, tuple[int, ...]]


def select(dataset: Dataset, sample: Rows, methods: Sequence[str] | None, k: Size) -> Selections:
    """All the features, and then each method's choice of them, as `rank` would make it."""
    if k not in ("auto", "paper"):
        check_size(k, len(dataset.features), 0)
    selectors = {}
    for name in default_methods() if methods is None else methods:
        method, *filters = name.split("+")
        if name != ALL:
            selectors[name] = selector_for(
                method, dataset.features, dataset.seed, filters, meter=dataset.meter
            )
    selections = {ALL: tuple(range(len(dataset.features)))}
    for name, selector in selectors.items():
        log.info("Selecting by %s", name)
        rows = sample
        if isinstance(selector, SetSelector):  # the papers' methods take the columns as they are
            rows = view_of(sample, dataset.features, dataset.seed, merged=False).seen
        selector.set_params(k=k).fit(rows.X, rows.y, rows.weight, rows.unit, rows.subclass)
        selections[name] = tuple(selector.order_[: selector.k_].tolist())
    return selections


def score_selections(
    dataset: Dataset, sample: Rows, selections: Selections, models: Sequence[str], rows: int
) -> Compared:
    """Fit each model on at most `rows` of the sample, and score it on the held-out flows."""
    test = held_out_rows(dataset)
    distinct = Sample.group(sample.X, sample.y, sample.weight, dataset.seed)
    drawn = distinct.draw(distinct.weight, rows, dataset.seed)
    X, test_X = distinct.filled[drawn], distinct.fill(test.X)
    classes = dataset.classes.tolist()
    benign = None if dataset.benign is None else classes.index(dataset.benign)
    attack = attack_class(len(classes), benign)
    score = partial(_score, distinct.y[drawn], test.y, attack, dataset.seed)
    scores, records = {}, []
    for method, chosen in selections.items():
        log.info("Scoring the selection by %s", method)
        columns = tuple(sorted(chosen))
        if columns not in scores:
            jobs = (partial(score, model, X[:, columns], test_X[:, columns]) for model in models)
            scores[columns] = run(jobs)
        for model, metrics in zip(models, scores[columns], strict=True):
            records.append((method, len(columns), model, *metrics))
    names = [feature.name for feature in dataset.features]
    return Compared(
        split=dataset.split,
        table=pd.DataFrame(records, columns=["selection", "k", "model", *METRICS]),
        selections={m: tuple(names[c] for c in chosen) for m, chosen in selections.items()},
        training_flows=len(drawn),
        test_flows=len(test.y),
    )


def default_methods() -> list[str]:
    """All but exhaustive search, and but the importance filters where LightGBM is missing."""
    methods = [*(name for name in METHODS if name != "exhaustive"), "low-importance+collinear"]
    if find_spec("lightgbm"):
        return methods
    log.warning("The importance filters are left out: for them, run pip install lightgbm")
    return [name for name in methods if "importance" not in name]


def held_out_rows(dataset: Dataset) -> Rows:
    """The held-out flows, evenly thinned if they are many. Classes new to training come last."""
    stride = math.ceil(dataset.test_flows / MOST_TEST_FLOWS)
    # A flow of a capture has a row for each packet, and is judged by the last.
    whole = (b[~b.index.duplicated(keep="last")] for b in dataset.held_out(dataset.features))
    flows = pd.concat(batch.iloc[::stride].copy() for batch in whole)
    labels = pd.Index(flows.pop(dataset.label))
    y = pd.Index(dataset.classes).union(labels.unique(), sort=False).get_indexer(labels)
    return Rows(coded(dataset.features, flows), y, np.ones(len(y)))


def _score(
    y: Indices,
    test_y: Indices,
    attack: int | None,
    seed: int,
    model: str,
    X: Floats,
    test_X: Floats,
) -> list[float]:
    """The five `METRICS` of one model on one selection."""
    verdicts = fit_model(model, X, y, seed).predict(test_X)
    labels = np.unique(test_y) if attack is None else [attack]
    *rates, _ = precision_recall_fscore_support(
        test_y, verdicts, labels=labels, average="macro", zero_division=0
    )
    return [float(np.mean(verdicts == test_y)), *map(float, rates), roc_auc(test_y, verdicts)]

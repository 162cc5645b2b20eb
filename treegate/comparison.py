"""Compare feature selections: each one, scored by six models on the held-out flows."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from treegate.choices import METHODS, MODELS
from treegate.flows import DataOptions, Dataset, Rows, Source, load
from treegate.flows.values import LARGEST
from treegate.rank.base import Size, check_size
from treegate.rank.elimination import check_model, fit_model, roc_auc
from treegate.rank.jobs import run
from treegate.rank.table import Floats, Indices, Table
from treegate.ranking import selector_for

logger = logging.getLogger(__name__)

ALL = "all"
METRICS = ("accuracy", "precision", "recall", "f1", "auc")
MOST_TEST_FLOWS = 200_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found."""

    table: pd.DataFrame
    """One row for each `selection` and `model`, with the selection's `k` and the five `METRICS`."""
    selections: Mapping[str, tuple[str, ...]]
    """The features of each selection. The first, "all", has every eligible one."""
    training_flows: int
    """How many flows each model was fitted on."""
    test_flows: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "table": self.table.to_dict("records"),
            "selections": {name: list(names) for name, names in self.selections.items()},
            "training_flows": self.training_flows,
            "test_flows": self.test_flows,
        }


def compare(
    flows: Source,
    *,
    methods: Sequence[str] | None = None,
    models: Sequence[str] = MODELS,
    k: Size = "paper",
    rows: int = 20_000,
    **data: Unpack[DataOptions],
) -> Comparison:
    """Select features on the training flows with each method, and score each selection.

    With two classes, precision, recall and F1 are those of the attack class. With more, they and
    the ROC AUC are means over the classes of the test flows.

    Args:
        methods: Names from `choices.METHODS`, each with any filters after a plus sign, as in
            "chi2+collinear". The default is every one that can finish: see `default_methods`.
        models: Names from `choices.MODELS`.
        k: The size of every selection; "auto"; or "paper" for each method's own rule.
        rows: The most training flows that a model is fitted on.
    """
    if rows < 1 or not models:
        raise ValueError("a comparison needs at least one model, and one row to fit it on")
    for model in models:
        check_model(model)
    dataset = load(flows, **data)
    if not dataset.test_flows:
        raise ValueError("there are too few flows to hold any out for testing")
    names = [feature.name for feature in dataset.features]
    if k not in ("auto", "paper"):
        check_size(k, len(names), 0)
    selectors = {
        method: selector_for(
            method.split("+")[0], dataset.features, dataset.seed, method.split("+")[1:]
        )
        for method in (default_methods() if methods is None else methods)
        if method != ALL
    }
    sample, test = dataset.sample(), held_out_rows(dataset)
    selections = {ALL: tuple(range(len(names)))}
    for method, selector in selectors.items():
        logger.info("Selecting by %s", method)
        selector.set_params(k=k).fit(sample.X, sample.y, sample.weight)
        selections[method] = tuple(selector.order_[: selector.k_].tolist())

    table = Table.group(sample.X, sample.y, sample.weight, dataset.seed)
    drawn = table.draw(table.weight, rows, dataset.seed)
    X, test_X = table.filled[drawn], table.fill(test.X)
    score = partial(_score, table.y[drawn], test.y, _attack(dataset), dataset.seed)
    scores, records = {}, []
    for method, chosen in selections.items():
        logger.info("Scoring the selection by %s", method)
        columns = tuple(sorted(chosen))
        if columns not in scores:
            jobs = (partial(score, model, X[:, columns], test_X[:, columns]) for model in models)
            scores[columns] = run(jobs)
        for model, metrics in zip(models, scores[columns], strict=True):
            records.append((method, len(columns), model, *metrics))
    return Comparison(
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
    logger.warning("The importance filters are left out: for them, run pip install lightgbm")
    return [name for name in methods if "importance" not in name]


def held_out_rows(dataset: Dataset) -> Rows:
    """The held-out flows, evenly thinned if they are many. A class new to training is -1."""
    step = math.ceil(dataset.test_flows / MOST_TEST_FLOWS)
    flows = pd.concat(batch.iloc[::step].copy() for batch in dataset.held_out(dataset.features))
    for feature in dataset.features:
        if feature.kind == "category":
            codes = pd.Index(feature.categories).get_indexer(pd.Index(flows[feature.name]))
            flows[feature.name] = np.where(codes < 0, len(feature.categories), codes)
    y = pd.Index(dataset.classes).get_indexer(pd.Index(flows.pop(dataset.label)))
    return Rows(flows.to_numpy(float).clip(-LARGEST, LARGEST), y, np.ones(len(y)))


def _attack(dataset: Dataset) -> int | None:
    """Of two classes, the one that is not benign: the second, unless that is known to be."""
    return int(dataset.classes[1] != dataset.benign) if len(dataset.classes) == 2 else None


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
    probabilities = fit_model(model, X, y, seed).predict_proba(test_X)
    verdicts = probabilities.argmax(axis=1)
    labels = np.unique(test_y) if attack is None else [attack]
    *rates, _ = precision_recall_fscore_support(
        test_y, verdicts, labels=labels, average="macro", zero_division=0
    )
    return [float(np.mean(verdicts == test_y)), *map(float, rates), roc_auc(test_y, probabilities)]

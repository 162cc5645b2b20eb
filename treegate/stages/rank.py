"""Ranking the features of a data set, or taking a saved ranking in its place."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from treegate import rank
from treegate.captures.prefixes import weighed_for_a_cap
from treegate.flows import Dataset, Feature
from treegate.flows.splits import Split
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.fit.state import BIT_PRICE, usual_bits
from treegate.hwgen.meter.features import Settings
from treegate.options import FILTERS, METHODS, BuildOptions, RankOptions, check_method
from treegate.rank.base import check_size
from treegate.rank.filters import check_filters
from treegate.rank.search import BIT_COST, SetSelector
from treegate.results.ranking import Ranking
from treegate.stages.view import view_of

log = logging.getLogger(__name__)

# Below this cap on false alarms, benign flows weigh as much more as the cap is lower, to a limit.
_LOOSE_CAP, _MOST_BENIGN_WEIGHT = 0.04, 8


def choose_features(
    dataset: Dataset, options: BuildOptions, running: Bundle | None
) -> tuple[tuple[Feature, ...], Ranking | None]:
    """Those of a running core, those that the user named, or else the best, with their ranking."""
    if running:
        return dataset.select(port.feature for port in running.design.interface.inputs), None
    if options.features:
        return dataset.select(options.features), None
    ranking = rank_dataset(dataset, options.k, options, options.max_false_alarms)
    return dataset.select(ranking.top(options.k)), ranking


def rank_dataset(
    dataset: Dataset, k: int | Literal["auto"], options: RankOptions, cap: float | None = None
) -> Ranking:
    """Rank on a sample of the training flows, searching with care as far as `k`.

    Under a low `cap` on false alarms, features that tell benign flows apart count for more.
    """
    if saved := options.ranking:
        ranking = saved if isinstance(saved, Ranking) else Ranking.load(saved)
        _check_reuse(ranking, dataset, options)
        return _with_k(ranking, k)
    required = dataset.select(options.require)
    features = tuple(dict.fromkeys(dataset.features + required))
    names = [feature.name for feature in features]
    if k != "auto":
        check_size(k, len(names), len(required))
    method = options.method or METHODS[0]
    selector = selector_for(
        method, features, dataset.seed, options.filters, options.weight, dataset.meter
    )
    selector.set_params(k=k, require=[feature.name for feature in required])
    log.info("Ranking %d features", len(names))
    rows = dataset.sample(features=features)
    if isinstance(selector, SetSelector):  # the papers' methods take the columns as they are
        rows = view_of(rows, features, dataset.seed, merged=False).seen
        if cap is not None and dataset.benign is not None:
            weight = np.clip(_LOOSE_CAP / max(cap, 1e-9), 1, _MOST_BENIGN_WEIGHT)
            benign = dataset.classes.tolist().index(dataset.benign)
            selector.set_params(class_weight={benign: weight})
            rows = weighed_for_a_cap(rows, benign)
    X = pd.DataFrame(rows.X, columns=names, copy=False)
    selector.fit(X, rows.y, rows.weight, rows.unit, rows.subclass)
    return _describe(selector, method, names, dataset)


def selector_for(
    method: str,
    features: Sequence[Feature],
    seed: int,
    filters: Sequence[str] = (),
    weight: str = RankOptions.weight,
    meter: Settings | None = None,
) -> rank.Selector:
    """The scikit-learn selector behind one of `options.METHODS`, for these features."""
    check_method(method)
    if method != "ensemble" and weight != RankOptions.weight:
        raise ValueError(f"only the ensemble method takes a weight, and the method is {method}")
    if not features:
        raise ValueError("no column is eligible as a feature")
    check_filters(filters)
    common: dict[str, Any] = {"filters": filters, "random_state": seed}
    if method == "ensemble":
        return rank.EnsembleSelector(weight=weight, **common)
    if method in ("forward", "exhaustive"):
        kind = rank.ForwardSelector if method == "forward" else rank.ExhaustiveSelector
        return kind(bits=[_bits(feature, meter) for feature in features], **common)
    if method in FILTERS:
        return rank.FilterSelector(filters=(method, *filters), random_state=seed)
    if method.startswith("rfe-"):
        return rank.EliminationSelector(model=method.removeprefix("rfe-"), **common)
    return rank.UnivariateSelector(statistic=method, **common)


def _bits(feature: Feature, meter: Settings | None) -> float:
    """About how many bits a comparator on this feature has to read, or what costs as much."""
    if meter:
        return usual_bits(feature.name, meter) * BIT_PRICE / BIT_COST
    if feature.kind == "real":
        return 32 + feature.gaps
    span = int(max(feature.high, 0) - min(feature.low, 0))
    return min(span.bit_length(), 64) + feature.gaps


def _describe(selector: rank.Selector, method: str, names: list[str], dataset: Dataset) -> Ranking:
    def by_name(values: Any) -> dict[str, float]:
        return {names[c]: float(values[c]) for c in selector.order_ if not np.isnan(values[c])}

    return Ranking(
        features=tuple(names[column] for column in selector.order_),
        k=selector.k_,
        auto_k=selector.auto_k_,
        method=method,
        required=tuple(map(str, selector.require)),
        scores=by_name(selector.scores_),
        sets={k: tuple(names[c] for c in columns) for k, columns in selector.sets_.items()},
        accuracy=selector.accuracy_,
        ranks={name: by_name(ranks) for name, ranks in getattr(selector, "ranks_", {}).items()},
        correlation={names[c]: by_name(selector.correlation_[c]) for c in selector.order_},
        dropped={names[column]: reason for column, reason in selector.dropped_.items()},
        left_out={name: why for name, why in dataset.left_out.items() if name not in names},
        label=dataset.label,
        classes=tuple(map(str, dataset.classes)),
        seed=dataset.seed,
        training_flows=dataset.training_flows,
        test_flows=dataset.test_flows,
        split=dataset.split,
        flows=dataset.flows,
    )


def _check_reuse(ranking: Ranking, dataset: Dataset, options: RankOptions) -> None:
    """Refuse a ranking that was made for another job, or that has seen this run's test flows."""
    if ranking.label != dataset.label:
        raise ValueError(f"the ranking is for the label {ranking.label!r}, not {dataset.label!r}")
    _check_unseen(ranking, dataset)
    eligible = {feature.name for feature in dataset.features + dataset.select(ranking.required)}
    if odd := sorted(eligible ^ set(ranking.features)):
        side = "lacks the feature" if odd[0] in eligible else "has the ineligible or absent column"
        raise ValueError(f"the ranking {side} {odd[0]!r}: rank these flows, with these options")
    required = {feature.name for feature in dataset.select(options.require)}
    if (
        options.method not in (None, ranking.method)
        or options.given(RankOptions).keys() & {"weight", "filters"}
        or not required <= set(ranking.required)
    ):
        raise ValueError(
            "a saved ranking is used as it is: give the method, filters, weight and required "
            "features when ranking"
        )


def _check_unseen(ranking: Ranking, dataset: Dataset) -> None:
    """Refuse a ranking that has seen this run's test flows. Flows are known by their number."""
    now = dataset.split
    then = ranking.split or (now if now.share is None else Split())
    counts = ranking.training_flows, ranking.test_flows
    same_flows = (ranking.flows or sum(counts)) == dataset.flows
    same_split = then == now or then.share is now.share is None
    if same_split and counts == (dataset.training_flows, dataset.test_flows):
        if ranking.seed == dataset.seed or (ranking.split and not now.is_seeded):
            return
        raise ValueError(
            f"the ranking was made with seed {ranking.seed}, so it has seen flows that seed "
            f"{dataset.seed} holds out for testing: use the same seed, or rank again"
        )
    by_one_time = now.kind == "time" and now.share is not None and then.rule == now.rule
    if same_flows and by_one_time and ranking.training_flows <= dataset.training_flows:
        return
    if same_flows or ranking.training_flows == dataset.flows:
        raise ValueError(
            f"the ranking has seen the flows that this run holds out {now}: "
            "rank again, with this run's split"
        )
    log.warning(
        "The ranking was made on other flows. If they include test flows of this run, "
        "the accuracy will be too high."
    )


def _with_k(ranking: Ranking, k: int | Literal["auto"]) -> Ranking:
    chosen = ranking.top(k)
    if len(chosen) not in ranking.sets or (k == "auto" and not ranking.auto_k):
        log.warning(
            "The ranking searched only as far as k = %d. Ranking again may choose better.",
            max(ranking.sets),
        )
    features = tuple(dict.fromkeys(chosen + ranking.features))
    return replace(ranking, k=len(chosen), features=features)

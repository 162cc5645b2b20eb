"""Rank the features of a data set, and save a ranking to use it again."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from treegate import rank
from treegate.choices import FILTERS, METHODS, WEIGHTS
from treegate.flows import DataOptions, Dataset, Feature, Source, load
from treegate.hwgen.host.folder import write_whole
from treegate.rank.base import check_size
from treegate.rank.filters import check_filters

logger = logging.getLogger(__name__)

FORMAT = 1
# Far above any ranking, so that a flow file given by mistake is not read whole.
MOST_BYTES = 2**28


@dataclass(frozen=True)
class Ranking:
    """Features in order of merit, judged on training flows alone."""

    features: tuple[str, ...]
    """Every eligible feature, best first."""
    k: int
    auto_k: int | None
    """The fewest features that are as good as any; None if the search ended before that."""
    method: str
    required: tuple[str, ...]
    scores: Mapping[str, float]
    """The method's own score, higher for a better feature. Dropped features have none."""
    sets: Mapping[int, tuple[str, ...]]
    """The best set of each size that was searched."""
    accuracy: Mapping[int, float]
    """The cross-validated accuracy of each of those sets."""
    ranks: Mapping[str, Mapping[str, float]]
    """For the ensemble: each classifier's rank of each feature, from 1."""
    correlation: Mapping[str, Mapping[str, float]]
    dropped: Mapping[str, str]
    """Why a filter ranked a feature last."""
    left_out: Mapping[str, str]
    """Why a column was not eligible."""
    label: str
    classes: tuple[str, ...]
    seed: int
    training_flows: int
    test_flows: int

    def top(self, k: int | Literal["auto"]) -> tuple[str, ...]:
        """The best `k` features. Past the sizes in `sets`, they are only roughly ordered."""
        if k == "auto":
            k = self.auto_k or max(self.sets)
        check_size(k, len(self.features), len(self.required))
        return self.sets.get(k, self.features[:k])

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps({"format": FORMAT, **asdict(self)})))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, whole or not at all. An existing file is replaced only if it is a ranking."""
        path = Path(path).resolve()
        if path.exists():
            try:
                Ranking.load(path)
            except ValueError:
                raise FileExistsError(f"{path} exists and is not a ranking") from None
        write_whole(path, f"{json.dumps(self.to_dict(), indent=1)}\n".encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        try:
            with Path(path).open("rb") as file:
                saved = json.loads(file.read(MOST_BYTES))
            if saved.pop("format") != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            saved |= {key: tuple(saved[key]) for key in ("features", "required", "classes")}
            saved["sets"] = {int(k): tuple(names) for k, names in saved["sets"].items()}
            saved["accuracy"] = {int(k): float(value) for k, value in saved["accuracy"].items()}
            saved["scores"] = _numbers(saved["scores"])
            for key in ("ranks", "correlation"):
                saved[key] = {name: _numbers(row) for name, row in saved[key].items()}
            saved |= {key: dict(saved[key].items()) for key in ("dropped", "left_out")}
            saved |= {key: int(saved[key]) for key in ("seed", "training_flows", "test_flows")}
            ranking = cls(**saved)
            ranking._check()
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a ranking that treegate saved: {cause}") from None
        return ranking

    def _check(self) -> None:
        known = {name for name in self.features if isinstance(name, str)}
        sets_fit = all(len(known.intersection(names)) == k for k, names in self.sets.items())
        if len(known) < len(self.features) or not sets_fit:
            raise ValueError("its features and its sets disagree")
        if self.top(self.k) != self.features[: self.k] or not self.top("auto"):
            raise ValueError("its order and its sets disagree")


def _numbers(by_name: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in by_name.items()}


class RankOptions(TypedDict, total=False):
    method: str
    filters: Sequence[str]
    require: Sequence[str]
    weight: Literal["accuracy", "precision", "recall"]
    ranking: str | os.PathLike[str] | Ranking | None


class Options(DataOptions, RankOptions, total=False):
    """What reading and ranking take together."""


def rank_features(
    flows: Source, *, k: int | Literal["auto"] = "auto", **options: Unpack[Options]
) -> Ranking:
    """Read labelled flows, hold out the test rows, and rank the features on the rest."""
    data: dict[str, Any] = dict(options)
    ranked = {key: data.pop(key) for key in RankOptions.__optional_keys__ & data.keys()}
    return rank_dataset(load(flows, **data), k=k, **ranked)


def rank_dataset(
    dataset: Dataset, *, k: int | Literal["auto"] = "auto", **options: Unpack[RankOptions]
) -> Ranking:
    """Rank on a sample of the training flows, searching with care as far as `k`.

    Args:
        method: One of `choices.METHODS`.
        filters: Any of `choices.FILTERS`. What they drop ranks last.
        require: Features that come first, whatever they score. They may be left-out columns.
        weight: What the ensemble weighs its classifiers by.
        ranking: A ranking, or the path of a saved one, to use in place of ranking again.
    """
    if saved := options.get("ranking"):
        ranking = saved if isinstance(saved, Ranking) else Ranking.load(saved)
        _check_reuse(ranking, dataset, options)
        return _with_k(ranking, k)
    required = dataset.select(options.get("require", ()))
    features = tuple(dict.fromkeys(dataset.features + required))
    names = [feature.name for feature in features]
    if k != "auto":
        check_size(k, len(names), len(required))
    method, weight = options.get("method", METHODS[0]), options.get("weight", WEIGHTS[0])
    selector = selector_for(method, features, dataset.seed, options.get("filters", ()), weight)
    selector.set_params(k=k, require=[feature.name for feature in required])
    logger.info("Ranking %d features", len(names))
    rows = dataset.sample(features=features)
    selector.fit(pd.DataFrame(rows.X, columns=names, copy=False), rows.y, rows.weight)
    return _describe(selector, method, names, dataset)


def selector_for(
    method: str,
    features: Sequence[Feature],
    seed: int,
    filters: Sequence[str] = (),
    weight: str = WEIGHTS[0],
) -> rank.Selector:
    """The scikit-learn selector behind one of `choices.METHODS`, for these features."""
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
    if method != "ensemble" and weight != WEIGHTS[0]:
        raise ValueError(f"only the ensemble method takes a weight, and the method is {method}")
    if not features:
        raise ValueError("no column is eligible as a feature")
    check_filters(filters)
    common: dict[str, Any] = {"filters": filters, "random_state": seed}
    if method == "ensemble":
        return rank.EnsembleSelector(weight=weight, **common)
    if method in ("forward", "exhaustive"):
        kind = rank.ForwardSelector if method == "forward" else rank.ExhaustiveSelector
        return kind(bits=[_bits(feature) for feature in features], **common)
    if method in FILTERS:
        return rank.FilterSelector(filters=(method, *filters), random_state=seed)
    if method.startswith("rfe-"):
        return rank.EliminationSelector(model=method.removeprefix("rfe-"), **common)
    return rank.UnivariateSelector(statistic=method, **common)


def _bits(feature: Feature) -> int:
    """About how many bits a comparator on this feature has to read."""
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
    )


def _check_reuse(ranking: Ranking, dataset: Dataset, options: RankOptions) -> None:
    """Refuse a ranking that was made for another job, or that has seen this run's test flows."""
    if ranking.label != dataset.label:
        raise ValueError(f"the ranking is for the label {ranking.label!r}, not {dataset.label!r}")
    eligible = {feature.name for feature in dataset.features + dataset.select(ranking.required)}
    if odd := sorted(eligible ^ set(ranking.features)):
        side = "lacks the feature" if odd[0] in eligible else "has the ineligible or absent column"
        raise ValueError(f"the ranking {side} {odd[0]!r}: rank these flows, with these options")
    required = {feature.name for feature in dataset.select(options.get("require", ()))}
    if (
        options.get("method", ranking.method) != ranking.method
        or options.get("weight")
        or options.get("filters")
        or not required <= set(ranking.required)
    ):
        raise ValueError(
            "a saved ranking is used as it is: give the method, filters, weight and required "
            "features when ranking"
        )
    then, now = (
        (ranking.training_flows, ranking.test_flows),
        (dataset.training_flows, dataset.test_flows),
    )
    if then == now and ranking.seed == dataset.seed:
        return
    if then == now:
        raise ValueError(
            f"the ranking was made with seed {ranking.seed}, so it has seen flows that seed "
            f"{dataset.seed} holds out for testing: use the same seed, or rank again"
        )
    if then[0] == sum(now):
        raise ValueError("the ranking has seen the flows that this run holds out: rank again")
    logger.warning(
        "The ranking was made on other flows. If they include test flows of this run, "
        "the accuracy will be too high."
    )


def _with_k(ranking: Ranking, k: int | Literal["auto"]) -> Ranking:
    chosen = ranking.top(k)
    if len(chosen) not in ranking.sets or (k == "auto" and not ranking.auto_k):
        logger.warning(
            "The ranking searched only as far as k = %d. Ranking again may choose better.",
            max(ranking.sets),
        )
    features = tuple(dict.fromkeys(chosen + ranking.features))
    return replace(ranking, k=len(chosen), features=features)

"""The main job: labelled flows in, a verified bundle out."""

import logging
import os
from collections.abc import Sequence
from typing import Literal, Unpack

from treegate.delivery import Result, check_ready, deliver
from treegate.flows import DataOptions, Dataset, Feature, Source, load
from treegate.options import BuildOptions, CoreOptions, check_known, pick
from treegate.ranking import Ranking, RankOptions, rank_dataset
from treegate.report.origin import Origin, origin_of
from treegate.training import Trained, check_options, train

log = logging.getLogger(__name__)


def build(
    flows: Source,
    output: str | os.PathLike[str],
    *,
    k: int | Literal["auto"] = "auto",
    features: Sequence[str] | None = None,
    **options: Unpack[BuildOptions],
) -> Result:
    """Rank, fit, generate, verify and count LUTs, then write the bundle to the folder `output`.

    The tree takes the best `k` features, or else `features` as given. Every held-out flow is run
    through the Verilog, and the bundle is written only if all verdicts are right.
    """
    check_known(options, BuildOptions)
    if features is not None and (k != "auto" or any(pick(options, RankOptions).values())):
        raise ValueError(
            "--features is taken as given, so it goes with no -k and no ranking option"
        )
    check_ready(output, check_options(options), pick(options, CoreOptions))
    dataset = load(flows, **pick(options, DataOptions))
    if not dataset.test_flows:
        log.warning("Too few flows to hold any out, so no accuracy is measured")
    asked = {"k": None if k == "auto" else k, "features": features, **options}
    origin, ranking = origin_of("build", flows, asked), None
    if features is None:
        ranking = rank_dataset(dataset, k=k, **pick(options, RankOptions))
        features = ranking.top(k)
    trained = train(dataset, _as_features(dataset, features), **options)
    return deliver_trained(trained, dataset, output, options, origin, ranking)


def deliver_trained(
    trained: Trained,
    dataset: Dataset,
    output: str | os.PathLike[str],
    options: BuildOptions,
    origin: Origin,
    ranking: Ranking | None,
) -> Result:
    """Verify a design on the data set's held-out flows, and write its bundle."""
    chosen = dataset.select(column.name for column in trained.columns)
    names = {feature.name for feature in chosen}
    return deliver(
        trained.design,
        trained.columns,
        dataset.held_out(chosen),
        output,
        pick(options, CoreOptions),
        scores=trained.scores,
        supply={feature.name: feature.supply for feature in chosen if feature.supply},
        left_out={name: why for name, why in dataset.left_out.items() if name not in names},
        origin=origin,
        ranking=ranking,
    )


def _as_features(dataset: Dataset, names: Sequence[str]) -> tuple[Feature, ...]:
    if isinstance(names, str) or not names:
        raise ValueError(f"the features must be a list of at least one column, not {names!r}")
    return dataset.select(names)

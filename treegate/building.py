"""The main job: labelled flows in, a verified bundle out."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Unpack

from treegate.delivery import Result, check_ready, deliver
from treegate.flows import DataOptions, Dataset, Feature, Source, load
from treegate.options import BuildOptions, CoreOptions, check_known, pick
from treegate.ranking import Ranking, RankOptions, rank_dataset
from treegate.report.origin import Origin, origin_of
from treegate.scoring import held_out
from treegate.training import Trained, check_options, train
from treegate.updating import features_within, open_reloadable, options_within

log = logging.getLogger(__name__)


def build(
    flows: Source,
    output: str | os.PathLike[str],
    *,
    k: int | Literal["auto"] = "auto",
    features: Sequence[str] | None = None,
    within: str | os.PathLike[str] | None = None,
    **options: Unpack[BuildOptions],
) -> Result:
    """Rank, fit, generate, verify and count LUTs, then write the bundle to the folder `output`.

    The tree takes the best `k` features, or else `features` as given. Every held-out flow is run
    through the Verilog, and the bundle is written only if all verdicts are right. With `within`, a
    reloadable bundle, the tree is fitted to that core's features, formats and capacity.
    """
    check_known(options, BuildOptions)
    if features is not None and (k != "auto" or any(pick(options, RankOptions).values())):
        raise ValueError(
            "--features is taken as given, so it goes with no -k and no ranking option"
        )
    given = {**options, "within": within and Path(within).name}
    running = None if within is None else open_reloadable(within)
    if running is not None:
        if k != "auto" or features is not None or any(pick(options, RankOptions).values()):
            raise ValueError("--within keeps the core's features, so it ranks and takes no others")
        if fixed := sorted(pick(options, CoreOptions).keys() - {"sim"}):
            raise ValueError(
                f"--within keeps the core's hardware, so it takes no --{fixed[0].replace('_', '-')}"
            )
        options.update(options_within(running))  # type: ignore[typeddict-item]
    check_ready(output, check_options(options), pick(options, CoreOptions))
    dataset = load(flows, **pick(options, DataOptions))
    if not dataset.test_flows:
        log.warning("Too few flows to hold any out, so no accuracy is measured")
    asked = {"k": None if k == "auto" else k, "features": features, **given}
    origin, ranking = origin_of("build", flows, asked), None
    if running is not None:
        features = [port.feature for port in running.design.interface.inputs]
    elif features is None:
        ranking = rank_dataset(dataset, k=k, **pick(options, RankOptions))
        features = ranking.top(k)
    trained = train(dataset, _as_features(dataset, features), running, **options)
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
    if trained.running:
        chosen = features_within(dataset, trained.running.interface)
    names = {feature.name for feature in chosen}
    return deliver(
        trained.design,
        trained.columns,
        held_out(trained.design, dataset, chosen),
        output,
        pick(options, CoreOptions),
        trained.running,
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

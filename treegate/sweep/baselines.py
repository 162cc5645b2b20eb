"""What a sweep's cores are compared with: a core on all features, and plain scikit-learn trees."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from treegate.flows import Dataset
from treegate.hwgen.host.cache import cached_result
from treegate.results.points import Baseline, rates_of
from treegate.results.sweep import ALL, PLAIN
from treegate.stages.score import coded, score_model
from treegate.sweep import cache
from treegate.sweep.measuring import Measured
from treegate.sweep.running import Job, Outcomes

log = logging.getLogger(__name__)


def jobs_on_all_features(jobs: Iterable[Job]) -> list[Job]:
    """One for each run, with the first method, model and budget. None of them is routed."""
    return [
        replace(
            job,
            setting=replace(job.setting, k=len(job.ranking.features)),
            options=replace(job.options, timing=False, need_rate=None),
            excused=ValueError,  # such as too many features for the hardware asked for
        )
        for job in _firsts(jobs, "seed", "fold")
    ]


def baselines_of(jobs: Iterable[Job], widest: Sequence[Job], found: Outcomes) -> Iterator[Baseline]:
    """`widest` are the `jobs_on_all_features`. A plain tree is fitted for each run and k too."""
    for job in widest:
        outcome = found[job.key]
        if not isinstance(outcome, Measured):
            log.warning("Skipped the core on all features: %s", outcome)
            continue
        assert outcome.trained.scores
        size = {name: outcome.figures[name] for name in ("leaves", "luts", "slices")}
        yield _baseline(ALL, job, rates_of(outcome.trained.scores) | size)

    log.info("Fitting plain trees")
    named = [(ALL, job) for job in widest]
    named += [(f"k{job.setting.k}", job) for job in _firsts(jobs, "seed", "fold", "k")]
    for name, job in named:
        key = cache.key_of(job.data, job.features)
        fit = partial(_plain_tree, job.dataset, job.features)
        figures = cached_result("plain-trees", key, fit, dict[str, Any])
        yield _baseline(PLAIN + name, job, figures | {"classes": tuple(figures["classes"])})


def _firsts(jobs: Iterable[Job], *axes: str) -> list[Job]:
    """The first job with each combination of these settings."""
    firsts: dict[tuple[int, ...], Job] = {}
    for job in jobs:
        firsts.setdefault(tuple(getattr(job.setting, axis) for axis in axes), job)
    return list(firsts.values())


def _baseline(name: str, job: Job, figures: dict[str, Any]) -> Baseline:
    own = {axis: getattr(job.setting, axis) for axis in ("k", "seed", "fold")}
    held_out = str(job.dataset.split)
    return Baseline(name=name, features=job.features, held_out=held_out, **own, **figures)


def _plain_tree(flows: Dataset, names: Sequence[str]) -> dict[str, Any]:
    """The figures of a tree with scikit-learn's defaults, as plain values."""
    features = flows.select(names)
    rows, labels = flows.training(features), tuple(flows.classes.tolist())
    tree = DecisionTreeClassifier(random_state=flows.seed)
    with np.errstate(all="ignore"):  # its check for infinities sums the rows in float32
        tree.fit(rows.X, rows.y, rows.weight)
        scores = score_model(partial(coded, features), tree.predict, labels, flows, features, rows)
    return rates_of(scores) | {"leaves": int(tree.get_n_leaves()), "luts": None, "slices": None}

"""Filters: each names the candidates to drop and says why. They combine with any selector."""

from collections.abc import Callable, Sequence

import numpy as np

from treegate.rank.sample import Floats, Sample

MOST_GAPS = 0.6
KEPT_IMPORTANCE = 0.99

Dropped = dict[int, str]
Filter = Callable[[Sample, list[int], Sequence[str]], Dropped]


def _missing(sample: Sample, columns: list[int], names: Sequence[str]) -> Dropped:
    share = np.average(np.isnan(sample.values), axis=0, weights=sample.weight)
    return {c: f"missing in {share[c]:.0%} of the flows" for c in columns if share[c] > MOST_GAPS}


def _single_valued(sample: Sample, columns: list[int], names: Sequence[str]) -> Dropped:
    return {column: "has a single value" for column in columns if not sample.codes[column].any()}


def _collinear(sample: Sample, columns: list[int], names: Sequence[str]) -> Dropped:
    """The later of each pair with |r| above 0.95."""
    close = np.abs(sample.correlation[np.ix_(columns, columns)]) > 0.95
    pairs = [(columns[a], columns[b]) for a, b in np.argwhere(np.tril(close, -1))]
    return _twins(sample, pairs, names)


def _correlated(sample: Sample, columns: list[int], names: Sequence[str]) -> Dropped:
    """Of each pair with |r| of 0.9 or more, the one that is more correlated with all features."""
    strength = np.abs(sample.correlation[np.ix_(columns, columns)])
    total = strength.sum(axis=1)
    pairs = [
        (columns[a], columns[b]) if total[a] >= total[b] else (columns[b], columns[a])
        for a, b in np.argwhere(np.triu(strength >= 0.9, 1))
    ]
    return _twins(sample, pairs, names)


def _twins(sample: Sample, pairs: list[tuple[int, int]], names: Sequence[str]) -> Dropped:
    return {
        dropped: f"correlated with {names[twin]} (r = {sample.correlation[dropped, twin]:.3f})"
        for dropped, twin in pairs
    }


def _zero_importance(sample: Sample, columns: list[int], names: Sequence[str]) -> Dropped:
    splits = _lightgbm_splits(sample, columns)
    return {columns[place]: "never used by LightGBM" for place in np.flatnonzero(splits == 0)}


def _low_importance(sample: Sample, columns: list[int], names: Sequence[str]) -> Dropped:
    splits = _lightgbm_splits(sample, columns)
    order = np.argsort(-splits, kind="stable")
    before = np.cumsum(splits[order]) - splits[order]
    reason = f"outside the top {KEPT_IMPORTANCE:.0%} of LightGBM's importance"
    return {columns[place]: reason for place in order[before >= KEPT_IMPORTANCE * splits.sum()]}


def _lightgbm_splits(sample: Sample, columns: list[int]) -> Floats:
    try:
        from lightgbm import LGBMClassifier
    except ImportError:
        raise ValueError("the importance filters need LightGBM: run pip install lightgbm") from None
    # By count, not by weight: a feature that a rare class needs is not an unused one.
    rows = sample.draw(
        sample.count * sample.weight.sum() / sample.count.sum(), 100_000, sample.seed
    )
    # Without the penalty, boosting diverges on a class of a few rows and then stops splitting.
    model = LGBMClassifier(reg_lambda=1, n_jobs=1, random_state=sample.seed, verbose=-1)
    model.fit(sample.codes[columns][:, rows].T, sample.y[rows])
    splits = np.asarray(model.feature_importances_, dtype=float)
    return splits if splits.any() else splits + 1  # too few rows to split say nothing


FILTERS: dict[str, Filter] = {
    "missing": _missing,
    "single-valued": _single_valued,
    "collinear": _collinear,
    "correlated": _correlated,
    "zero-importance": _zero_importance,
    "low-importance": _low_importance,
}


def check_filters(filters: Sequence[str]) -> None:
    for name in filters:
        if name not in FILTERS:
            raise ValueError(f"unknown filter {name!r}: choose from {', '.join(FILTERS)}")


def apply_filters(
    sample: Sample, filters: Sequence[str], required: Sequence[int], names: Sequence[str]
) -> Dropped:
    """Run the filters in the order of `FILTERS`, each on what those before it left."""
    check_filters(filters)
    dropped: Dropped = {}
    for name, run in FILTERS.items():
        columns = [column for column in range(len(names)) if column not in dropped]
        if name in filters and columns:
            found = run(sample, columns, names)
            dropped |= {column: why for column, why in found.items() if column not in required}
    return dropped

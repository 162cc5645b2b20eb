"""Seeded choices of rows, by class. They depend on the labels' order and on nothing else."""

import numpy as np
from numpy.typing import NDArray

UNLABELLED = -1
_STEP = 1 << 22  # Rows at a time: numpy widens the codes to 64 bits as it counts or sorts them.


def class_counts(codes: NDArray[np.int16], classes: int) -> NDArray[np.int64]:
    """The flows of each class. Those without a label are not counted."""
    counts = np.zeros(classes + 1, np.int64)
    for start in range(0, len(codes), _STEP):
        counts += np.bincount(codes[start : start + _STEP] - UNLABELLED, minlength=classes + 1)
    return counts[1:]


def choose(codes: NDArray[np.int16], quotas: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Mark `quotas[c]` random rows of each class c."""
    random = np.random.default_rng(seed)
    chosen = np.zeros(len(codes), bool)
    counts = class_counts(codes, len(quotas))
    for code in np.flatnonzero(quotas):
        marks = np.zeros(counts[code], bool)
        marks[: quotas[code]] = True
        random.shuffle(marks)
        chosen[codes == code] = marks
    return chosen


def hold_out(codes: NDArray[np.int16], share: float, seed: int) -> NDArray[np.bool_]:
    """Mark a share of each class, rounded to whole flows. At least one of each stays unmarked."""
    counts = class_counts(codes, int(codes.max()) + 1)
    wanted = np.floor(counts * share + 0.5).astype(np.int64)
    return choose(codes, np.minimum(wanted, counts - 1).clip(0), seed)


def quotas(counts: NDArray[np.int64], limit: int) -> NDArray[np.int64]:
    """Share out `limit` rows: a quarter evenly, which keeps rare classes, and the rest by size.

    Every class gets a row, even where that passes the limit.
    """
    if counts.sum() <= limit:
        return counts
    even = counts.clip(max=max(1, limit // (4 * int(np.count_nonzero(counts)))))
    rest = counts - even
    by_size = np.cumsum(rest) * max(0, limit - even.sum()) // max(1, rest.sum())
    return np.asarray(even + np.diff(by_size, prepend=0))

"""Codes for a text feature, in an order in which one threshold takes a useful set of them.

Categories that go with the same class, equally surely, form a *band* of neighbouring codes. A
frequent category is a band by itself. Trees are cut only between bands.

A band that a flow's own label helped to choose would flatter the feature: serial numbers would
look perfect. So in training, each flow has the band that the *other* folds give its category.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Numbers = NDArray[np.intp]

FOLDS = 10
# A category with this many flows is placed by all of them, since one flow hardly sways it.
_FREQUENT_FLOWS, _MOST_FREQUENT = 100, 256
# Of so few categories, the rare ones too are bands by themselves, placed without any label.
_FEW_CATEGORIES = 32
# The shares of its main class at which a category goes to a surer band.
_SURENESS = (0.6, 0.75, 0.9, 0.97, 0.995)
_GRADES = len(_SURENESS) + 1


@dataclass(frozen=True)
class Coding:
    """`order` lists the old codes by their new ones, and `steps` the first new code of each band.

    `seen` is, for each training row, the first code of the band that it is to be learnt in.
    The code after the last, for unseen text, stays where it was.
    """

    order: Numbers
    steps: NDArray[np.float64]
    seen: NDArray[np.float64]


def needs_folds(codes: Numbers, flows: Numbers, categories: int) -> NDArray[np.bool_]:
    """The rows whose band depends on their fold. `flows` counts the flows seen of each row."""
    return np.asarray(_is_pooled(np.bincount(codes, flows, categories))[codes])


def order_categories(
    codes: Numbers,
    categories: int,
    y: Numbers,
    weights: NDArray[np.float64],
    flows: Numbers,
    fold: Numbers,
) -> Coding:
    """Learn the order from training rows. Their `codes` go by frequency, the commonest first."""
    shape = categories, int(y.max()) + 1
    # Bands are sorted by key: the grades, then rare categories by themselves, then unseen ones.
    unplaced_key = shape[1] * _GRADES
    unseen_key = unplaced_key + 1

    def keys_by(rows: NDArray[np.bool_]) -> Numbers:
        by_class = csr_array((weights[rows], (codes[rows], y[rows])), shape)
        seen = np.bincount(codes[rows], flows[rows], categories)
        main, total = by_class.argmax(axis=1), by_class.sum(axis=1)
        share = by_class.max(axis=1).toarray() / np.where(total > 0, total, 1)
        grade = np.searchsorted(_SURENESS, (share * seen + 0.5) / (seen + 1))
        # The grades of every other class run backwards, so that two classes make one slope.
        key = main * _GRADES + np.where(main % 2, grade, _GRADES - 1 - grade)
        return np.where(seen > 0, key, unseen_key)

    counts = np.bincount(codes, flows, categories)
    pooled, key = _is_pooled(counts), keys_by(np.ones(len(codes), dtype=bool))
    key[~pooled & ~_is_frequent(counts)] = unplaced_key
    # Within a key, the pooled band comes first. Its number is a multiple of `span`.
    span = categories + 1
    band = key * span + np.where(pooled, 0, np.arange(1, span))
    order = np.argsort(band, kind="stable")

    learnt_in = band[codes]
    for number in np.unique(fold[pooled[codes]]):
        here = (fold == number) & pooled[codes]
        learnt_in[here] = keys_by(fold != number)[codes[here]] * span
    first_codes = np.searchsorted(band[order], [*band, unseen_key * span])
    seen = np.searchsorted(band[order], learnt_in)
    return Coding(order, np.unique(first_codes).astype(np.float64), seen.astype(np.float64))


def _is_frequent(counts: NDArray[np.number]) -> NDArray[np.bool_]:
    return (counts >= _FREQUENT_FLOWS) & (np.arange(len(counts)) < _MOST_FREQUENT)


def _is_pooled(counts: NDArray[np.number]) -> NDArray[np.bool_]:
    return np.asarray(~_is_frequent(counts) & (len(counts) > _FEW_CATEGORIES))

"""The flows as ranking and fitting see them: text in bands, and nothing that a route changes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from treegate.flows import Feature, Rows
from treegate.hwgen.fit import categories
from treegate.hwgen.fit.routes import steady_steps
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.tiles import tiled

type Steps = NDArray[np.float64] | None

# TCP's flags and IP's type of service are one byte each.
BYTE_BITS = 8
_BYTE = (1 << BYTE_BITS) - 1


@dataclass(frozen=True)
class View:
    """What to learn from, and the way back from its trees to trees on real flows.

    Attributes:
        features: With each text feature's categories in their new order.
        coded: The real flows, with those codes.
        seen: The rows to learn from.
        steps: For each feature, the only values that may be the first to go right; None for any.
        low_bits: For each feature whose top bits are hidden, by its place: how many are seen.
    """

    features: tuple[Feature, ...]
    coded: Rows
    seen: Rows
    steps: list[Steps]
    low_bits: dict[int, int]

    def for_real_flows(self, trees: Trees) -> Trees:
        for feature, bits in self.low_bits.items():
            trees = tuple(tiled(tree, feature, bits, BYTE_BITS) for tree in trees)
        return trees


def view_of(
    rows: Rows,
    features: Sequence[Feature],
    seed: int,
    *,
    merged: bool,
    recode: bool = True,
) -> View:
    """The view of training rows. They are `merged` if a weight counts equal flows.

    With `recode`, categories get a new order.
    """
    texts = [at for at, feature in enumerate(features) if recode and feature.kind == "category"]
    flows = np.round(rows.weight).clip(1) if merged else np.ones(len(rows.y))
    rows, flows, fold = _dealt(rows, flows.astype(np.intp), features, texts, seed)
    routed = [at for at, feature in enumerate(features) if _varies_by_route(feature)]
    coded, seen = (rows.X.copy() if changed else rows.X for changed in (texts, texts + routed))
    features, low_bits = list(features), {}
    steps: list[Steps] = [None] * len(features)
    for at in texts:
        old, names = rows.X[:, at].astype(np.intp), features[at].categories
        coding = categories.order_categories(old, len(names), rows.y, rows.weight, flows, fold)
        features[at] = replace(features[at], categories=tuple(names[n] for n in coding.order))
        coded[:, at], seen[:, at] = np.argsort(coding.order)[old], coding.seen
        steps[at] = coding.steps
    for at in routed:
        values, ecn_bits = rows.X[:, at], features[at].ecn_bits
        if ecn_bits > _BYTE // 2:
            low_bits[at] = (_BYTE & ~ecn_bits).bit_length()
            seen[:, at] = values.clip(0, _BYTE) % (1 << low_bits[at])
            continue
        subclass = rows.y if rows.subclass is None else rows.subclass
        allowed = (
            np.arange(ecn_bits + 1, _BYTE, ecn_bits + 1, dtype=np.float64)
            if ecn_bits
            else steady_steps(values, subclass, rows.weight)
        )
        step_below = np.append(0, allowed)[np.searchsorted(allowed, values, side="right")]
        seen[:, at], steps[at] = np.where(np.isnan(values), np.nan, step_below), allowed
    return View(tuple(features), replace(rows, X=coded), replace(rows, X=seen), steps, low_bits)


def _varies_by_route(feature: Feature) -> bool:
    if feature.behaviour == "ttl":
        return feature.kind != "category"
    return bool(feature.ecn_bits) and feature.kind == "integer"


def _dealt(
    rows: Rows, flows: NDArray[np.intp], features: Sequence[Feature], texts: list[int], seed: int
) -> tuple[Rows, NDArray[np.intp], NDArray[np.intp]]:
    """Rows, their flows and their folds. A row is parted among the folds where that matters."""
    parted = np.zeros(len(flows), dtype=bool)
    for at in texts:
        codes = rows.X[:, at].astype(np.intp)
        parted |= categories.needs_folds(codes, flows, len(features[at].categories))
    fold = np.zeros(len(flows), dtype=np.intp)
    if rows.fold is not None or not parted.any():
        return rows, flows, fold if rows.fold is None else rows.fold
    chances = np.full(categories.FOLDS, 1 / categories.FOLDS)
    dealt = np.random.default_rng(seed).multinomial(flows[parted], chances)
    places, folds = np.nonzero(dealt)
    source = np.append(np.flatnonzero(~parted), np.flatnonzero(parted)[places])
    shared = np.append(flows[~parted], dealt[places, folds])
    columns = {field.name: getattr(rows, field.name) for field in fields(rows)}
    taken = Rows(**{name: each[source] for name, each in columns.items() if each is not None})
    weight = taken.weight * shared / flows[source]
    return replace(taken, weight=weight), shared, np.append(fold[~parted], folds)

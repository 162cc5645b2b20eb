"""A tree's LUTs without synthesis. bench/estimator.py calibrates the weight of each term."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.cost.model import comparator_luts, node_luts
from treegate.hwgen.logic.decisions import what_paths_settle
from treegate.hwgen.logic.network import rough_luts
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel
from treegate.hwgen.model.tiles import untiled
from treegate.hwgen.model.tree import LEAF

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
# A comparison of this few bits fits into its multiplexer's LUT. Bits past the second number are
# mostly leading zeros, and a feature's comparators share the tests for those.
_FREE_BITS, _OWN_BITS = 3, 7


@cache
def weights(lut_size: int) -> Mapping[str, float]:
    """The LUTs for one of each term that `count_terms` counts."""
    return dict(json.loads(COEFFICIENTS.read_text())[f"lut{lut_size}"])


def estimate_luts(model: IntegerModel | IntegerEnsemble, lut_size: int) -> int:
    """About what synthesis finds in the tree's core, with the default pipeline."""
    if isinstance(model, IntegerEnsemble):
        raise ValueError(
            "the LUT estimator knows single trees only, not a forest or a boosted model"
        )
    terms = count_terms(model, lut_size)
    luts = sum(weights(lut_size)[term] * count for term, count in terms.items())
    return max(round(luts), int(any(terms.values())))


def count_terms(model: IntegerModel, lut_size: int) -> dict[str, float]:
    priced, port_bits = _by_feature(untiled(model)).sum(axis=0)
    rough = rough_luts(model, lut_size)
    return {"rough_luts": rough, "priced_luts": priced, "port_bits": port_bits}


def feature_shares(model: IntegerModel, lut_size: int) -> NDArray[np.float64]:
    """The share of the core's LUTs that each feature's tests and comparators take."""
    weight = weights(lut_size)
    luts = _by_feature(untiled(model)) @ [weight["priced_luts"], weight["port_bits"]]
    return np.asarray(luts / (luts.sum() or 1))


def _by_feature(model: IntegerModel) -> NDArray[np.float64]:
    """A row for each feature: its LUTs at fitting's prices, and the port's bits that are read."""
    open_bits, _ = what_paths_settle(model)
    terms = np.zeros((len(model.inputs), 2))
    in_doubt: dict[tuple[int, int], int] = {}
    for node in _distinct_tests(model):
        test = model.feature[node], model.bound[node]
        in_doubt[test] = max(in_doubt.get(test, 0), open_bits[node])
        terms[model.feature[node], 0] += node_luts(model.classes)
    read, costs = [0] * len(model.inputs), comparator_luts(np.arange(_OWN_BITS))
    for (feature, bound), top in in_doubt.items():
        lowest, highest = model.inputs[feature].ends
        limit = bound + 1 - lowest
        # Outside the port's range, it only tests the missing flag.
        ignored = (limit & -limit).bit_length() - 1 if lowest <= bound < highest else top
        terms[feature, 0] += costs[max(min(top - ignored, _OWN_BITS) - _FREE_BITS, 0)]
        in_doubt_mask, ignored_mask = (1 << top) - 1, (1 << ignored) - 1
        read[feature] |= in_doubt_mask & ~ignored_mask
    terms[:, 1] = [bits.bit_count() for bits in read]
    return terms


def _distinct_tests(model: IntegerModel) -> list[int]:
    """A node for each test that is left when equal subtrees are merged."""
    tests: dict[tuple[int, int, int, int], int] = {}
    same = [~verdict for verdict in model.verdict]
    for node in reversed(range(len(same))):
        if model.left[node] != LEAF:
            left, right = same[model.left[node]], same[model.right[node]]
            test = model.feature[node], model.bound[node], left, right
            same[node] = left if left == right else tests.setdefault(test, node)
    return list(tests.values())

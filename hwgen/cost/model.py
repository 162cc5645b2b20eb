"""What the parts of a tree cost in LUTs. bench/estimator.py calibrates the prices.

Fitting weighs a tree by the terms that it can count while it searches, at the prices for LUT6s.
The estimator adds the others, which need the finished tree and its ports.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.cost.terms import count_terms
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel, class_width

COEFFICIENTS = Path(__file__).with_name("coefficients.json")


@cache
def prices(lut_size: int = 6) -> Mapping[str, float]:
    """The LUTs for one of each term that `count_terms` counts."""
    return dict(json.loads(COEFFICIENTS.read_text())[f"lut{lut_size}"])


def comparator_luts(bits: NDArray[np.intp]) -> NDArray[np.float64]:
    """One distinct comparator, by the significant bits of its constant."""
    return prices()["comparators"] + prices()["comparator_bits"] * bits


def node_luts(classes: int) -> float:
    """The multiplexers of one test."""
    return prices()["tests"] + prices()["test_class_bits"] * (class_width(classes) - 1)


def luts_by_feature(model: IntegerModel | IntegerEnsemble, lut_size: int) -> list[float]:
    """The estimated LUTs of each feature's tests and comparators."""
    if isinstance(model, IntegerEnsemble):
        raise ValueError(
            "the LUT estimator knows single trees only, not a forest or a boosted model"
        )
    price = prices(lut_size)
    return [sum(price[term] * counts[term] for term in price) for counts in count_terms(model)]


def estimate_luts(model: IntegerModel | IntegerEnsemble, lut_size: int) -> int:
    """About what synthesis finds in the tree's core, with the default pipeline."""
    shares = luts_by_feature(model, lut_size)
    return max(round(sum(shares)), int(any(shares)))

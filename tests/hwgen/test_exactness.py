"""`core(encode(row)) == model.predict(row)`, over random trees, formats and edge values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from support.logic import run_logic
from treegate.hwgen.importers.folding import fold
from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.logic.network import map_logic
from treegate.hwgen.model.ensemble import model_of
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.integer import on_ports
from treegate.hwgen.model.quantize import choose_inputs, describe_values, thresholds_of
from treegate.hwgen.model.tree import class_indices

DRAWS = {
    "flag": lambda r, n: r.integers(0, 2, n),
    "byte": lambda r, n: r.integers(0, 256, n),
    "signed": lambda r, n: r.integers(-130, 130, n),
    "near 2^24": lambda r, n: r.integers(2**24 - 20, 2**24 + 20, n),
    "counter": lambda r, n: np.floor(2 ** r.uniform(0, 63.9, n)),
    "signed counter": lambda r, n: np.floor(2 ** r.uniform(0, 62, n)) * r.choice([-1, 1], n),
    "huge": lambda r, n: np.floor(10 ** r.uniform(0, 30, n)),
    "unit": lambda r, n: r.random(n),
    "quarters": lambda r, n: r.integers(-8, 8, n) / 4 + 0.125,
    "spread": lambda r, n: 10 ** r.uniform(-6, 9, n) * r.choice([-1, 1], n),
}
FEATURES = st.lists(
    st.tuples(st.sampled_from(sorted(DRAWS)), st.booleans(), st.sampled_from([None, "data"])),
    min_size=1,
    max_size=3,
)


def edge_values(column, thresholds):
    """Each threshold's neighbours as float32, float64 and integer, and values past every port."""
    at = np.clip([*thresholds, 0.0, column.low, column.high], -FLOAT32_MAX, FLOAT32_MAX)
    single = at.astype(np.float32)
    with np.errstate(over="ignore"):
        near = [at, single, *(np.nextafter(single, np.float32(way)) for way in (-np.inf, np.inf))]
    halves = [(near[1].astype(float) + side) / 2 for side in near[2:]]
    values = np.concatenate([*near, *halves, [-0.0, 1e12, -1e12, FLOAT32_MAX, -FLOAT32_MAX]])
    values = np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])
    if column.kind == "integer":
        values = np.concatenate([np.floor(values) + step for step in (-1, 0, 1)])
    return np.append(np.clip(values, -FLOAT32_MAX, FLOAT32_MAX), [np.nan] * 5 * column.gaps)


@pytest.mark.slow
@settings(max_examples=60)
@given(
    FEATURES,
    st.integers(2, 9),
    st.sampled_from([DecisionTreeClassifier, ExtraTreeClassifier, ExtraTreesClassifier]),
    st.booleans(),
    st.sampled_from([3, 4, 6]),
    st.integers(0, 2**31),
)
def test_logic_equals_the_model(features, classes, kind, cheap, lut_size, seed):
    random = np.random.default_rng(seed)
    X = np.stack([DRAWS[name](random, 40) for name, *_ in features], axis=1).astype(float)
    X[(random.random(X.shape) < 0.2) & [gaps for _, gaps, _ in features]] = np.nan
    y = random.integers(0, classes, len(X))
    size = {"n_estimators": 3, "max_depth": 4} if kind is ExtraTreesClassifier else {}
    with np.errstate(all="ignore"):
        original = kind(random_state=seed, **size).fit(X, y)
    columns = [describe_values(f"f{n}", X[:, n], f[2]) for n, f in enumerate(features)]
    wanted = class_indices(original, X)
    trees = fold(import_model(original), columns, {}).for_hardware(X, wanted, cheap)
    model = model_of(trees, original.classes_, len(columns))

    logic = map_logic(on_ports(trees, choose_inputs(columns, *trees)), lut_size)
    assert all(len(lut.inputs) <= lut_size for lut in logic.luts.values())
    assert np.array_equal(run_logic(logic, X), wanted)

    rows = X[random.integers(0, len(X), 4000)]
    for n, column in enumerate(columns):
        edges = random.choice(edge_values(column, thresholds_of(n, trees)), len(rows))
        rows[:, n] = np.where(random.random(len(rows)) < 0.5, edges, rows[:, n])
    oracle = model if cheap or size else original
    assert np.array_equal(run_logic(logic, rows), class_indices(oracle, rows))

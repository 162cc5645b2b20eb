import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.model.formats import last_integer_left
from treegate.hwgen.model.names import RESERVED, check_identifier, identifiers
from treegate.hwgen.model.ports import FixedInput, Float32Input, IntegerInput
from treegate.hwgen.model.quantize import Column, choose_format, choose_inputs
from treegate.hwgen.model.tree import from_sklearn


@given(st.floats(-(2.0**64), 2.0**64))
def test_the_last_integer_left_is_scikit_learns(threshold):
    last = last_integer_left(threshold)
    assert float(np.float32(float(last))) <= threshold < float(np.float32(float(last + 1)))


@pytest.mark.parametrize(
    ("port", "values", "words"),
    [
        (IntegerInput("x", "x", 64), [2.0**64, 2.0**63, -1], [2**64 - 1, 2**63, 0]),
        (IntegerInput("x", "x", 8, True), [-129, -1, 128], [0x80, 0xFF, 0x7F]),
        (FixedInput("x", "x", 6, True, 2), [-0.1, 0.99, 100], [0x3F, 3, 31]),
        (Float32Input("x", "x", 32), [1.0, -0.0, np.inf], [0x3F800000, 1 << 31, 0x7F7FFFFF]),
    ],
)  # fmt: skip
def test_encoding(port, values, words):
    assert port.encode(np.array(values, dtype=float)).tolist() == words


@pytest.mark.parametrize(
    ("known", "width"),
    [
        ({}, 32),
        ({"layout_width": 16}, 16),
        ({"layout_width": 8}, 32),
        ({"layout_width": 16, "width": 12}, 12),
        ({"width": "data"}, 10),
        ({"high": 2.0**40}, 64),
    ],
)
def test_an_integer_ports_width(known, width):
    column = Column(**{"name": "x", "kind": "integer", "low": 0, "high": 1000} | known)
    assert choose_format(column, [99.5]).width == width


def test_a_threshold_outside_a_declared_width_is_refused():
    with pytest.raises(ValueError, match=r"'x' is declared 8 bits.*needs 9"):
        choose_format(Column("x", "integer", 0, 1000, width=8), [255.5])


@given(st.lists(st.text(max_size=6) | st.sampled_from(["a", "a_2", "A", "reg", "f_reg_in"])))
def test_identifiers_are_legal_and_distinct(names):
    found = identifiers(names)
    assert len(set(found) - RESERVED) == len(names)
    for name in found:
        check_identifier(name, "a port")


@pytest.mark.parametrize(
    ("array", "value", "cause"),
    [
        ("children_left", 0, "do not form a tree"),
        ("children_right", 1 << 40, "do not form a tree"),
        ("feature", 7, "feature that it does not have"),
        ("threshold", np.nan, "not a number"),
    ],
)
def test_a_damaged_tree_is_refused_before_it_predicts(array, value, cause):
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    getattr(model.tree_, array)[0] = value
    with pytest.raises(ValueError, match=cause):
        from_sklearn(model)


def test_no_port_is_named_with_a_reserved_word_of_vhdl():
    assert identifiers(["Signal", "type", "label"]) == ["f_signal_in", "f_type_in", "f_label_in"]
    check_identifier("signal", "a stored bundle's port")


@pytest.mark.parametrize(
    ("count", "first_right", "reloadable", "kept"),
    [
        (40, None, False, 0),
        (5, None, False, 0),
        (40, 3, False, 3),
        (5, 3, False, 5),
        (40, 3, True, 40),
    ],
)
def test_a_port_keeps_only_the_categories_that_it_needs(count, first_right, reloadable, kept):
    codes, people = np.arange(count), tuple(f"user{n}@example.org" for n in range(count))
    model = DecisionTreeClassifier().fit(codes[:, None], codes >= (first_right or 0))
    column = Column("sender", "category", 0, count - 1, categories=people)
    (port,) = choose_inputs([column], from_sklearn(model), reloadable=reloadable)
    assert port.categories == people[:kept]
    coded = port.code(pd.Series(people))
    assert np.array_equal(model.predict(coded[:, None]), model.predict(codes[:, None]))

import sys

import numpy as np
import pandas as pd
import pytest

from treegate.rank import FilterSelector


def dropped(X, y, *filters):
    return FilterSelector(filters=filters).fit(X, y).dropped_


def test_missing_and_single_valued(rows):
    X, y = rows
    X[:420, 0], X[:300, 3], X[300:, 3] = np.nan, np.nan, 1
    assert dropped(X, y, "missing") == {0: "missing in 70% of the flows", 5: "has a single value"}
    assert dropped(X, y, "single-valued") == {5: "has a single value"}


def test_both_correlation_filters_together_leave_one_of_a_pair(rows):
    assert dropped(*rows, "correlated", "collinear") == {
        2: "correlated with 1 (r = 1.000)",
        5: "has a single value",
    }


def test_correlated_drops_the_member_that_is_closer_to_all_others():
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    assert list(dropped(np.column_stack([a, a + b / 3, b]), a > 0, "correlated")) == [1]
    assert list(dropped(np.column_stack([a + b / 3, a, b]), a > 0, "correlated")) == [0]


@pytest.mark.parametrize("name", ["zero-importance", "low-importance"])
def test_importance_filters_drop_what_lightgbm_does_not_use(name, rows):
    found = dropped(*rows, name)
    assert {2, 5} <= found.keys()
    assert not {1, 4} & found.keys()


def test_says_how_to_install_lightgbm(rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ValueError, match="pip install lightgbm"):
        dropped(*rows, "low-importance")


@pytest.mark.slow
def test_collinear_drops_the_published_eight(shared):
    flows = pd.read_csv(shared / "data/unsw_nb15.csv.gz")
    X = flows.drop(columns=["id", "rate", "label"]).select_dtypes("number")
    selector = FilterSelector(k=1, filters=["collinear"]).fit(X, flows["label"])
    assert set(X.columns[list(selector.dropped_)]) == {
        *("sbytes", "dbytes", "sloss", "dloss", "dwin"),
        *("ct_src_dport_ltm", "ct_ftp_cmd", "ct_srv_dst"),
    }

import json

import numpy as np
import pandas as pd
import pytest

from treegate import compare, rank_features, synthetic
from treegate.options import MODELS
from treegate.results.comparison import METRICS
from treegate.stages import compare as comparison

pytestmark = pytest.mark.filterwarnings("error")

OPTIONS = {"label": "label", "keep": ["service"]}


def flows(labels, rows=300):
    """The label follows `service`; `size` is noise with gaps and infinities, and so is its copy."""
    random = np.random.default_rng(0)
    kind = random.integers(0, len(labels), rows)
    size = random.choice([1.5, 2, 7, np.nan, np.inf], rows)
    service = np.array(["dns", "http", "ssh"])[kind]
    columns = {"size": size, "copy": size, "service": service, "label": np.array(labels)[kind]}
    return pd.DataFrame(columns)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [["attack", "benign"], [0, 2, 5]])
def test_scores_each_selection_with_six_models(labels):
    result = compare(flows(labels), **OPTIONS, methods=["anova", "missing+collinear"])
    assert result.selections == {
        "all": ("size", "copy", "service"),
        "anova": ("service",),
        "missing+collinear": ("service", "size"),
    }
    assert result.table["model"].tolist() == list(MODELS) * 3
    assert (result.table.query("selection == 'anova'")[list(METRICS)] == 1).all(axis=None)
    assert json.loads(json.dumps(result.to_dict()))["table"][6]["k"] == 1


def test_two_classes_are_scored_on_the_attack():
    training, test = flows(["attack", "benign"]), flows(["attack", "benign"], 40)
    test["service"] = "dns"  # every test flow now looks like an attack
    table = compare(training, test=test, **OPTIONS, methods=[], models=["tree"]).table
    assert table["recall"].item() == 1
    assert table["precision"].item() == pytest.approx((test["label"] == "attack").mean())


def test_a_class_that_training_lacks_counts_as_missed():
    training, test = flows(["a", "b"]), flows(["a", "b", "c"], 60)
    table = compare(training, test=test, **OPTIONS, methods=[], models=["tree"]).table
    assert table["accuracy"].item() == pytest.approx((test["label"] != "c").mean())


@pytest.mark.parametrize(("same_route", "best"), [(False, "IN_PKTS"), (True, "MIN_TTL")])
def test_forward_selects_what_rank_does(same_route, best):
    """One hop tells the classes apart without fail, but on another route it would not."""
    is_attack = np.arange(400) % 2
    packets = 1 + 9 * (is_attack ^ (np.arange(400) % 11 == 0))
    table = synthetic(400)[["PROTOCOL", "TCP_FLAGS", "OUT_PKTS"]]
    table = table.assign(MIN_TTL=63 - is_attack, IN_PKTS=packets, Label=is_attack)
    options = {"label": "Label", "k": 1, "same_route": same_route}
    compared = compare(table, **options, methods=["forward"], models=["tree"])
    assert compared.selections["forward"] == rank_features(table, **options).top(1) == (best,)


def test_without_lightgbm_the_default_leaves_out_its_filters(monkeypatch, caplog):
    assert "low-importance" in comparison.default_methods()
    monkeypatch.setattr(comparison, "find_spec", lambda name: None)
    assert not any("importance" in name for name in comparison.default_methods())
    assert "pip install" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["odd"]}, "unknown method"),
        ({"methods": ["chi2+odd"]}, "unknown filter"),
        ({"models": ["odd"]}, "unknown model"),
        ({"k": 4}, "only 3 feature"),
        ({"rows": 0}, "one row"),
    ],
)
def test_refuses_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        compare(flows([0, 1]), **OPTIONS, **options)

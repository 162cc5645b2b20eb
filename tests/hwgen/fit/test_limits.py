import numpy as np
import pytest

from treegate import LutTreeClassifier
from treegate.hwgen.fit.binning import bin_rows
from treegate.hwgen.fit.folds import Folds
from treegate.hwgen.fit.goals import GoalError

pytestmark = pytest.mark.slow

NAMES = np.array(["benign", "dos", "scan", "exfil"])


def flows(rows=8000, seed=0):
    """Two attacks lie past a blurred diagonal. A third is rare, and shows in the last column."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 64, (rows, 3)).astype(float)
    attack = X[:, 0] + X[:, 1] + random.normal(0, 4, rows) > 66
    y = attack * (1 + (X[:, 0] > X[:, 1]))
    y[: rows // 400], X[: rows // 400, 2] = 3, 99
    return X, NAMES[y]


def fitted(X, y, subclasses=None, flows=None, **options):
    model = LutTreeClassifier(effort=0.05, benign="benign", **options)
    return model.fit(X, y, subclasses=subclasses, flows=flows)


def leaves(trees):
    return sum(tree.leaves for tree in trees)


def recall(model, name):
    X, y = flows(60_000, seed=1)
    return np.mean(model.predict(X[y == name]) == name)


@pytest.mark.parametrize("budget", [None, 12])
def test_a_cap_holds_on_new_flows_of_many_classes(budget):
    model = fitted(*flows(), max_false_alarms=0.01, max_luts=budget, count_luts=leaves)
    assert 0.002 < 1 - recall(model, "benign") <= 0.01
    assert model.score(*flows(seed=1)) > 0.8
    assert model.model_.get_n_leaves() <= (budget or 1000)


def test_a_loose_cap_costs_no_accuracy():
    model = fitted(*flows(), max_false_alarms=0.5)
    assert model.score(*flows(seed=1)) > 0.92


def test_a_cap_does_not_wipe_out_attacks_that_lie_between_benign_flows():
    random = np.random.default_rng(0)
    X = random.integers(0, 64, (8000, 2))
    attack = (X[:, 0] + random.normal(0, 1, 8000) > 31.5) ^ (X[:, 1] > 31)
    model = fitted(X, np.where(attack, "attack", "benign"), max_false_alarms=0.01)
    assert np.mean(model.predict(X[attack]) == "attack") > 0.85


def test_a_least_recall_holds_on_new_flows():
    assert recall(fitted(*flows()), "scan") < 0.97
    assert recall(fitted(*flows(), min_recall={"scan": 0.985}), "scan") >= 0.98


def test_a_budget_keeps_a_rare_class_that_is_cheap():
    # A count of leaves leaves the ports out, so they are given a width that costs nothing.
    model = fitted(*flows(), max_luts=8, count_luts=leaves, widths=[6, 6, 6])
    assert model.model_.get_n_leaves() <= 8
    assert recall(model, "exfil") == 1


def test_a_least_accuracy_keeps_a_rare_class_that_is_cheap():
    assert recall(fitted(*flows(), min_accuracy=0.8), "exfil") == 1


@pytest.mark.parametrize("options", [{}, {"min_recall": 0.7}])
def test_a_rare_kind_of_attack_stays_when_attacks_are_one_class(options):
    X, kinds = flows()
    y = np.where(kinds == "benign", "benign", "attack")
    model = fitted(X, y, kinds, max_luts=10, count_luts=leaves, **options)
    assert (model.predict(X[kinds == "exfil"]) == "attack").all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_recall": 0.999}, r"no tree|no useful tree"),
        ({"min_recall": {"dos": 0.999}, "max_false_alarms": 0.001}, "false alarms|'dos'"),
    ],
)
def test_limits_out_of_reach(options, cause):
    with pytest.raises(GoalError, match=cause):
        fitted(*flows(3000), **options)


def test_a_recall_for_an_unknown_class_is_no_goal():
    with pytest.raises(ValueError, match="names 'worm'") as raised:
        fitted(*flows(500), min_recall={"worm": 0.5})
    assert raised.type is ValueError


def test_a_flow_of_several_rows_is_a_false_alarm_if_any_is_flagged():
    def by_flow(rows, seed):
        X, y = flows(rows, seed)
        order = np.argsort(y, kind="stable")
        return X[order], y[order], np.arange(rows) // 4

    X, y, flow = by_flow(12_000, 0)
    model = LutTreeClassifier(effort=0.05, max_false_alarms=0.04)
    model.fit(X, y, np.full(len(y), 0.25), flows=flow)
    X, y, flow = by_flow(60_000, 1)
    flagged = np.unique(flow[(y == "benign") & (model.predict(X) != "benign")])
    assert 0.01 < len(flagged) / len(np.unique(flow[y == "benign"])) <= 0.04


def test_a_group_falls_in_one_fold():
    X, y, weights = np.arange(600.0)[:, None], np.arange(600) % 2, np.ones(600)
    groups = np.arange(600) // 200
    binning = bin_rows(X, y, weights, 2)
    dealt = Folds(binning, weights, np.random.default_rng(0), groups=groups)
    held = [set(groups[dealt.weights(split.held)[binning.merged] > 0]) for split in dealt.splits]
    assert sorted(map(list, held)) == [[0], [1], [2]]


def test_the_trade_off_foretells_what_a_cap_costs():
    now, *lower = fitted(*flows()).trade_off_
    assert now.false_alarms > 0.03 > 0.005 > lower[-1].false_alarms
    foretold = next(point for point in lower if point.cap <= 0.01)
    capped = fitted(*flows(), max_false_alarms=0.01)
    assert capped.score(*flows(seed=1)) == pytest.approx(foretold.accuracy, abs=0.03)
    assert capped.trade_off_ == ()

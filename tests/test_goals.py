"""Goals, routes and categories, from the flows to the trained design. Nothing is synthesized."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import treegate
from treegate.flows import load
from treegate.hwgen.fit.goals import GoalError
from treegate.hwgen.model.needs import Need, needs_of
from treegate.options import RankOptions, TrainOptions
from treegate.results.tradeoff import offers
from treegate.stages.goals import missed_goals
from treegate.stages.rank import rank_dataset
from treegate.stages.train import train

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick_search(monkeypatch):
    quick = partial(treegate.LutTreeClassifier, effort=0.1)
    monkeypatch.setattr("treegate.stages.fit.LutTreeClassifier", quick)


def trained_on(dataset, **options):
    return train(dataset, dataset.features, TrainOptions(**options))


def verdicts(design, flows):
    return design.verdicts(design.interface.code(flows))


def attacks(rows=2000, seed=0, shift=0):
    random = np.random.default_rng(seed)
    size, z = random.integers(0, 100, (2, rows))
    label = np.where(size + random.normal(0, 6, rows) > 60, "dos", "benign").astype(object)
    label[:30], z[:30] = "exfil", 250
    return pd.DataFrame({"size": size + shift, "z": z, "label": label})


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "probe.toml").write_text(
        'title = "Probe"\nlabel = "label"\n[columns]\nlabel = { role = "label" }\n'
        'ttl = { behaviour = "ttl" }\nflags = { behaviour = "tcp-flags" }\n'
    )
    return tmp_path / "probe.toml"


def routed(rows=1500):
    """The hop count and ECN give attacks away, but so do the initial TTL and the SYN flag."""
    random = np.random.default_rng(0)
    far, syn = random.random((2, rows)) < 0.3
    attack = far | syn
    ttl = np.where(far, 254, np.where(attack, 64, 63))
    flags = np.where(syn, 2, 24) | np.where(attack, 0, 0xC0)
    return pd.DataFrame({"ttl": ttl, "flags": flags, "label": np.where(attack, "scan", "benign")})


def test_no_verdict_depends_on_the_route(layout):
    flows = routed()
    trained = trained_on(load(flows, layout=layout, keep=["ttl", "flags"]))
    assert trained.scores.accuracy == 1
    before = verdicts(trained.design, flows)
    for hops, ecn in (1, 0x40), (2, 0x80), (3, 0xC0):
        moved = flows.assign(ttl=flows.ttl - hops, flags=flows["flags"] ^ ecn)
        assert np.array_equal(verdicts(trained.design, moved), before)
    assert needs_of(trained.design.integer_model)[1] == Need(None, 6, masked=True)


def test_on_the_same_route_a_core_may_use_everything(layout):
    trained = trained_on(load(routed(), layout=layout, keep=["ttl", "flags"], same_route=True))
    assert trained.design.trees[0].leaves == 2


@pytest.mark.parametrize(("values", "rows", "least"), [(20, 3000, 0.92), (900, 9000, 0.92)])
def test_categories_are_sets(values, rows, least):
    random = np.random.default_rng(0)
    name, serial = random.integers(0, values, rows), random.integers(0, rows // 2, rows)
    label = random.integers(0, 3, values)[name]
    label = np.where(random.random(rows) < 0.05, (label + 1) % 3, label)
    flows = pd.DataFrame(
        {"kind": [f"k{n}x" for n in name], "noise": [f"s{n}x" for n in serial], "label": label}
    )
    dataset = load(flows, keep=["noise"])
    ranking = rank_dataset(dataset, "auto", RankOptions())
    trained = trained_on(dataset)
    assert ranking.top("auto") == ("kind",)
    assert trained.scores.accuracy > least
    assert ranking.accuracy[1] == pytest.approx(trained.scores.accuracy, abs=0.03)
    assert trained.design.trees[0].leaves <= 4


def test_each_merged_attack_has_its_detection_and_lower_rates_their_price():
    trained = trained_on(load(attacks(), benign="benign"))
    assert trained.scores.merged["exfil"] == [3, 3]
    assert trained.scores.detection["dos"] > 0.85
    assert all(offer.cap < trained.trade_off[0].false_alarms for offer in offers(trained.trade_off))
    assert offers(trained.trade_off)[0].accuracy_lost > 0


def test_a_counter_needs_only_the_bits_up_to_its_last_threshold():
    size, z = needs_of(trained_on(load(attacks())).design.integer_model)
    assert 56 <= size.saturation <= 64
    assert size.bits == size.saturation.bit_length()
    assert z == Need(128, 8)


@pytest.mark.parametrize(
    ("goal", "shift", "missed"),
    [
        ({"max_false_alarms": 0.02}, 0, None),
        ({"max_false_alarms": 0.02}, 20, "false alarms"),
        ({"min_recall": {"DOS": 0.9}}, -20, "recall of 'dos'"),
        ({"min_accuracy": 0.9}, 20, "accuracy"),
    ],
)
def test_held_out_flows_judge_the_goals(goal, shift, missed):
    dataset = load(attacks(), test=attacks(seed=1, shift=shift))
    lines = missed_goals(trained_on(dataset, **goal).scores, dataset, TrainOptions(**goal))
    assert [missed in line for line in lines] == ([True] if missed else [])


def test_a_missed_goal_fails_the_build(tmp_path):
    test = attacks(500, seed=1, shift=20)
    built = treegate.build(
        attacks(), tmp_path / "out", test=test, max_false_alarms=0.02, sim="icarus"
    )
    assert built.verification.passed
    assert not built.passed
    assert "against a goal of 2.00%" in built.to_dict()["missed_goals"][0]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({"max_false_alarms": 0.01}, "needs `benign`"),
        ({"min_recall": {"worm": 0.5}}, "not a class"),
    ],
)
def test_a_goal_without_meaning_is_refused_before_the_ranking(goal, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("treegate.api.build.choose_features", None)
    with pytest.raises(ValueError, match=cause):
        treegate.build(attacks().replace("benign", "web"), tmp_path / "out", **goal)


@pytest.mark.parametrize(
    ("goal", "cause"),
    [({"min_recall": 0.8}, "recall"), ({"min_accuracy": 0.99}, "accuracy")],
)
def test_pruning_to_a_capacity_gives_up_no_goal(goal, cause):
    flows = attacks()
    flows.loc[30:, "label"] = np.where(flows["size"][30:] > 60, "dos", "benign")
    with pytest.raises(GoalError, match=f"pruned.*{cause}"):
        trained_on(load(flows), reloadable=True, levels=1, **goal)
    pruned = trained_on(
        load(flows), reloadable=True, levels=1, min_accuracy=0.5, min_recall={"benign": 0.9}
    )
    assert pruned.design.tree.leaves == 2


def test_pruning_to_a_capacity_keeps_a_cap_on_false_alarms():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 100, (2, 2000))
    flows = pd.DataFrame({"a": a, "b": b, "label": np.where((a > 50) & (b > 0), "dos", "benign")})
    with pytest.raises(GoalError, match=r"pruned.*false alarms"):
        trained_on(load(flows), reloadable=True, levels=1, max_false_alarms=0.005)

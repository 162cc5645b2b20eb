import numpy as np
import pandas as pd
import pytest

import treegate
from treegate.flows import load

SITES = ["east", "north", "south", "west"]
ROWS = 1200


@pytest.fixture(scope="module")
def flows():
    """`habit` tells the label within a site. `size` tells it anywhere, nine times in ten."""
    random = np.random.default_rng(0)
    site, attack = random.integers(0, 4, ROWS), random.integers(0, 2, ROWS)
    return pd.DataFrame(
        {
            "ts": 1.6e9 + random.permutation(ROWS) // 2,
            "scenario": np.array(SITES)[site],
            "habit": 20 * site + 10 * (attack ^ site % 2) + random.integers(0, 10, ROWS),
            "size": 10 * (attack ^ (random.random(ROWS) < 0.1)) + random.integers(0, 3, ROWS),
            "label": np.array(["benign", "attack"])[attack],
        }
    )


def loaded(flows, **options):
    return load(flows, **{"keep": ["habit"]} | options)


def held(dataset):
    return pd.concat(dataset.held_out(dataset.features)).index


def test_the_default_split_is_the_released_one():
    labels = pd.DataFrame({"x": np.arange(60) % 7, "label": ["a"] * 41 + ["b"] * 15 + ["c"] * 4})
    assert held(load(labels)).tolist() == [6, 7, 10, 20, 50, 55]
    assert held(load(labels, seed=3, test_share=0.1)).tolist() == [7, 9, 17, 22, 47, 51]


@pytest.mark.parametrize("split", ["random", "time", "distinct"])
def test_the_share_is_held_out(flows, split):
    assert loaded(flows, split=split, test_share=0.25).test_flows == pytest.approx(300, abs=15)


@pytest.mark.parametrize("split", ["random", "distinct", "group:scenario"])
def test_folds_test_every_flow_once(flows, split):
    parts = [held(loaded(flows, split=split, folds=3, fold=fold)) for fold in (1, 2, 3)]
    assert sorted(np.concatenate(parts)) == list(range(ROWS))
    assert min(map(len, parts)) > ROWS / 5


@pytest.mark.parametrize("fold", [1, 2, 3])
def test_by_time_only_the_past_trains(flows, fold):
    dataset = loaded(flows, split="time", folds=3, fold=fold)
    rows = dataset.sample(features=dataset.select(["habit"]))
    times = flows.ts[held(dataset)]
    assert len(times) == ROWS / 4
    earlier = flows[flows.ts < times.min()]
    assert rows.X[:, 0].tolist() == earlier.habit.tolist()
    assert len(earlier) == ROWS * (4 - fold) / 4
    spans = earlier.ts.groupby(rows.fold).agg(["min", "max"])
    assert len(spans) == 4
    assert (spans["max"].to_numpy()[:-1] < spans["min"].to_numpy()[1:]).all()


@pytest.mark.parametrize(
    "style", ["%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S.%f", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"]
)
def test_dates_are_ordered_as_times_not_as_text(flows, style):
    times = pd.to_datetime(1.6e9 + (flows.ts - flows.ts.min()) * 9000, unit="s")
    dated = flows.drop(columns="ts").assign(when=times.dt.strftime(style))
    assert held(loaded(dated, split="time")).equals(held(loaded(flows, split="time")))


def test_dates_with_two_orders_are_refused(flows):
    dated = flows.assign(ts=np.resize(["1/2/2017 8:00", "2/1/2017 8:00"], ROWS))
    with pytest.raises(ValueError, match="day or the month first"):
        loaded(dated, split="time")


def test_no_test_flow_of_a_distinct_split_is_a_copy(flows):
    dataset = loaded(flows, split="distinct")
    rows = dataset.training(dataset.features)
    tested = flows.loc[held(dataset), ["habit", "size"]]
    assert not set(map(tuple, rows.X)) & set(map(tuple, tested.to_numpy()))
    assert len(np.unique(rows.X, axis=0)) == len(np.unique(np.c_[rows.X, rows.fold], axis=0))


def test_a_group_is_on_one_side_and_in_one_validation_fold(flows):
    dataset = loaded(flows.rename(columns={"scenario": "place"}), split="group:PLACE")
    (site,) = set(flows.scenario[held(dataset)])
    assert dataset.split.held_out == (site,)
    assert dataset.test_flows == sum(flows.scenario == site)
    assert dataset.left_out["place"] == "the split goes by it"
    rows = dataset.training(dataset.select(["habit"]))
    assert len(set(zip(rows.X[:, 0] // 20, rows.fold, strict=True))) == len(set(rows.fold)) == 3


def test_many_groups_give_each_class_its_share():
    host = np.random.default_rng(0).zipf(1.3, 5000) % 400
    flows = pd.DataFrame({"host": host, "x": np.arange(5000) % 5, "label": host % 3})
    tested = flows.loc[held(load(flows, split="group:host", test_share=0.2))]
    assert not flows.drop(tested.index).host.isin(tested.host).any()
    shares = tested.label.value_counts() / flows.label.value_counts()
    assert shares.between(0.17, 0.23).all()


def test_a_class_of_one_group_can_still_be_validated(flows):
    rare = (flows.scenario == "east") & (flows.habit < 3)
    dataset = loaded(
        flows.assign(label=flows.label.mask(rare, "rare")), split="group:scenario", folds=4, fold=2
    )
    rows = dataset.sample()
    assert len(set(rows.fold[rows.y == 2])) == 3


def test_files_are_groups(flows, tmp_path):
    for site, own in flows.groupby("scenario"):
        own.drop(columns="scenario").to_csv(tmp_path / f"{site}.csv", index=False)
    dataset = loaded(tmp_path, split="group:file", folds=4, fold=3)
    assert dataset.split.held_out == ("south.csv",)
    assert dataset.test_flows == sum(flows.scenario == "south")


@pytest.mark.parametrize("split", ["time", "distinct", "group:scenario"])
def test_with_test_files_the_split_is_of_validation_alone(flows, split):
    dataset = loaded(flows[:1000], test=flows[1000:], split=split)
    assert (dataset.training_flows, dataset.test_flows) == (1000, 200)
    assert set(dataset.sample().fold) == {0, 1, 2, 3}


def test_ranking_validates_as_it_tests(flows):
    options = {"k": 1, "keep": ["habit"]}
    assert treegate.rank_features(flows, **options).top(1) == ("habit",)
    grouped = treegate.rank_features(flows, split="group:scenario", folds=4, **options)
    assert (grouped.chosen, grouped.folds) == ({"size": 4}, 4)


def test_fitting_validates_as_it_tests(flows, tmp_path, monkeypatch):
    def spy(self, X, y, *weights, groups, **named):
        sites = {(int(habit) // 20, fold) for habit, fold in zip(X[:, 0], groups, strict=True)}
        raise InterruptedError(f"{len(sites)} sites in {len(set(groups))} folds")

    monkeypatch.setattr(treegate.LutTreeClassifier, "fit", spy)
    options = {"features": ["habit"], "keep": ["habit"], "sim": "icarus"}
    with pytest.raises(InterruptedError, match="3 sites in 3 folds"):
        treegate.build(flows, tmp_path, split="group:scenario", **options)


SPLITS = [
    {},
    {"test_share": 0.2},
    {"folds": 10, "fold": 1},
    {"folds": 10, "fold": 2},
    {"split": "time"},
    {"split": "distinct"},
    {"split": "group:scenario", "folds": 4, "fold": 1},
    {"split": "group:scenario", "folds": 4, "fold": 2},
]


@pytest.mark.slow
@pytest.mark.parametrize("then", SPLITS)
def test_a_saved_ranking_serves_only_its_own_split(flows, then, tmp_path):
    options = {"k": 1, "keep": ["habit"]}
    treegate.rank_features(flows, method="anova", **options, **then).save(tmp_path / "r.json")
    options["ranking"] = tmp_path / "r.json"
    assert treegate.rank_features(flows, **options, **then).method == "anova"
    for now in SPLITS:
        if now != then:
            with pytest.raises(ValueError, match="has seen"):
                treegate.rank_features(flows, **options, **now)


def test_a_ranking_of_the_past_serves_a_later_test(flows):
    options = {"k": 1, "keep": ["habit"], "split": "time"}
    early, late = (treegate.rank_features(flows, test_share=s, **options) for s in (0.5, 0.1))
    assert treegate.rank_features(flows, ranking=early, seed=1, **options).training_flows == 600
    with pytest.raises(ValueError, match="has seen"):
        treegate.rank_features(flows, ranking=late, test_share=0.5, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split": "luck"}, "must be random, time"),
        ({"split": "group:"}, "must be random, time"),
        ({"split": "group:scenery"}, "did you mean 'scenario'"),
        ({"split": "group:file"}, "at least 2 groups, and the labelled flows fall in 1"),
        ({"split": "group:scenario", "folds": 5}, "at least 5 groups"),
        ({"split": "time:scenario"}, "which is no time"),
        ({"test_share": 1}, "at most 0.9"),
        ({"test_share": 0.4, "folds": 3}, "do not overlap"),
        ({"folds": 1}, "between 2 and"),
        ({"fold": 1}, "`folds`"),
        ({"folds": 2, "fold": 3}, "between 1 and 2"),
        ({"folds": 2, "test": "other.csv"}, "give no"),
    ],
)
def test_a_split_that_cannot_be_is_refused(flows, options, cause):
    with pytest.raises(ValueError, match=cause):
        loaded(flows, **options)


def test_time_needs_a_column_with_several_times(flows):
    with pytest.raises(ValueError, match="no column that is known to be a time"):
        loaded(flows.drop(columns="ts"), split="time")
    with pytest.raises(ValueError, match="share one time"):
        loaded(flows.assign(ts=5), split="time")

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from treegate import Ranking, rank_features
from treegate.flows import load, synthetic
from treegate.options import METHODS, RankOptions
from treegate.stages import rank as stage
from treegate.stages.compare import held_out_rows
from treegate.stages.rank import selector_for


def rank_dataset(dataset, k="auto", **options):
    return stage.rank_dataset(dataset, k, RankOptions(**options))


@pytest.fixture(scope="module")
def flows():
    return synthetic(1500)


@pytest.fixture(scope="module")
def dataset(flows):
    return load(flows, label="Attack")


@pytest.fixture(scope="module")
def ranking(dataset):
    return rank_dataset(dataset)


def test_ranks_every_eligible_feature(ranking, dataset, flows):
    assert sorted(ranking.features) == sorted(feature.name for feature in dataset.features)
    assert ranking.top("auto") == ranking.features[: ranking.k]
    assert ranking.accuracy[ranking.k] > ranking.accuracy[1]
    assert "Label" in ranking.left_out
    assert rank_features(flows, label="Attack") == ranking


def test_a_sweeps_point_is_the_set_of_a_build(dataset):
    deep = rank_dataset(dataset, k=6)
    assert all(rank_dataset(dataset, k=k).features[:k] == deep.top(k) for k in (1, 2, 4))


def test_every_method_has_a_selector(dataset):
    assert len({repr(selector_for(method, dataset.features, 0)) for method in METHODS}) == len(
        METHODS
    )


@pytest.mark.slow
def test_the_ensemble_gives_each_classifiers_ranks(dataset):
    ranking = rank_dataset(dataset, k=2, method="ensemble", weight="precision")
    assert [set(ranks) for ranks in ranking.ranks.values()] == [set(ranking.scores)] * 6
    assert ranking.features[-1] in ranking.dropped
    assert set(ranking.scores) == set(ranking.features) - set(ranking.dropped)


def test_require_takes_a_left_out_column_in_any_case(dataset):
    ranking = rank_dataset(dataset, k=2, require=["l4_dst_port"])
    assert ranking.top(2)[0] == "L4_DST_PORT"
    assert "L4_DST_PORT" not in {*ranking.left_out, *(each.name for each in dataset.features)}
    assert rank_dataset(dataset, k=2, ranking=ranking) == ranking


def test_of_two_equal_features_the_narrow_one_wins():
    level = np.arange(200) % 8
    flows = pd.DataFrame({"wide": level * 10**6, "real": level / 3, "narrow": level})
    assert rank_features(flows.assign(label=level > 3), label="label").top("auto") == ("narrow",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 99}, r"only \d\d feature"),
        ({"method": "odd"}, "unknown method 'odd'"),
        ({"filters": ["odd"]}, "unknown filter 'odd'"),
        ({"weight": "recall"}, "only the ensemble"),
        ({"require": ["odd"]}, "odd"),
        ({"require": ["Attack"]}, "label"),
    ],
)
def test_refuses_bad_options(dataset, options, message):
    with pytest.raises(ValueError, match=message):
        rank_dataset(dataset, **options)


def test_a_saved_ranking_is_reused(ranking, dataset, tmp_path, caplog):
    path = tmp_path / "new" / "ranking.json"
    ranking.save(path)
    ranking.save(path)
    assert [each.name for each in path.parent.iterdir()] == ["ranking.json"]
    assert json.loads(path.read_text()) == ranking.to_dict()
    assert Ranking.load(path) == ranking
    assert rank_dataset(dataset, k=2, ranking=path) == replace(ranking, k=2)
    assert not caplog.records
    assert rank_dataset(dataset, k=30, ranking=path).top(30) == ranking.features[:30]
    assert "searched only as far as" in caplog.text


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b'{"format": 1}', b"[]", b"\x1f\x8b\xff"])
def test_another_file_is_neither_loaded_nor_replaced(ranking, tmp_path, content):
    path = tmp_path / "other"
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is not a ranking"):
        Ranking.load(path)
    with pytest.raises(FileExistsError):
        ranking.save(path)
    assert path.read_bytes() == content


def test_an_empty_file_is_no_ranking_and_may_be_replaced(ranking, tmp_path):
    (path := tmp_path / "empty").touch()
    with pytest.raises(ValueError, match="is not a ranking"):
        Ranking.load(path)
    ranking.save(path)
    assert Ranking.load(path) == ranking


@pytest.mark.parametrize("damage", [{"format": 2}, {"k": "x"}, {"sets": {"2": ["odd", "one"]}}])
def test_a_damaged_ranking_is_refused(ranking, tmp_path, damage):
    path = tmp_path / "ranking.json"
    path.write_text(json.dumps(ranking.to_dict() | damage))
    with pytest.raises(ValueError, match="is not a ranking"):
        Ranking.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "Label"}, "for the label 'Attack'"),
        ({"drop": ["MIN_TTL"]}, "absent column 'MIN_TTL'"),
        ({"keep": ["L4_DST_PORT"]}, "lacks the feature 'L4_DST_PORT'"),
        ({"seed": 1}, "made with seed 0"),
        ({"method": "chi2"}, "used as it is"),
        ({"require": ["MIN_TTL"]}, "used as it is"),
    ],
)
def test_a_ranking_that_does_not_fit_is_refused(ranking, flows, options, message):
    with pytest.raises(ValueError, match=message):
        rank_features(flows, ranking=ranking, **{"label": "Attack"} | options)


def test_a_ranking_of_all_the_flows_cannot_be_tested_on_some(flows):
    ranking = rank_features(flows, k=1, label="Attack", test=synthetic(200, seed=1))
    with pytest.raises(ValueError, match="has seen the flows"):
        rank_features(flows, k=1, label="Attack", ranking=ranking)


def test_a_ranking_of_other_flows_is_used_with_a_warning(ranking, caplog):
    assert rank_features(synthetic(1600, seed=1), label="Attack", ranking=ranking) == ranking
    assert "made on other flows" in caplog.text


def test_the_choices_load_without_numpy():
    code = "import sys, treegate.options; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_four_features_do_what_the_paper_does_with_eight(shared):
    dataset = load(shared / "data/netflow_v2.csv.gz", label="Attack")
    dataset.features = dataset.select(rank_dataset(dataset, k=4).top(4))
    rows, test = dataset.sample(), held_out_rows(dataset)
    tree = DecisionTreeClassifier(criterion="log_loss", random_state=0).fit(rows.X, rows.y)
    assert tree.score(test.X, test.y) > 0.953

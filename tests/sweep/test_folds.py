import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import treegate
from treegate.cli import main

pytestmark = pytest.mark.slow

QUICK = {"tree": "full", "estimate": True, "sim": "icarus"}


@pytest.fixture(scope="module")
def flows():
    """Three sites, each with its own share of mislabelled flows. Only the last sees a worm."""
    random = np.random.default_rng(0)
    site = np.arange(900) % 3
    size = random.integers(0, 30, 900)
    attack = (size > 14) ^ (random.random(900) < 0.08 * site)
    label = np.where((site == 2) & (size < 3), "worm", np.where(attack, "dos", "benign"))
    columns = {"size": size, "ttl": random.integers(0, 2, 900), "label": label}
    return pd.DataFrame({"scenario": np.array(["a", "b", "c"])[site], **columns})


@pytest.fixture(scope="module")
def sweep(flows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return treegate.sweep_features(flows, folder, k=1, split="group:scenario", **QUICK)


def test_each_group_held_out_is_a_point(sweep):
    assert [point.name for point in sweep.points] == ["k1-fold1", "k1-fold2", "k1-fold3"]
    assert [point.test_flows for point in sweep.points] == [300] * 3
    assert "'c'" in sweep.points[2].held_out
    assert sweep.to_dict()["means"][0]["chosen"] == {"size": 3}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_points_figures_are_those_of_its_bundle(flows, sweep, tmp_path):
    point, test = sweep.points[2], flows[flows.scenario == "c"]
    sweep.bundle(point.name, tmp_path)
    verdicts = treegate.predict(tmp_path, test)
    assert point.mcc == pytest.approx(metrics.matthews_corrcoef(test.label, verdicts))
    balanced = metrics.balanced_accuracy_score(test.label, verdicts)
    assert point.balanced_accuracy == pytest.approx(balanced)
    assert point.confusion == metrics.confusion_matrix(test.label, verdicts)[:, :2].tolist()
    recall = metrics.recall_score(test.label, verdicts, average=None)
    assert point.class_recall == pytest.approx(
        dict(zip(["benign", "dos", "worm"], recall, strict=True))
    )
    assert "--folds 3 --fold 3" in (tmp_path / "report.html").read_text()


def test_the_baselines(flows, sweep):
    assert list(sweep.baseline_groups) == ["all", "sklearn-all", "sklearn-k1"]
    assert sweep.baseline_groups["all"].points[0].k == 2
    test, columns = flows.scenario == "a", ["size", "ttl"]
    tree = DecisionTreeClassifier(random_state=0).fit(flows[columns][~test], flows.label[~test])
    plain = sweep.baseline_groups["sklearn-all"].points[0]
    assert plain.accuracy == pytest.approx(tree.score(flows[columns][test], flows.label[test]))
    assert len(pd.read_csv(sweep.folder / "baselines.csv")) == 9
    assert pd.read_csv(sweep.folder / "sweep.csv").recall_worm.tolist()[2] == 0


def test_the_headline_is_the_mean_with_its_interval(sweep):
    accuracies = [point.accuracy for point in sweep.points]
    low, high = stats.t.interval(0.95, 2, np.mean(accuracies), stats.sem(accuracies))
    expected = f"{np.mean(accuracies):.2%} ± {(high - low) / 2:.2%} accuracy"
    assert f"<h1>Build k = 1: {expected}" in (sweep.folder / "report.html").read_text()
    headline = json.loads((sweep.folder / "sweep.json").read_text())["headline"]
    assert headline["accuracy_margin"] == pytest.approx((high - low) / 2)


def test_a_fold_that_leaves_one_class_is_skipped(flows, caplog):
    one_attacker = flows.assign(label=flows.label.where(flows.scenario == "a", "benign"))
    options = {"k": 1, "split": "group:scenario", "baselines": False}
    sweep = treegate.sweep_features(one_attacker, **options, **QUICK)
    assert [point.fold for point in sweep.points] == [2, 3]
    assert "Skipped fold 1" in caplog.text
    assert not sweep.baselines


def test_compare_gives_means_over_the_folds(flows):
    options = {"methods": ["anova"], "models": ["tree"], "k": 1, "split": "group:scenario"}
    found = treegate.compare(flows, folds=3, **options)
    each = [treegate.compare(flows, folds=3, fold=n, **options).table.auc[1] for n in (1, 2, 3)]
    assert found.table.auc[1] == pytest.approx(np.mean(each))
    assert found.table.auc_margin[1] == pytest.approx(4.303 * stats.sem(each), rel=1e-3)
    assert found.chosen["anova"] == {"size": 3}


def test_build_gives_the_sweeps_mean(flows, sweep, tmp_path, capsys):
    flows.to_csv(tmp_path / "flows.csv", index=False)
    command = f"build {tmp_path}/flows.csv -o {tmp_path}/out -k 1 --tree full --sim icarus"
    assert main([*command.split(), "--split", "group:scenario", "--folds", "3"]) == 0
    mean = sweep.groups[0].over_runs("accuracy")
    assert f"{mean:.2%} accuracy" in capsys.readouterr().out
    figures = treegate.open_bundle(tmp_path / "out").figures
    assert figures["mean"]["accuracy"] == pytest.approx(mean.value)
    assert figures["accuracy"] == sweep.points[0].accuracy


def test_build_shows_what_a_random_split_hides(tmp_path, capsys):
    """Each site has its own attack, and the latest flows another."""
    site, attack = np.arange(1000) // 2 % 2, np.arange(1000) % 2
    late = np.arange(1000) >= 920
    size = np.where(attack, np.where(late, 50, 10 + 80 * site), 30 + np.arange(1000) // 4 % 2 * 40)
    columns = {"ts": 1.6e9 + np.arange(1000), "Dataset": site, "size": size, "label": attack}
    pd.DataFrame(columns).to_csv(tmp_path / "flows.csv", index=False)
    command = (
        f"build {tmp_path}/flows.csv -o {tmp_path}/out --features size --tree full --sim icarus"
    )
    assert main(command.split()) == 0
    harder = treegate.open_bundle(tmp_path / "out").figures["harder"]
    accuracy = {trial["split"]: trial["accuracy"] for trial in harder}
    assert accuracy["random"] == 1
    assert max(accuracy["group"], accuracy["time"]) < 0.7
    assert "by the time in 'ts'" in capsys.readouterr().out
    assert f"{accuracy['group']:.2%}" in (tmp_path / "out/report.html").read_text()

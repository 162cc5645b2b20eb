import json
import tempfile
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from treegate import flows
from treegate.flows import grouping, store, tables
from treegate.flows.formats import text

LARGEST = float(np.finfo(np.float32).max)


@pytest.fixture(scope="module")
def traffic():
    return flows.synthetic(4_000)


def table(rows=200, **columns):
    random = np.random.default_rng(0)
    base = {"size": random.integers(40, 60, rows), "label": random.choice(["ok", "bad"], rows)}
    return pd.DataFrame(base | columns)


def held_out(dataset):
    return pd.concat(dataset.held_out(dataset.features))


def test_a_tenth_of_each_class_is_held_out(traffic):
    dataset = flows.load(traffic)
    tested = held_out(dataset)
    expected = (traffic["Attack"].value_counts() + 5) // 10
    assert tested["Attack"].value_counts().to_dict() == expected.to_dict()
    assert (dataset.training_flows, dataset.test_flows) == (4_000 - len(tested), len(tested))
    pd.testing.assert_frame_equal(
        tested, traffic.loc[tested.index, tested.columns], check_dtype=False
    )
    assert not tested.index.equals(held_out(flows.load(traffic, seed=1)).index)


@pytest.mark.slow
def test_the_form_the_batches_and_the_threads_change_nothing(traffic, tmp_path, monkeypatch):
    def outcome(source):
        dataset = flows.load(source)
        rows = (dataset.sample(500), dataset.training(dataset.features[:6]))
        arrays = [array.tobytes() for part in rows for array in (part.X, part.y, part.weight)]
        return dataset.features, arrays, held_out(dataset).to_csv()

    expected = outcome(traffic)
    traffic.to_parquet(tmp_path / "all.parquet")
    traffic[:1_234].to_csv(tmp_path / "a.csv", index=False)
    traffic[1_234:].to_json(tmp_path / "b.json", orient="records", lines=True)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 50_000)
    monkeypatch.setattr(tables, "BATCH_ROWS", 777)
    monkeypatch.setattr(store, "_MEMORY_BYTES", 1_000)
    monkeypatch.setattr(pa, "cpu_count", lambda: 1)
    assert outcome(tmp_path / "all.parquet") == expected
    assert outcome([tmp_path / "a.csv", tmp_path / "b.json"]) == expected


def test_training_groups_exactly_the_flows_not_held_out(traffic):
    dataset = flows.load(traffic)
    rows = dataset.training(dataset.select(["min_ttl", " PROTOCOL "]))
    expected = (
        traffic.drop(held_out(dataset).index).groupby(["MIN_TTL", "PROTOCOL", "Attack"]).size()
    )
    found = zip(*rows.X.T, dataset.classes[rows.y], strict=True)
    assert list(zip(found, rows.weight, strict=True)) == list(expected.items())


def test_past_the_memory_limit_training_samples_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(grouping, "MOST_CELLS", 3 * 2_000)
    size = np.random.default_rng(1).random(20_000)
    size[-5_000:] = 7
    dataset = flows.load(table(20_000, size=size, label=["rare"] * 20 + ["ok"] * 19_980))
    rows = dataset.training(dataset.features)
    assert len(rows.y) == pytest.approx(2_000, rel=0.1)
    assert rows.weight[rows.y == 1].tolist() == [1] * 18
    assert rows.weight.sum() == pytest.approx(18_000, rel=0.05)
    assert rows.weight.max() == (dataset.sample().X == 7).sum()
    assert "do not fit in memory" in caplog.text


def test_a_sample_keeps_rare_classes_and_their_shares():
    dataset = flows.load(table(5_000, label=["rare"] * 4 + ["ok", "ok", "ok", "bad"] * 1_249))
    rows = dataset.sample(100)
    assert (len(rows.y), (rows.y == 2).sum()) == (100, 4)
    np.testing.assert_allclose(np.bincount(rows.y, rows.weight), np.bincount(dataset.sample().y))


def test_nothing_is_left_in_the_temporary_folder(traffic, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(store, "_MEMORY_BYTES", 1_000)
    dataset = flows.load(traffic)
    dataset.training(dataset.features[:2])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(store.Store, "cells", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dataset.training(dataset.features[:2])
    assert list(tmp_path.iterdir()) == []


def test_ranges_come_from_training_and_kinds_from_every_file(caplog):
    train = pd.DataFrame(
        {"a": [1, 5, 3], "b": [1, 2, 3], "c": [0, np.inf, -1e300], "d": ["x", None, None]}
    ).assign(e=7.0, label=[0, 1, 1])
    test = pd.DataFrame({"label": [2], "A": 99.5, "b": np.nan, "c": 0, "d": "new", "e": 1, "f": 0})
    dataset = flows.load(train, test=test, nullable=["E"])
    assert dataset.features == (
        flows.Feature("a", "real", 1, 5),
        flows.Feature("b", "integer", 1, 3, gaps=True),
        flows.Feature("c", "real", -LARGEST, 0),
        flows.Feature("d", "category", 0, 1, categories=("-", "x")),
        flows.Feature("e", "integer", 7, 7, gaps=True),
    )
    assert dataset.sample().X[:, 2:4].tolist() == [[0, 1], [LARGEST, 0], [-LARGEST, 0]]
    assert held_out(dataset)[["a", "d", "label"]].to_numpy().tolist() == [[99.5, "new", 2]]
    assert dataset.classes.tolist() == [0, 1]
    assert "such as 'new', in 1 of the test flows" in caplog.text
    assert "1 test flows are of a class that no training flow has: '2'" in caplog.text
    with pytest.raises(ValueError, match="no column 'b'"):
        flows.load(train, test=test.drop(columns="b"))


def test_gaps_group_together():
    dataset = flows.load(pd.DataFrame({"x": [np.nan, -np.nan, 0.0, -0.0], "label": [0, 0, 1, 1]}))
    rows = dataset.training(dataset.features)
    np.testing.assert_array_equal(rows.X, [[0], [np.nan]])
    assert rows.weight.tolist() == [2, 2]


def test_a_test_file_in_the_training_folder_is_not_trained_on(tmp_path):
    table(200).to_csv(tmp_path / "a.csv", index=False)
    table(50).to_csv(tmp_path / "b.csv", index=False)
    dataset = flows.load(tmp_path, test=tmp_path / "b.csv")
    assert (dataset.training_flows, dataset.test_flows) == (200, 50)


def test_a_column_that_one_training_file_lacks_is_left_out(tmp_path, caplog):
    table(first=1).to_csv(tmp_path / "a.csv", index=False)
    table(second=1).to_csv(tmp_path / "b.csv", index=False)
    assert flows.load(tmp_path).left_out == {"first": "missing from b.csv"}
    assert "ignored 'second'" in caplog.text


@pytest.mark.parametrize(
    ("labels", "classes", "benign"),
    [
        ([5, 0, 2], [0, 2, 5], None),
        ([1.0, -1.0], [-1, 1], None),
        (["1", "0"], ["0", "1"], None),
        ([True, False], [False, True], None),
        ([b"ok", b"\xff"], ["\\xff", "ok"], None),
        ([b"normal", b"dos"], ["dos", "normal"], "normal"),
        ([date(2024, 5, 4), date(2024, 5, 3)], ["2024-05-03", "2024-05-04"], None),
        (["smurf.", "normal."], ["normal.", "smurf."], "normal."),
        (["None", " dos", "DoS", "DoS"], ["DoS", "None"], None),
    ],
)
def test_tiny_tables_keep_every_row_and_the_labels_type(labels, classes, benign):
    dataset = flows.load(pd.DataFrame({"x": range(len(labels)), "label": labels}))
    assert json.dumps([dataset.classes.tolist(), dataset.benign]) == json.dumps([classes, benign])
    assert (dataset.training_flows, list(dataset.held_out(dataset.features))) == (len(labels), [])


def test_benign_makes_two_classes(traffic):
    dataset = flows.load(traffic, benign="benign")
    assert (dataset.classes.tolist(), dataset.benign) == (["Benign", "attack"], "Benign")
    tested = held_out(dataset)
    assert ((tested["Attack"] == "attack") == traffic["Label"][tested.index]).all()


def test_the_classes_that_benign_merges_are_still_known(traffic):
    dataset, apart = flows.load(traffic, benign="benign"), flows.load(traffic)
    assert dataset.subclasses.tolist() == apart.classes.tolist()
    features = dataset.features[:2]
    for rows in (dataset.sample(), dataset.training(features)):
        assert (np.bincount(rows.subclass, rows.weight) == np.bincount(apart.sample().y)).all()
        assert ((dataset.subclasses[rows.subclass] == "Benign") == (rows.y == 0)).all()
    tested = pd.concat(dataset.held_out(features, subclass=True))
    assert tested["Attack"].tolist() == traffic["Attack"][tested.index].tolist()


@pytest.mark.parametrize(
    ("column", "labels", "benign"),
    [
        ("is_benign", [False, True], True),
        ("isNormal", [0, 1], 1),
        ("benign", ["no", "Yes"], "Yes"),
        ("not_malicious", [0, 1], 1),
        ("is_attack", [False, True], False),
        ("Attack_label", [0, 1], 0),
        ("non_benign", [0, 1], 0),
        ("label", [0, 1], None),
        ("label", [False, True], None),
        ("attack_cat", [0, 1], None),
        ("attack", [0, 1, 2], None),
        ("is_benign", ["Benign", "DoS"], "Benign"),
        ("label", ["not benign", "abnormal"], None),
        ("label", ["benign", "normal", "dos"], None),
    ],
)
def test_a_class_is_benign_only_where_that_is_certain(column, labels, benign):
    frame = pd.DataFrame({"x": range(len(labels)), column: labels})
    assert repr(flows.load(frame, label=column).benign) == repr(benign)


def test_a_layout_knows_its_zero_unless_the_classes_were_numbered(traffic):
    assert flows.load(traffic, label="Label").benign == 0
    numbered = traffic["Attack"].factorize(sort=True)[0]
    assert flows.load(traffic.assign(Label=numbered), label="Label").benign is None


def test_empty_labels_are_left_out_with_a_message_or_named_benign(caplog):
    frame = pd.DataFrame({"x": range(5), "label": [1, 2, None, 1, None]})
    assert flows.load(frame).training_flows == 3
    assert "left out 2 flows whose 'label' is empty (first: the DataFrame, flow 3)" in caplog.text
    dataset = flows.load(frame, benign="-")
    assert dataset.classes[dataset.sample().y].tolist() == [
        "benign" if np.isnan(label) else "attack" for label in frame["label"]
    ]


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (table(label="ok"), {}, "only one class, 'ok'"),
        (table(label=None), {}, "'label' is empty in every flow"),
        (table(label=np.linspace(0, 1, 200)), {}, "continuous"),
        (table(label=range(200)), {}, "continuous or an identifier"),
        (table(9_000, label=np.arange(9_000) % 1_001), {}, "more than 1,000 classes"),
        (table(0), {}, "holds no flows"),
        (table(attack_type="x"), {}, "choose one with `label`: 'label', 'attack_type'"),
        (table().rename(columns={"label": "kind"}), {}, "`label`, perhaps 'kind', 'size'"),
        (table(), {"label": "lable"}, "did you mean 'label'"),
        (table(), {"drop": ["sise"]}, "did you mean 'size'"),
        (table(), {"benign": "fine"}, "'fine' is not a class of 'label', which has 'bad', 'ok'"),
        (table(), {"seed": -1}, "seed"),
        (table(), {"drop": ["size"]}, "no feature is left"),
        (table(x=["1", "2"] * 99 + ["3", "oops"]), {}, "flow 200: column 'x' holds 'oops'"),
        (table(x="5.004.739.375"), {}, "flow 1: column 'x' holds '5.004.739.375'"),
    ],
)
def test_bad_input_is_refused_by_cause(frame, options, cause):
    with pytest.raises(ValueError, match=cause):
        flows.load(frame, **options).sample()


def test_a_late_word_is_found_unless_its_column_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 200)
    table(x=["1.5", "2"] * 99 + ["#DIV/0!", "3"]).to_csv(tmp_path / "f.csv", index=False)
    with pytest.raises(ValueError, match=r"f\.csv, flow 199: column 'x' holds '#DIV/0!'"):
        flows.load(tmp_path / "f.csv")
    assert flows.load(tmp_path / "f.csv", drop=["x"]).left_out == {"x": "dropped on request"}


def test_a_filler_among_words_has_one_spelling(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 200)
    table(x=["0.0"] * 150 + ["GET", "0"] * 25).to_csv(tmp_path / "f.csv", index=False)
    assert flows.load(tmp_path / "f.csv").select(["x"])[0].categories == ("0", "GET")
    assert "column 'x' holds 'GET', which is not a plain number, so" in caplog.text
    assert set(pd.concat(flows.read(tmp_path / "f.csv", {"x": True}))["x"]) == {"0", "GET"}


def test_select_takes_what_was_left_out_but_not_the_label(traffic):
    dataset = flows.load(traffic)
    (port,) = dataset.select(["l4_dst_port"])
    assert (port.name, port.width) == ("L4_DST_PORT", 16)
    assert dataset.training([port]).weight.sum() == dataset.training_flows
    with pytest.raises(ValueError, match="'Attack' is the label"):
        dataset.select(["attack"])


def test_hostile_names_and_labels_stay_text(tmp_path, caplog):
    names = ["reg", "1st", "a b", "a_b", 'x"; DROP TABLE flows; --', "{0}%s", "\x1b[2Jx", "n", "y"]
    labels = ["'); --", "\x1b[31m<b>"]
    frame = pd.DataFrame(np.arange(18).reshape(2, 9), columns=names).assign(label=labels)
    frame.to_csv(tmp_path / "it's.csv", index=False)
    dataset = flows.load(tmp_path / "it's.csv", drop=["\x1b[2Jx"])
    assert dataset.training(dataset.select(names)).X.tolist() == frame[names].to_numpy().tolist()
    assert dataset.classes.tolist() == sorted(labels)
    assert caplog.messages == ["left out '\\x1b[2Jx': dropped on request"]


def test_inspect_describes_each_column():
    frame = pd.DataFrame({"src_ip": "10.0.0.1", "x": [1, 1, 2, 1], "label": ["a", "a", "a", "b"]})
    found = json.loads(json.dumps(flows.inspect(frame).to_dict()))
    assert (found["layout"], found["rows"], found["repeats"]) == (None, 4, 1)
    assert found["classes"] == [{"label": "a", "flows": 3}, {"label": "b", "flows": 1}]
    assert [(column["role"], column["reason"]) for column in found["columns"]] == [
        ("left out", "an address"),
        ("feature", None),
        ("label", None),
    ]
    assert found["columns"][1]["feature"]["high"] == 2
    unlabelled = flows.inspect(frame.drop(columns="label"))
    assert (unlabelled.label, unlabelled.classes, unlabelled.repeats) == (None, {}, 2)

"""Captures as a source of flows to learn from."""

import numpy as np
import pandas as pd
import pytest

import treegate
from support.packets import ethernet, ipv4, pcap, tcp
from treegate.captures.prefixes import weighed_for_a_cap
from treegate.options import DataOptions, RankOptions, TrainOptions
from treegate.stages.rank import rank_dataset
from treegate.stages.read import load_flows
from treegate.stages.score import coded, score_model
from treegate.stages.train import train

pytestmark = pytest.mark.slow


def load(source, **options):
    return load_flows(DataOptions(source, **options))


@pytest.fixture(scope="module")
def dataset(captures):
    return load(captures)


@pytest.fixture(scope="module")
def table(captures, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "flows.parquet"
    treegate.meter(captures, path, packets=8)
    return path


def write_flows(path, lengths):
    """A capture with a flow for each list of packet lengths."""
    packets = [ipv4(tcp(port), length=n) for port, flow in enumerate(lengths) for n in flow]
    path.parent.mkdir(parents=True)
    path.write_bytes(pcap(list(map(ethernet, packets))))


def test_rows_are_prefixes_and_each_flow_counts_once(tmp_path):
    write_flows(tmp_path / "benign/a.pcap", [[100, 50, 70, 999]])
    write_flows(tmp_path / "scan/a.pcap", [[44]])
    dataset = load(tmp_path, packets=3)
    rows = dataset.training(dataset.select(["bytes", "min_length", "protocol", "max_iat"]))
    assert rows.X.tolist() == [
        [100, 100, 6, 0],
        [150, 50, 6, 1000],
        [220, 50, 6, 1000],
        [44, 44, 6, 0],
    ]
    assert rows.y.tolist() == rows.group.tolist() == [0, 0, 0, 1]
    assert np.bincount(rows.group, rows.weight) == pytest.approx([1, 1])
    assert weighed_for_a_cap(rows, benign=0).weight == pytest.approx([1, 1 / 3, 1 / 3, 1])


def test_a_flow_is_wholly_on_one_side(dataset):
    features = dataset.select(["src_port", "first_length", "packets"])
    training, test = dataset.training(features).X, pd.concat(dataset.held_out(features))
    assert len(test) > 2 * test.index.nunique() == 2 * dataset.test_flows
    assert (test["packets"] == test.groupby(level=0).cumcount() + 1).all()
    assert (training[:, 2] == 1).sum() == dataset.training_flows == 1000 - dataset.test_flows
    shared = set(map(tuple, training[:, :2])) & set(map(tuple, test.to_numpy()[:, :2]))
    assert len(shared) <= 2  # ports are drawn at random, so a few meet


def test_a_sample_keeps_whole_flows_and_the_classes_shares(dataset):
    rows, everything = dataset.sample(800), dataset.sample()
    assert len(np.unique(rows.group)) == 100
    totals = np.bincount(everything.y, everything.weight)
    assert np.bincount(rows.y, rows.weight) == pytest.approx(totals)


def test_addresses_ports_and_ttl_are_left_out_unless_kept(dataset, captures):
    assert {"src", "dst", "src_port", "dst_port", "fwd_max_ttl", "file"} <= set(dataset.left_out)
    assert "dst_port" not in load(captures, keep=["dst_port"]).left_out
    with pytest.raises(ValueError, match="'src' is no feature that the meter measures"):
        load(captures, keep=["src"])


def test_the_meters_file_stands_in_for_its_captures(dataset, table):
    again = load(table)
    assert (again.meter, again.features) == (dataset.meter, dataset.features)
    assert (again.sample().X == dataset.sample().X).all()


def test_a_file_of_whole_flows_is_a_plain_flow_file(captures, tmp_path):
    treegate.meter(captures, tmp_path / "flows.csv.gz")
    plain = load(tmp_path / "flows.csv.gz")
    assert plain.meter is None
    assert plain.features[0].name == "protocol"
    assert {"file", "start_time", "src", "fwd_max_ttl"} <= set(plain.left_out)
    with pytest.raises(ValueError, match="`packets` is for captures"):
        load(tmp_path / "flows.csv.gz", packets=4)
    with pytest.raises(ValueError, match="has no packets"):
        load(captures, test=tmp_path / "flows.csv.gz")


def test_other_settings_than_a_files_are_refused(table):
    with pytest.raises(ValueError, match=r"metered with `packets=8` and `idle=60`, not 4 and 60"):
        load(table, packets=4)


def test_a_flow_is_flagged_by_any_packet_and_judged_by_its_last(tmp_path):
    for side in ("training", "test"):
        write_flows(tmp_path / side / "benign/a.pcap", [[40, 40], [40, 50, 40], [40], [40]])
        write_flows(tmp_path / side / "scan/a.pcap", [[90], [40, 50], [40] * 3, [40] * 3])
    dataset = load(tmp_path / "training", test=tmp_path / "test", packets=4)
    features = dataset.select(["bytes"])
    scores = score_model(
        lambda batch: coded(features, batch),
        lambda rows: (rows[:, 0] == 90).astype(int),
        ("benign", "scan"),
        dataset,
        features,
        dataset.training(features),
    )
    assert scores.confusion[:2].tolist() == [[4, 0], [2, 2]]
    assert scores.false_alarms == 0.25
    assert scores.detection_after == {1: 0.25, 2: 0.5, 4: 0.5}


def test_inspect_takes_captures(captures):
    found = treegate.inspect(captures)
    assert found.classes == {"benign": 550, "flood": 200, "scan": 200, "bruteforce": 50}


def test_an_attack_weighs_most_at_its_last_packet(tmp_path):
    write_flows(tmp_path / "benign/a.pcap", [[100, 50]])
    write_flows(tmp_path / "scan/a.pcap", [[44, 44]])
    assert load(tmp_path).sample().weight.tolist() == [0.5, 0.5, 0.125, 0.875]


def test_a_slot_budget_holds_and_ranking_shuns_dear_features(dataset):
    assert not {"duration", "min_iat", "max_iat"} & set(
        rank_dataset(dataset, 3, RankOptions()).top(3)
    )
    features = dataset.select(["bytes", "max_length", "duration", "fwd_syn"])
    trained = train(dataset, features, TrainOptions(max_slot_bits=34))
    assert trained.design.detector.slot.bits <= 34
    assert trained.scores.accuracy > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_slot_bits": 30}, "takes 31 bits before any feature"),
        ({"max_slot_bits": 40, "reloadable": True}, "takes 50 bits with the full widths"),
    ],
)
def test_a_slot_budget_out_of_reach_is_refused(options, message, dataset):
    with pytest.raises(ValueError, match=message):
        train(dataset, dataset.select(["bytes"]), TrainOptions(**options))


def test_compare_and_sweep_take_captures(captures):
    compared = treegate.compare(captures, methods=["anova"], models=["tree"], k=2).to_dict()
    assert compared["test_flows"] == 100
    sweep = treegate.sweep_features(captures, k=[2], estimate=True, baselines=False)
    assert sweep.points[0].accuracy > 0.85

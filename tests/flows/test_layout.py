import json

import pandas as pd
import pytest

from treegate import flows
from treegate.flows.layout import built_in
from treegate.flows.tables import first_table
from treegate.options import ReadOptions


def example(layout):
    """Two flows with every column that the layout knows."""
    words = {field.name: field.text or field.role == "label" for field in layout.fields}
    return pd.DataFrame({name: ["a", "b"] if word else [1, 0] for name, word in words.items()})


@pytest.mark.slow
@pytest.mark.parametrize("name", built_in())
def test_each_layout_is_recognised_and_tags_every_feature(name):
    layout = built_in()[name]
    found = flows.inspect(example(layout).rename(columns=str.upper))
    assert found.layout == layout.title
    assert found.label == (layout.label and layout.label.upper())
    supplies = {column.supply for column in found.columns if column.role == "feature"}
    assert supplies <= {"header", "counter", "timer", "dpi", "state"}


@pytest.mark.parametrize(
    ("name", "count"), [(name, n) for name, layout in built_in().items() for n in layout.headerless]
)
def test_a_file_without_a_header_gets_the_standard_names(tmp_path, name, count):
    frame = example(built_in()[name]).iloc[:, :count]
    frame.to_csv(tmp_path / "flows", index=False, header=False)
    assert first_table(tmp_path / "flows", ReadOptions()).columns == list(frame)
    assert flows.load(tmp_path / "flows").training_flows == 2


def test_common_names_alone_are_no_known_layout():
    names = ["duration", "proto", "packets", "bytes", "flags", "flows", "label"]
    assert flows.inspect(pd.DataFrame(1, [0], names)).layout is None


def test_suricata_has_hexadecimal_flags_and_other_events(tmp_path, caplog):
    events = [{"event_type": "flow", "tcp": {"tcp_flags": flags}} for flags in ("12", "1b", "e0")]
    events[1:1] = [{"event_type": "alert", "tcp": {"tcp_flags": "02"}}, {"event_type": "flow"}]
    (tmp_path / "eve.json").write_text("\n".join(map(json.dumps, events)))
    frame = pd.concat(flows.read(tmp_path / "eve.json", {"tcp.tcp_flags": False}))
    assert frame["tcp.tcp_flags"].fillna(-1).tolist() == [0x12, -1, 0x1B, 0xE0]
    assert "skipped 1 events that are not flows" in caplog.text


def test_cidds_shortens_large_counts(tmp_path):
    (tmp_path / "f.csv").write_text("Src Pt,Bytes\n1,   4.1 M\n2,      60\n3,1.0 G\n")
    frame = pd.concat(flows.read(tmp_path / "f.csv", {"Bytes": False}))
    assert frame["Bytes"].tolist() == [4_100_000, 60, 10**9]


def test_drop_takes_supply_tags():
    dataset = flows.load(flows.synthetic(100), drop=["DPI", "timer", "min_ttl"], keep=["L7_PROTO"])
    names = {feature.name for feature in dataset.features}
    assert {"L7_PROTO", "MAX_TTL", "IN_BYTES"} <= names
    assert not {"DNS_QUERY_TYPE", "DURATION_IN", "MIN_TTL"} & names


def test_a_width_that_the_data_contradicts_is_not_used(caplog):
    frame = flows.synthetic(100).assign(MIN_TTL=300, MAX_TTL=0.5)
    assert first_table(frame.rename(columns=str.lower), ReadOptions()).field("min_ttl").width == 8
    features = flows.load(frame).select(["MIN_TTL", "MAX_TTL", "PROTOCOL"])
    assert [feature.width for feature in features] == [None, None, 8]
    assert "width of 8 bits is not used" in caplog.text


def test_a_header_on_the_wrong_rows_is_refused():
    frame = example(built_in()["unsw-nb15"]).assign(proto="10.0.0.1", spkts="FIN", dload="dns")
    with pytest.raises(ValueError, match=r"does not belong to these rows.*'spkts' holds 'FIN'"):
        flows.load(frame)


def test_labels_that_a_layout_explains():
    ctu = example(built_in()["argus"]).assign(Label=["flow=From-Botnet-V42-DNS", "Not-Botnet"])
    assert flows.load(ctu).classes.tolist() == ["Botnet", "Not-Botnet"]
    unsw = example(built_in()["unsw-nb15-full"]).assign(attack_cat=["", " Fuzzers "])
    assert flows.load(unsw, label="attack_cat").classes.tolist() == ["Fuzzers", "Normal"]


def test_the_users_own_layout(tmp_path):
    (tmp_path / "probe.toml").write_text(
        'label = "kind"\nbenign = "fine"\n[columns]\nslot = { role = "identifier" }\n'
        'hops = { width = 6, supply = "header" }\napp = { text = true }\nkind = {}\n'
    )
    (tmp_path / "flows").write_text("1,5,80,fine\n2,9,53,worm\n3,7,quic,fine\n")
    dataset = flows.load(tmp_path / "flows", layout=tmp_path / "probe.toml")
    assert (dataset.label, dataset.benign, list(dataset.left_out)) == ("kind", "fine", ["slot"])
    assert dataset.features == (
        flows.Feature("hops", "integer", 5, 9, width=6, supply="header"),
        flows.Feature("app", "category", 0, 2, categories=("53", "80", "quic")),
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("label = ", "is not TOML"),
        ("lable = 'x'", "unknown field 'lable'"),
        ("[columns]\nx = 8", "must be a table"),
        (
            "[columns]\nx = { width = '8' }",
            "column 'x': .* got 'str' - at 'width'",
        ),
        ("[columns]\nx = { width = 0 }", ">= 1 - at 'width'"),
        ("[columns]\nx = { role = 'key' }", "'key' - at 'role'"),
        ("headerless = ['x']", "Expected 'int'"),
        ("[columns]\nx = { fault = 'stray-icmp' }", "needs the key 'beside'"),
    ],
)
def test_a_bad_layout_is_refused(tmp_path, content, cause):
    (tmp_path / "probe.toml").write_text(content)
    with pytest.raises(ValueError, match=cause):
        flows.inspect(pd.DataFrame({"x": [1]}), layout=tmp_path / "probe.toml")

"""Public data sets as people saved them."""

import pandas as pd
import pytest

from treegate import flows

pytestmark = pytest.mark.slow

NETFLOW = (
    "L4_SRC_PORT L4_DST_PORT DNS_QUERY_ID Label FLOW_DURATION_MILLISECONDS "
    "SRC_TO_DST_SECOND_BYTES DST_TO_SRC_SECOND_BYTES ICMP_TYPE ICMP_IPV4_TYPE"
)
LEARNABLE = {
    "netflow_v2.csv.gz": (151_976, "Attack", 20, f"{NETFLOW} Dataset"),
    "unsw_nb15.csv.gz": (82_332, "label", 2, "id attack_cat"),
    "as_saved/NF-ToN-IoT-v2_10k_a.csv": (
        10_000, "Attack", 10, f"{NETFLOW} IPV4_SRC_ADDR IPV4_DST_ADDR"
    ),
    "as_saved/NF-UNSW-NB15-v2_3pct.parquet": (71_709, "Attack", 10, NETFLOW),
    "as_saved/cicids2017_multiclass.csv.gz": (9_971, "Label", 10, "Destination_Port"),
    "as_saved/nslkdd_KDDTest+.txt": (22_544, "class", 38, "difficulty"),
    "as_saved/nslkdd_KDDTest+.arff": (22_544, "class", 2, ""),
    "as_saved/unsw_nb15_1_headerless.csv": (
        3_400, "label", 2, "srcip sport dstip dsport Stime Ltime attack_cat"
    ),
    "as_saved/iot23_conn.log.labeled": (
        23_145, "label", 2, "ts uid id.orig_h id.orig_p id.resp_h id.resp_p local_orig local_resp "
        "tunnel_parents detailed-label"
    ),
}  # fmt: skip
UNLEARNABLE = {
    "cicids2017_Friday_DDos_head.csv": (9_998, "only one class"),
    "edgeiiot_OS_Fingerprinting_attack.csv": (1_001, "only one class"),
    "zeek_json_conn.log": (576, "no label"),
    "nfdump_o_csv.csv": (4_593, "no label"),
    "argus_unlabelled.binetflow": (6_751, "'Label' is empty"),
    "unsw_nb15_1_excel_semicolon.csv": (None, r"column 'dur' holds '50\.004\.337'"),
    "unsw_nb15_1_wrong_header.csv": (None, "header .* does not belong"),
}


@pytest.mark.parametrize("name", LEARNABLE)
def test_no_row_is_lost_and_no_leak_is_kept(shared, name):
    rows, label, classes, left_out = LEARNABLE[name]
    dataset = flows.load(shared / "data" / name)
    assert dataset.training_flows + dataset.test_flows == rows
    assert (dataset.label, len(dataset.classes)) == (label, classes)
    assert {column.replace(" ", "_") for column in dataset.left_out} == set(left_out.split())
    assert dataset.benign is not None


@pytest.mark.parametrize("name", UNLEARNABLE)
def test_a_refusal_names_the_cause(shared, name):
    rows, cause = UNLEARNABLE[name]
    with pytest.raises(ValueError, match=cause):
        flows.load(shared / "data/as_saved" / name)
    if rows:
        assert flows.inspect(shared / "data/as_saved" / name).rows == rows


@pytest.mark.parametrize(
    ("name", "column", "first"),
    [
        ("port_list.csv", "rtt", 65.184),
        ("wrapped_header.csv", "dur", 3.764),
        ("eve_digits.json", "tcp.tcp_flags", 2),
        ("eve_hex_flags.json", "tcp.tcp_flags", 0x16),
        ("ciciot_iat.csv", "IAT", 0.038141704),
    ],
)
def test_a_tricky_file_has_the_right_feature(shared, name, column, first):
    path = shared / "cases/files" / name
    assert column in [feature.name for feature in flows.load(path).features]
    assert next(flows.read(path, {column: False}))[column][0] == first


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("wrapped_header.csv", "Transport protocol,fwd,bwd,dur"),
        ("cidds_kind.csv", "Duration,Proto,Packets,Bytes,Flows,Flags,Tos"),
        ("nfdump_175.csv", "duration,proto,packets,bytes,flows"),
        (
            "nfstream_oui.csv",
            "protocol,bidirectional_packets,bidirectional_bytes,src2dst_duration_ms",
        ),
    ],
)
def test_a_tools_file_has_only_its_true_features(shared, name, features):
    found = flows.load(shared / "cases/files" / name).features
    assert [feature.name for feature in found] == features.split(",")


def test_whole_numbers_stored_as_floats_are_integers(shared):
    dataset = flows.load(shared / "data/as_saved/NF-UNSW-NB15-v2_3pct.parquet")
    assert [(f.kind, f.width) for f in dataset.select(["MIN_TTL"])] == [("integer", 8)]


def test_zeek_json_supplies_the_features_of_zeek_text(shared):
    features = flows.load(shared / "data/as_saved/iot23_conn.log.labeled").features
    columns = {feature.name: feature.kind == "category" for feature in features}
    frame = pd.concat(flows.read(shared / "data/as_saved/zeek_json_conn.log", columns))
    assert "-" in set(frame["service"])
    assert set(frame.columns[frame.isna().any()]) <= {f.name for f in features if f.gaps}


def test_leaks_are_found_without_names_in_a_shuffled_file(shared):
    frame = pd.read_csv(shared / "data/unsw_nb15.csv.gz").sample(frac=1, random_state=0)
    names = {f"c{at}": name for at, name in enumerate(frame)}
    dataset = flows.load(frame.set_axis(list(names), axis=1), label="c44")
    assert [names[column] for column in dataset.left_out] == ["id", "attack_cat"]

"""A broken field is told by its values, so the same column from a correct exporter stays."""

import numpy as np
import pandas as pd
import pytest

from treegate import flows
from treegate.flows.layout import built_in

CORRECT = flows.synthetic(2_000)
DURATION, BYTES = CORRECT["FLOW_DURATION_MILLISECONDS"], CORRECT["IN_BYTES"]
SIDE_BY_SIDE = ((BYTES // 3).astype(str) + (BYTES - BYTES // 3).astype(str)).astype(float)
BROKEN = {
    "FLOW_DURATION_MILLISECONDS": (np.where(DURATION > 0, 4_294_967 - DURATION, 0), "wrapped"),
    "SRC_TO_DST_SECOND_BYTES": (np.where(DURATION > 1_000, SIDE_BY_SIDE, BYTES), "run together"),
    "ICMP_TYPE": (np.where(BYTES % 7 == 0, 771, CORRECT["ICMP_TYPE"]), "not ICMP"),
}


def broken(frame, **options):
    left_out = flows.load(frame, **options).left_out
    return {name: reason for name, reason in left_out.items() if reason.startswith("broken")}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_field_is_left_out_unless_kept(name):
    values, reason = BROKEN[name]
    found = broken(CORRECT.assign(**{name: values}), drop=["PROTOCOL"])
    assert list(found) == [name]
    assert reason in found[name]
    assert broken(CORRECT.assign(**{name: values}), keep=[name]) == {}


@pytest.mark.parametrize(
    "rate",
    [
        CORRECT["SRC_TO_DST_SECOND_BYTES"],
        1_000 * BYTES // DURATION.clip(lower=1),
        1_000_000 * BYTES // (DURATION + 7),
        1_000 * BYTES / (DURATION + 0.3),
    ],
)
def test_a_correct_exporter_loses_nothing(rate):
    hours = np.random.default_rng(0).integers(0, 7_200_000, len(CORRECT))
    frame = CORRECT.assign(SRC_TO_DST_SECOND_BYTES=rate, FLOW_DURATION_MILLISECONDS=hours)
    assert broken(frame) == {}


@pytest.mark.parametrize(("interval", "left_out"), [(0.002, []), (8.3e7, ["IAT"])])
def test_ciciot_has_an_interval_or_a_clock(interval, left_out):
    names = [field.name for field in built_in()["ciciot2023"].fields]
    frame = pd.DataFrame(1, range(20), names).assign(IAT=interval, label=["a", "b"] * 10)
    assert list(flows.load(frame).left_out) == left_out


def test_a_feature_says_how_it_behaves():
    features = flows.load(CORRECT).select(["MIN_TTL", "TCP_FLAGS", "IN_BYTES"])
    found = [(feature.behaviour, feature.ecn_bits) for feature in features]
    assert found == [("ttl", 0), ("tcp-flags", 0xC0), (None, 0)]

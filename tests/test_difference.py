import json

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores
from treegate import diff
from treegate.hwgen.compile import compile_model
from treegate.hwgen.model.quantize import Column

FLOWS = pd.DataFrame(
    {
        "ttl": [5, 100, 100, 101],
        "bytes": [0, 5, 2000, 5],
        "packets": [1, 1, 9, 9],
        "label": ["low", "LOW", "high", "mid"],
    }
)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return cores.bundle(tmp_path_factory.mktemp("old"), cores.stairs(stages=2), accuracy=0.9)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    design = cores.stairs(first=100, stages=3)
    return cores.bundle(tmp_path_factory.mktemp("new"), design, luts=15, accuracy=0.925)


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    """Other features, another spelling of `ttl`, and classes as --benign makes them."""
    model = DecisionTreeClassifier().fit([[1, 0], [9, 0]], ["low", "attack"])
    columns = [Column("packets", "integer", 0, 9), Column("TTL", "integer", 0, 9, width=8)]
    return cores.bundle(tmp_path_factory.mktemp("binary"), compile_model(model, columns))


def test_a_bundle_does_not_differ_from_itself(tmp_path):
    bundle = cores.bundle(tmp_path, cores.mixed())
    for data in (None, cores.mixed_flows(50, seed=1)):
        found = diff(bundle, bundle, data)
        assert found.same_verilog and not found.ports and found.changed == 0 < found.flows


@pytest.mark.slow
def test_figures_accuracy_and_changed_flows_are_shown(old, new):
    found = diff(old, new, FLOWS)
    assert found.changes == {("mid", "low"): 1, ("high", "low"): 1}
    assert {
        "Verilog: differs",
        "Latency: 2 -> 3",
        "LUTs: 12 -> 15",
        "Accuracy when built: 90.00% -> 92.50%",
        "Accuracy on label: 75.00%",
        "Verdicts differ on 2 of 4 flows",
        "  flow 2 (mid -> low): ttl=100, bytes=5",
    } <= set(found.lines())
    assert json.loads(json.dumps(found.to_dict()))["luts"] == {"old": 12, "new": 15}


def test_without_data_directed_flows_find_a_moved_threshold(old, new):
    found = diff(old, new)
    assert not found.on_data and {example.flow["ttl"] for example in found.examples} == {100}


def test_ports_that_came_went_and_moved_are_named(old, binary):
    found = diff(old, binary, FLOWS)
    assert found.ports == {
        "ttl": ("ttl, uint8, TDATA bit 0", "ttl, uint8, TDATA bit 32"),
        "bytes": ("bytes, uint16, TDATA bit 8", None),
        "packets": (None, "packets, uint32, TDATA bit 0"),
    }
    assert found.accuracy == (0.75, 1.0)
    assert found.changes == {("mid", "low"): 1, ("mid", "attack"): 1, ("high", "attack"): 1}
    assert diff(old, binary).changed > 0


def test_flows_need_no_label(old, new):
    found = diff(old, new, FLOWS[["ttl", "bytes"]])
    assert (found.changed, found.label, found.accuracy) == (2, None, (None, None))


def test_bad_input_is_refused(old, new):
    with pytest.raises(ValueError, match="no flows were given"):
        diff(old, new, label="label")
    with pytest.raises(ValueError, match="none of these bundles' classes"):
        diff(old, new, FLOWS, label="packets")
    with pytest.raises(ValueError, match="'bytes' has a gap"):
        diff(old, new, FLOWS.assign(bytes=np.nan))
    with pytest.raises(FileNotFoundError, match="not a bundle"):
        diff(old, new.parent)

"""The header's calls and the data sheet's addresses are checked against the registers."""

import shutil
from pathlib import Path

import pytest

from support import cores
from support.detectors import tree_detector
from treegate import open_bundle
from treegate.sim.checks import Flows
from treegate.sim.directed import outermost_words
from treegate.sim.handoff import check_handoff

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    return {
        "detector": cores.bundle(tmp_path_factory.mktemp("detector"), tree_detector()),
        "reloadable": Path(__file__).parents[1] / "fixtures/released/reloadable",
    }


def passes(folder):
    bundle = open_bundle(folder)
    flows = Flows.of_words(bundle.design, outermost_words(bundle.design.interface))
    return all(check.passed for check in check_handoff(bundle, flows, [], timeout=60))


@pytest.mark.parametrize(
    ("kind", "file", "right", "wrong"),
    [
        ("detector", "classifier.h", "DETECTOR_DROP = 0x020", "DETECTOR_DROP = 0x024"),
        ("detector", "classifier.h", "drop ? drops", "!drop ? drops"),
        ("detector", "classifier.h", "(tuser) >> 8", "(tuser) >> 9"),
        ("detector", "README.md", "`0x400`", "`0x404`"),
        ("reloadable", "classifier.h", "COMMIT = 0x18", "COMMIT = 0x10"),
        ("reloadable", "classifier.h", "SWAPPED = 5", "SWAPPED = 4"),
    ],
)
def test_a_wrong_register_fails(bundles, tmp_path, kind, file, right, wrong):
    folder = shutil.copytree(bundles[kind], tmp_path / "copy")
    assert passes(folder)
    (folder / file).write_text((folder / file).read_text().replace(right, wrong))
    assert not passes(folder)

from pathlib import Path

import pytest

from treegate.testing import assert_bundle

pytestmark = pytest.mark.slow


def test_the_checked_in_core_equals_its_model():
    assert_bundle(Path(__file__).parents[1] / "rtl", formal=True)

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data/` and `bench/`."""
    folder = os.environ.get("TREEGATE_DATA")
    if not folder:
        pytest.skip("needs real flows: set TREEGATE_DATA to the folder that holds data/ and bench/")
    return Path(folder).resolve()


def pytest_collection_modifyitems(items):
    """The longest tests go first. At the end, they would leave the other workers idle."""
    items.sort(key=lambda item: item.path.name != "test_real_flows.py")

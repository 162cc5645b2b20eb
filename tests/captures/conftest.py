import pytest

import treegate


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """A folder of synthetic captures, one for each of four classes."""
    folder = tmp_path_factory.mktemp("captures")
    treegate.synthetic_captures(folder, 1000)
    return folder

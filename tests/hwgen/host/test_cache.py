import pytest

from treegate.hwgen.host.cache import cached_folder, cached_result, find_entry


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEGATE_CACHE", str(tmp_path))


def fill(folder):
    (folder / "program").write_text("whole")
    (folder / "program").chmod(0o755)


def test_a_result_is_computed_once_for_each_key():
    numbers = iter(range(9))
    found = [cached_result("part", key, lambda: next(numbers), int) for key in "aba"]
    assert found == [0, 1, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text("wholE"),
        lambda path: path.unlink(),
        lambda path: path.chmod(0o644),
        lambda path: path.with_name(".digests.json").write_text("{"),
    ],
)
def test_a_damaged_entry_is_made_again(damage):
    damage(cached_folder("part", "key", fill) / "program")
    assert find_entry("part", "key") is None
    assert (cached_folder("part", "key", fill) / "program").read_text() == "whole"
    assert find_entry("part", "key")


def test_a_failure_leaves_no_entry():
    with pytest.raises(ZeroDivisionError):
        cached_folder("part", "key", lambda folder: (fill(folder), 1 / 0))
    assert find_entry("part", "key") is None

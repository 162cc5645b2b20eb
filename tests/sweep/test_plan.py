import pytest

from treegate.results.points import Setting, names_of
from treegate.sweep.plan import parse_sizes, possible_sizes


@pytest.mark.parametrize(
    ("k", "sizes"),
    [
        ("1-3", [1, 2, 3]),
        ("8, 4", [4, 8]),
        ("5", [5]),
        ("1-2,2,9", [1, 2, 9]),
        (5, [5]),
        (range(2, 4), [2, 3]),
    ],
)
def test_sizes(k, sizes):
    assert parse_sizes(k) == sizes


@pytest.mark.parametrize("k", ["", "0-3", "5-2", "1,,2", "auto", "1-", "2.5", -1, 2.5, []])
def test_bad_sizes(k):
    with pytest.raises(ValueError, match="as in 1-20"):
        parse_sizes(k)


def test_a_range_is_cut_to_what_is_possible(caplog):
    assert possible_sizes(parse_sizes("1-99999999999"), features=4, required=2) == [2, 3, 4]
    assert "k ends at 4" in caplog.text
    assert "k starts at 2" in caplog.text
    with pytest.raises(ValueError, match="only 4 feature"):
        possible_sizes([5, 6], features=4, required=0)


def test_names_spell_what_differs():
    settings = [Setting(4, "chi2", "tree", 50, 0, 1), Setting(4, "chi2", "forest", 50, 1, 1)]
    assert names_of(settings) == ["k4-tree-seed0", "k4-forest-seed1"]
    assert names_of(settings[:1]) == ["k4"]

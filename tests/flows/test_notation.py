"""A number's meaning comes from its own column, the file's format or the user."""

import pandas as pd
import pytest

from treegate import flows
from treegate.flows.formats import text


@pytest.fixture
def column(tmp_path):
    """Reads cells as the column `x` of a file, beside one that has decimal commas."""

    def column(cells, separator=";", wanted=False, **options):
        rows = [("x", "other", "n"), *((f'"{cell}"', '"22,80"', "7") for cell in cells.split())]
        (tmp_path / "f.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
        return pd.concat(flows.read(tmp_path / "f.csv", {"x": wanted}, **options))["x"].tolist()

    return column


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        ("65.184 59.464", ",", [65.184, 59.464]),
        ("65.184 59.464", "|", [65.184, 59.464]),
        ("65.184 0.464", ";", [65.184, 0.464]),
        ("65.184 59.46", "\t", [65.184, 59.46]),
        ("65.184 0,5", ";", [65184, 0.5]),
        ("65,184 0,5", ",", [65.184, 0.5]),
        ("65,184 0.5", ",", [65184, 0.5]),
        ("65,184 1,234,567", ",", [65184, 1234567]),
        ("65.184 1.234.567", ";", [65184, 1234567]),
        ("1'234 -5", ";", [1234, -5]),
    ],
)
def test_a_column_settles_itself(column, cells, separator, values):
    assert column(cells, separator) == values


@pytest.mark.parametrize(
    ("cells", "separator", "with_point", "with_comma"),
    [
        ("51.043 7", ";", 51.043, 51043),
        ("51.043 7", "\t", 51.043, 51043),
        ("51,043 7", ";", 51043, 51.043),
        ("51,043 7", ",", 51043, 51.043),
    ],
)
def test_two_readings_need_the_option(column, cells, separator, with_point, with_comma):
    with pytest.raises(ValueError, match=r"flow 1: column 'x' holds '51.043', .*`decimal=','`"):
        column(cells, separator)
    assert column(cells, separator, decimal=".") == [with_point, 7]
    assert column(cells, separator, decimal=",") == [with_comma, 7]


def test_a_spreadsheets_damage_is_not_taken_for_thousands(column):
    with pytest.raises(ValueError, match=r"holds '5\.004\.739\.375', .*`decimal=','`"):
        column("51.043 5.004.739.375")
    assert column("51.043 5.004.739.375", decimal=",") == [51043, 5004739375]


def test_a_proof_holds_for_the_blocks_after_it(column, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 40)
    assert column("0,5" + " 1.500" * 20) == [0.5] + [1500] * 20


def test_the_word_is_blamed_and_not_the_decimal_commas(column):
    with pytest.raises(ValueError, match="flow 3: column 'x' holds '#WERT!'"):
        column("0,5 1,5 #WERT!")


def test_text_is_not_respelled(column):
    assert column("22,80 443", wanted=True) == ["22,80", "443"]


def test_two_readings_matter_only_in_a_feature(tmp_path):
    (tmp_path / "f.csv").write_text("a;b;label\n1.234;1;ok\n5;2;bad\n7;2;bad\n")
    with pytest.raises(ValueError, match="two readings"):
        flows.load(tmp_path / "f.csv")
    assert flows.load(tmp_path / "f.csv", drop=["a"]).training_flows == 3
    assert flows.load(tmp_path / "f.csv", decimal=",").features[0].high == 1234


def test_a_pair_of_codes_is_not_a_real_number(column):
    found = column("5.12 5.120 5,120 7 7.0 5.2120000000000015 327692", wanted="code-pair")
    pairs = [(5, 12), (5, 120), (5, 120), (0, 7), (0, 7), (5, 212), (5, 12)]
    assert [divmod(value, 2**16) for value in found] == pairs
    with pytest.raises(ValueError, match="not two codes"):
        column("0.3456789", wanted="code-pair")

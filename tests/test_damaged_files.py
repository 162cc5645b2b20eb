"""Our own text formats, damaged at random: each file works, or is refused in one line."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import treegate
from treegate.cli import summaries
from treegate.hwgen.handoff.vectors import read_vectors

FIXTURES = Path(__file__).with_name("fixtures")
RANKING = FIXTURES / "ranking1.json"
JUNK = [None, -1, 0, 99, 1 << 70, 1.5, True, "", "x", [], [[]], ["x"], {}, {"a": None}, {"1": 2}]
LAYOUT = """title = "Probe"
label = "Attack"
benign = "Benign"
headerless = [3]
[classes]
"D*" = "flood"
[columns]
MIN_TTL = { supply = "header", width = 8, also = ["ttl"], optional = true }
IN_BYTES = { role = "feature", text = false }
Attack = { role = "label", blank = "Benign" }
"""

fuzz = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(scope="module")
def flows():
    return treegate.synthetic(300)[["MIN_TTL", "IN_BYTES", "TCP_FLAGS", "PROTOCOL", "Attack"]]


@pytest.fixture(scope="module")
def interface():
    return treegate.open_bundle(FIXTURES / "format1").design.interface


@st.composite
def spliced(draw, text):
    start = draw(st.integers(0, len(text)))
    pieces = ["", "\n", '"', "[", "{}", "=", ".", "-1", "9" * 30, "_", "//", "\0", "é"]
    return text[:start] + draw(st.sampled_from(pieces)) + text[start + draw(st.integers(0, 9)) :]


def test_a_format_1_ranking_opens_whole():
    assert treegate.Ranking.load(RANKING).to_dict() == json.loads(RANKING.read_text())


@fuzz
@given(st.data())
def test_a_damaged_ranking(tmp_path, data):
    saved = json.loads(RANKING.read_text())
    entry = data.draw(
        st.sampled_from([saved, *(v for v in saved.values() if type(v) is dict and v)])
    )
    entry[data.draw(st.sampled_from(sorted(entry)))] = data.draw(st.sampled_from(JUNK))
    (path := tmp_path / "ranking.json").write_text(json.dumps(saved))
    try:
        ranking = treegate.Ranking.load(path)
    except ValueError as error:
        assert str(error).startswith(f"{path} is not a ranking")
    else:
        assert len(ranking.top(2)) == 2
        assert all(map(str.isprintable, summaries.ranking(ranking)))


@fuzz
@given(spliced(LAYOUT))
def test_a_damaged_layout(tmp_path, flows, text):
    (path := tmp_path / "layout.toml").write_text(text, encoding="utf-8")
    try:
        found = treegate.inspect(flows, layout=path)
    except ValueError as error:
        assert "\n" not in str(error)
    else:
        assert found.rows == len(flows)


@fuzz
@given(st.data())
def test_damaged_vectors(interface, data):
    lines = (FIXTURES / "format1/classifier_vectors.hex").read_text().splitlines(keepends=True)
    try:
        words, verdicts = read_vectors(interface, data.draw(spliced("".join(lines[:4]))))
    except ValueError as error:
        assert str(error).startswith(("line ", "it holds no"))
    else:
        assert words.shape == (len(verdicts), len(interface.fields))

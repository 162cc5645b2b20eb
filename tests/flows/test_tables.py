"""Every form of a file gives the flows of the clean one, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import shutil
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from treegate import flows
from treegate.flows.formats import text
from treegate.flows.tables import first_table
from treegate.hwgen.model.ports.categories import category_codes
from treegate.options import ReadOptions

CLEAN = "proto,bytes,rate,label\ntcp,60,0.5,ok\nudp,1500,1234.25,bad\n-,40,,ok\n"
HEADER, *LINES = CLEAN.splitlines()
COLUMNS = {"proto": True, "bytes": False, "rate": False, "label": True}
EXPECTED = pd.DataFrame(
    {
        "proto": ["tcp", "udp", "-"],
        "bytes": [60.0, 1500.0, 40.0],
        "rate": [0.5, 1234.25, np.nan],
        "label": ["ok", "bad", "ok"],
    }
)
reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def save(tmp_path):
    def save(content, name="flows.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(source, columns=COLUMNS):
    return pd.concat(flows.read(source, columns))


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": " " + CLEAN.replace(",,", ",-,").replace(",", "   "),
    "padded": CLEAN.replace(",", " ,  "),
    "quoted and padded": "".join(f'"{line}"\n' for line in [HEADER, *LINES]).replace(",", '", "'),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "proto;bytes;rate;label\ntcp;60;0,5;ok\nudp;1.500,0;1.234,25;bad\n;40;;ok",
    "thousands commas": CLEAN.replace("1500,1234.25", '"1,500.0","1,234.25"'),
    "thousands spaces": CLEAN.replace("1500,1234.25", "1\xa0500,1 234.25"),
    "odd spaces": CLEAN.replace("udp", "\xa0u\u200bdp"),
    "wrapped header": CLEAN.replace("proto,", '"proto\n",'),
    "title and summary": "Flows\n" + CLEAN + "Summary\nflows,bytes\n3,1600\n",
    "zstd after a skippable frame": b"\x5a\x2a\x4d\x18\2\0\0\0hi"
    + pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "arff with tabs and comments": "@attribute proto string % a note\n@attribute\tbytes\treal\n"
    "@attribute rate real\n@attribute label{ok,bad}\n@data % here\n"
    "tcp\t60\t0.5\t\"ok\" % it's, fine\n\t'udp',\t1500\t,1234.25,bad\t%\n?,40,?,ok%\n",
    "joined zeek logs": "#fields\tproto\tbytes\trate\tlabel\ntcp\t60\t0.5\tok\n#close\t1\n"
    "#fields\tlabel\trate\tnew\tbytes\tproto\nbad\t1234.25\t7\t1500\tudp\nok\t-\t7\t40\t-\n",
    "hexadecimal": CLEAN.replace("1500", "0x05DC"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "title": "Flows of 4 May, site B\n\n" + CLEAN,
    "padded title": "Flows,2024,,\n,,,\n" + CLEAN,
    "names of groups": "Flow,Size,Speed,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "repeated header": "\n".join([HEADER, LINES[0], "\ufeff" + HEADER, *LINES[1:], HEADER]),
    "summary": CLEAN + "Summary\nflows,bytes\n3,1600\n",
    "totals": CLEAN + "Total,1600,1234.75,\n",
    "footer": CLEAN + "(3 rows)\n",
    "comments": "# " + CLEAN.replace("\nudp", "\n# restarted\nudp"),
    "names": CLEAN.replace(HEADER, " PROTO,Bytes , Rate,LABEL"),
    "index": EXPECTED.to_csv(),
    "reordered": EXPECTED[EXPECTED.columns[::-1]].assign(extra=1).to_csv(index=False),
    "rows end in a separator": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "other gaps": CLEAN.replace("-,40,,", ",40,N/A,"),
    "gzip in two parts": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"flows": CLEAN, "__MACOSX/._flows": "\0", ".DS_Store": "\0", "README.txt": "x"}),
    "parquet": EXPECTED.to_parquet(),
    "parquet in zip": zipped({"a.parquet": EXPECTED.to_parquet()}),
    "json": EXPECTED.to_json(orient="records", lines=True),
    "json with NaN": "\n".join(map(json.dumps, EXPECTED.to_dict("records"))),
    "arff": "% a note\n@RELATION f\n@attribute 'proto' {tcp,udp}\n@attribute bytes numeric\n"
    "@Attribute rate real\n@attribute label string\n@DATA\n"
    "'tcp',60,0.5,ok\n% another\nudp, 1500, 1234.25, 'bad'\n?,40,?,ok\n",
    "zeek": "#separator \\x09\n#fields\tproto\tbytes\trate   label\n#types\tenum\n"
    "tcp\t60\t0.5   ok\nudp\t1500\t1234.25   bad\n(empty)\t40\t-   ok\n#close\t2024\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(save, form):
    pd.testing.assert_frame_equal(read(save(FORMS[form], "flows")), EXPECTED)


@pytest.mark.parametrize("form", ["title", "summary", "totals", "repeated header", "empty rows"])
def test_no_line_is_skipped_in_silence(save, caplog, form):
    read(save(FORMS[form]))
    assert "flows.csv: skipped" in caplog.text


REFUSALS = {
    "is empty": "\n\n",
    "UTF-8": CLEAN.encode("utf-16"),
    "spreadsheet": zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "holds no flow files": zipped({"README.md": ""}),
    "cannot read": gzip.compress(CLEAN.encode())[:-12],
    "cannot read .*Parquet": EXPECTED.to_parquet()[:-9],
    "'udp,15' has 2 fields, not 4": CLEAN + "udp,15",
    "'a,1,2,3,4' has 5 fields, not 4": CLEAN.replace("\nudp", "\na,1,2,3,4\nudp"),
    "has 3 names, but the rows have 4": CLEAN.replace("rate,", ""),
    "quote before .* is not closed": CLEAN.replace("0.5,ok", '0.5,"ok'),
    "flow 2: column 'bytes' holds '1.5 K'": CLEAN.replace("1500", "1.5 K"),
    "flow 2: column 'bytes' holds '1,500', which has two readings": CLEAN.replace(
        "1500", '"1,500"'
    ),
    "no column 'bytes'; did you mean 'byts'": CLEAN.replace("bytes", "byts"),
    "has no header": "\n".join(LINES),
    "one JSON array": EXPECTED.to_json(orient="records"),
    "is not one JSON object": EXPECTED.to_json(orient="records", lines=True) + '{"proto": ',
    "ends in 'ba', which may be 'bad' cut short": CLEAN + "udp,1,2,ba",
    "a later log in it lacks 'rate'": FORMS["zeek"] + "#fields\tproto\tbytes\tlabel\na\t1\tok\n",
    "at most 100 levels": '{"proto":' * 500 + "1" + "}" * 500,
    "JSON object of at most": '{"proto":' + "[" * 100_000 + "]" * 100_000 + "}",
    "sparse ARFF": "@attribute a real\n@data\n{0 1}\n",
    "2,001 columns": ",".join(f"c{at}" for at in range(2001)),
}


@pytest.mark.slow
@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(save, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        read(save(REFUSALS[cause]))
    assert "flows.csv" in str(refusal.value)
    assert str(refusal.value).isprintable()


def test_files_folders_and_globs_are_matched_by_name(save, tmp_path):
    first = save(CLEAN, "all/a [1].csv")
    second = save(FORMS["reordered"], "all/more/b.csv")
    save("notes", "all/README.md")
    twice = pd.concat([EXPECTED, EXPECTED], ignore_index=True)
    for source in ([first, second, first], tmp_path / "all", f"{tmp_path}/**/*.csv"):
        pd.testing.assert_frame_equal(read(source), twice)
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        flows.read([first, tmp_path / "absent.csv"], COLUMNS)


def test_a_bundle_in_the_folder_is_not_read_as_flows(save, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format1", tmp_path / "core")
    save(CLEAN, "core/mine.csv")
    pd.testing.assert_frame_equal(read(tmp_path), EXPECTED)


@pytest.mark.parametrize(
    ("last", "rows"),
    [("sum,5,1", 4), ("total,5,1", 4), ("mean,5,a", 4), ("Total,60,2", 3), ("sum,60,", 3)],
)
def test_a_flow_that_starts_like_a_summary_stays(save, last, rows):
    path = save(f"app,bytes,label\nweb,10,0\ndns,20,1\nssh,30,1\n{last}\n")
    assert len(read(path, {"app": True})) == rows


def test_a_last_line_without_a_break_may_be_whole(save):
    path = save("x,label\n1,dos\n2,dos hulk\n3,dos")
    assert read(path, {"label": True})["label"].tolist() == ["dos", "dos hulk", "dos"]


def test_an_open_quote_is_refused_before_much_is_read(save, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(text, "LONGEST_ROW", 200_000)
    path = save(CLEAN + 'tcp,1,2,"' + ("x" * 150_000 + "\n") * 3)
    with pytest.raises(ValueError, match="a row is longer than 200,000 characters"):
        read(path)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_quote_inside_a_cell_is_text(save, separator):
    path = save('x,app\n1,a 5" disk\n2,b\n3,"c"d\n'.replace(",", separator))
    assert read(path, {"app": True})["app"].tolist() == ['a 5" disk', "b", "cd"]


def test_a_non_breaking_space_makes_no_new_category(save):
    path = save("x,app\n1,Port Scan\n2,Port\xa0Scan\n")
    assert set(read(path, {"app": True})["app"]) == {"Port Scan"}
    stored_in_a_bundle = ["web", "Port\xa0Scan"]
    assert category_codes(stored_in_a_bundle, read(path, {"app": True})["app"]).tolist() == [1, 1]


def test_arff_escapes(save):
    path = save("@attribute 'it\\'s' string\n@data\n'a\\'b, 5%'\n\"c\\\"d\\\\\"\nit's\n")
    assert read(path, {"it's": True})["it's"].tolist() == ["a'b, 5%", 'c"d\\', "it's"]


def test_zeek_escapes_give_the_cells_of_its_json(save):
    cells = {r"a\\b": "a\\b", r"a\x09b": "a\tb", r"\xc3\xa9": "é", r"\x23": "#", r"\\x41": r"\x41"}
    cells |= {r"a\x01": r"a\x01", r"a\x96": r"a\x96"}
    as_text = read(save("#fields\tq\n" + "\n".join(cells)), {"q": True})
    as_json = read(save("\n".join(json.dumps({"q": q}) for q in cells.values())), {"q": True})
    assert as_text["q"].tolist() == as_json["q"].tolist() == list(cells.values())


def test_zeek_fields_hold_across_blocks(save, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 30)
    path = save("#fields\ta\tb\n" + "1\t2\n" * 40 + "#fields\tb\ta\n" + "2\t1\n" * 40)
    assert read(path, {"a": False})["a"].tolist() == [1] * 80


def test_names_stay_distinct_and_exact_ones_win(save):
    path = save("a b,a_b,A,a, x,x,x.1,\n1,2,3,4,5,6,7,8\n")
    names = first_table(path, ReadOptions()).columns
    assert names == ["a b", "a_b", "A", "a", "x", "x.2", "x.1", "Unnamed: 7"]
    frame = read(path, dict.fromkeys(["a", "A", "A_B", " a b"], False))
    assert frame.to_dict("records") == [{"a": 4, "A": 3, "A_B": 2, " a b": 1}]
    with pytest.raises(ValueError, match="no column 'X'"):
        read(save("x\n1\n"), {"x": False, "X": False})


def test_one_column_and_no_column(save):
    path = save('x\n1\n""\n3\n')
    np.testing.assert_array_equal(read(path, {"x": False})["x"], [1, np.nan, 3])
    assert len(read(path, {})) == 3


def test_bytes_that_are_not_utf8_keep_labels_apart(save):
    path = save(b"x,label\n1,a\x96\n2,a\x97\n")
    assert read(path, {"label": True})["label"].tolist() == ["a\\x96", "a\\x97"]


def test_zeek_gives_the_same_as_text_and_as_json(save):
    names = ["ts", "uid", "id.orig_h", "id.orig_p", "proto", "service", "local_orig", "duration"]
    tsv = "#fields\t" + "\t".join(names) + "\n1.5\tC1\t::1\t5\ttcp\t-\tT\t-\n"
    record = {"ts": 1.5, "uid": "C1", "id": {"orig_h": "::1", "orig_p": 5}, "proto": "tcp"}
    columns = {"id.orig_p": False, "service": True, "local_orig": False, "duration": False}
    expected = pd.DataFrame([[5.0, "-", 1.0, np.nan]], columns=list(columns))
    parquet = expected.to_parquet()
    for content in (tsv, json.dumps(record | {"local_orig": True}), parquet):
        pd.testing.assert_frame_equal(read(save(content), columns), expected)


def test_a_json_key_may_first_appear_in_a_later_block(save, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 64)
    path = save('{"a": 1}\n' * 99 + '{"a": "-", "b": "x"}\n')
    frame = read(path, {"a": False, "b": True})
    assert (frame["a"].sum(), frame["b"].tolist()) == (99, ["-"] * 99 + ["x"])


def test_every_dataframe_type_is_read():
    frame = pd.DataFrame(
        {
            "huge": [2**70, 2**53 + 1],
            "unsigned": np.array([2**64 - 1, 0], np.uint64),
            "nullable": pd.array([2**53 + 1, None], "Int64"),
            "mixed": [1, "Infinity"],
            "decimal": [Decimal("0.1"), None],
            "flag": [True, False],
            "span": pd.to_timedelta([1.5, 2], unit="s"),
            7: pd.Categorical([3, 4]),
        }
    )
    found = read(frame, dict.fromkeys(map(str, frame), False)).to_numpy()
    first, second = [2.0**70, 2.0**64, 2.0**53, 1, 0.1, 1, 1.5, 3], [2.0**53, 0, np.nan, np.inf]
    np.testing.assert_array_equal(found, [first, [*second, np.nan, 0, 2, 4]])


spelled_numbers = st.one_of(
    st.floats().map(repr),
    st.integers(-(2**80), 2**80).map(str),
    st.integers(0, 2**64 - 1).map(hex),
    st.from_regex(r"[+-]?[0-9]{1,25}\.[0-9]{0,25}([eE][+-]?[0-9]{1,3})?", fullmatch=True),
    st.sampled_from(["Infinity", "-Infinity", "9007199254740993", "4294967296", "-0", "007"]),
)


@pytest.mark.slow
@reuses_folder
@given(st.lists(spelled_numbers, min_size=1, max_size=8), st.sampled_from(["", " "]))
def test_numbers_are_correctly_rounded(save, cells, padding):
    path = save("n,x\n" + "".join(f"5,{padding}{cell}\n" for cell in cells))
    expected = [float(int(cell, 16)) if "x" in cell else float(cell) for cell in cells]
    np.testing.assert_array_equal(read(path, {"x": False})["x"], expected)


awkward_words = st.text(alphabet="ab ,;|\t\"'#\\é", max_size=6).map(lambda inner: f"w{inner}w")


@pytest.mark.slow
@reuses_folder
@given(
    st.lists(st.tuples(awkward_words, st.integers(0, 10**6), awkward_words), min_size=1),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(64, 200),
)
def test_what_a_csv_writer_wrote_comes_back(save, monkeypatch, rows, separator, quoting, block):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, quoting=quoting).writerows([("p", "q", "r"), *rows])
    frame = read(save(buffer.getvalue()), {"p": True, "q": False, "r": True})
    assert list(frame.itertuples(index=False, name=None)) == rows


def test_a_cell_of_two_lines_survives_a_block_boundary(save, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 50)
    path = save("a,b,c\n" + "1,2,x\n" * 90 + '1,2,"x\ny"\n' * 30)
    assert read(path, {"c": True})["c"].tolist() == ["x"] * 90 + ["x\ny"] * 30


@pytest.mark.slow
@settings(reuses_folder, max_examples=150)
@given(st.sampled_from(sorted(FORMS)), st.data())
def test_a_damaged_file_is_read_or_refused_in_one_line(save, form, data):
    content = bytearray(FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form])
    scraps = st.text(alphabet=',;\t\n"#{}[]-. 0x', max_size=4).map(str.encode) | st.binary(
        max_size=2
    )
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 12))] = data.draw(scraps)
    path = save(bytes(content))
    try:
        assert flows.inspect(path).rows > 0
    except ValueError as refusal:
        assert "flows.csv" in str(refusal)
        assert str(refusal).isprintable()

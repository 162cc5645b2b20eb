import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegate
from support import cores
from treegate.hwgen.compile import compile_model
from treegate.hwgen.handoff.text import c_string
from treegate.hwgen.model.quantize import Column
from treegate.sim import toolchain
from treegate.sim.checks import Flows
from treegate.sim.directed import directed_words
from treegate.sim.handoff import check_handoff

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"


@cache
def directed():
    design = treegate.open_bundle(FORMAT_1).design
    return Flows.of_words(design, directed_words(design))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "bundle")


def failed(folder):
    checks = check_handoff(treegate.open_bundle(folder), directed(), [toolchain.verilator()], 60)
    return [check.test for check in checks if not check.passed]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_harmless_edits_pass(folder):
    edit(folder / "classifier.h", "#include <float.h>", "/* Ours. */\n#include <float.h>")
    edit(folder / "README.md", " | ", "   |  ")
    assert not failed(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return nodes[at].left;", "return (nodes[at].left + 1) % 3;"),
        ("return nodes[at].left;", "return -7;"),
        ('"scan"', '"ok"'),
        ('"dns"', '"ssh"'),
        ("tdata + 1,", "tdata + 2,"),
        ("#endif", "oops\n#endif"),
    ],
)
def test_a_wrong_header_fails(folder, old, new):
    edit(folder / "classifier.h", old, new)
    assert failed(folder) == ["header_equals_model"]


def test_a_wrong_class_constant_fails(folder):
    cores.bundle(folder, treegate.open_bundle(folder).design)
    assert not failed(folder)
    edit(folder / "classifier.h", "CLASSIFIER_CLASS_SCAN 2", "CLASSIFIER_CLASS_SCAN 1")
    assert failed(folder) == ["header_equals_model"]


def test_with_no_compiler_only_an_unchanged_header_passes(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert all(c.passed for c in check_handoff(treegate.open_bundle(folder), directed(), [], 60))
    edit(folder / "classifier.h", '"scan"', '"ok"')
    assert not check_handoff(treegate.open_bundle(folder), directed(), [], 60)[-1].passed


@pytest.mark.parametrize("name", ["classifier.h", "README.md", "classifier_vectors.hex"])
def test_a_missing_file_fails(folder, name):
    (folder / name).unlink()
    assert failed(folder) == ["all_present"]


def test_swapped_codes_and_swapped_names_in_the_manifest_fail(folder):
    codes, names = (json.loads((folder / "manifest.json").read_text()) for _ in range(2))
    codes["inputs"][3]["codes"] |= {"dns": 2, "=1+1": 0}
    (folder / "manifest.json").write_text(json.dumps(codes))
    assert failed(folder) == ["data_sheet_equals_manifest", "header_equals_model"]
    names["inputs"][0]["feature"], names["inputs"][4]["feature"] = "big", "reg"
    (folder / "manifest.json").write_text(json.dumps(names))
    assert failed(folder) == ["data_sheet_equals_manifest"]


def test_the_header_reads_text_as_predict_does(tmp_path):
    known = ("-", "12", "0.5", "->", "tcp", "1e+20", "a b", "c\xa0d")
    model = DecisionTreeClassifier().fit(np.arange(9)[:, None], np.arange(9))
    design = compile_model(model, [Column("kind", "category", 0, 7, categories=known)])
    texts = [*known, "", "?", "(empty)", " tcp ", "0x0c", "12.0", "+1.2e1", ".50", "'->", "'tcp"]
    texts += ["12 a", "0x", "0x1p-1", "1e", "inf", "TCP", "100000000000000000000", "-->"]
    texts += ["tcp\xa0", "\u3000t\u200bcp", "a\u202fb", "a\u2003b", "c d", "\xa0", "\ufeff12.0"]
    texts += ["tcp" + " " * 500, "tcp" + " " * 500 + "x", "a  b", "\u200b \xa0'->"]
    pd.DataFrame({"kind": texts, "other": 1}).to_csv(tmp_path / "flows.csv", index=False)
    (cores.bundle(tmp_path, design) / "main.c").write_text(
        f"""#include "classifier.h"
        #include <stdio.h>
        int main(void) {{
            const classifier_flow flows[] = {{{", ".join(f"{{{c_string(t)}}}" for t in texts)}}};
            for (int n = 0; n < {len(texts)}; n++) printf("%d ", classifier_predict(flows + n));
        }}"""
    )
    compiler = shutil.which("cc") or toolchain.verilator().compiler
    subprocess.run([compiler, "-xc", "main.c"], cwd=tmp_path, check=True)
    in_c = map(int, subprocess.check_output([tmp_path / "a.out"]).split())
    in_python = treegate.predict(tmp_path, tmp_path / "flows.csv")
    assert dict(zip(texts, in_c, strict=True)) == dict(zip(texts, in_python, strict=True))

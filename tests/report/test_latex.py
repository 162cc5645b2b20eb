import os
import re
import shutil
import string
import subprocess

import numpy as np
import pandas as pd
import pytest

import treegate
from treegate.cli import main
from treegate.report.latex import LatexTable, Number, document
from treegate.results.means import Mean

pytestmark = pytest.mark.slow

HOSTILE = r"*[1]\input{absent}$^~%#&_"


def typeset(file, alone=True):
    """The characters that TeX sets, without spaces, from the file alone or inside a paper."""
    if not shutil.which("pdflatex") and not os.environ.get("CI"):
        pytest.skip("needs pdflatex on PATH")
    paper = rf"\documentclass[twocolumn]{{article}}\begin{{document}}\input{{{file.name}}}"
    paper += r"End\end{document}"
    source = r"\tracingoutput=1\showboxdepth=99\showboxbreadth=99999"
    source += rf"\input{{{file.name}}}" if alone else paper
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-jobname=paper", source]
    ran = subprocess.run(
        command, cwd=file.parent, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
    )
    log = (file.parent / "paper.log").read_text(errors="replace")
    assert ran.returncode == 0, log[-2000:]
    assert (file.parent / "paper.pdf").read_bytes().startswith(b"%PDF")
    assert "Missing character" not in log
    assert "Float too large" not in log
    return "".join(re.findall(r"(?m)^\.+\\O\w+/\S+ (\S)$", log))


@pytest.mark.parametrize("alone", [True, False])
def test_any_text_is_printed_as_it_is(tmp_path, alone):
    signs = string.punctuation.replace("_", "")
    names = [signs, "*a--b''c", "Café 中\x00\n", "x" * 500, *map(str, range(200))]
    rows = [(name, [Number(Mean(0.5, 0.0125), 1)]) for name in names]
    (tmp_path / "t.tex").write_bytes(document([LatexTable(signs, [signs, "[2]"], rows)]))
    text = typeset(tmp_path / "t.tex", alone)
    assert text.count(signs) >= 3
    assert "*a--b''c" in text
    assert "e(U+4E2D)(U+0000)(U+000A)" in text
    assert "19950" in text
    assert ("End" in text) != alone


@pytest.fixture
def flows(tmp_path):
    random = np.random.default_rng(0)
    code = random.integers(0, 3, 300)
    columns = {HOSTILE: 9 * code + random.integers(0, 12, 300), "b": random.integers(0, 9, 300)}
    columns |= {
        f"{HOSTILE}site": random.integers(0, 2, 300),
        "label": [f"{c}{HOSTILE}" for c in code],
    }
    pd.DataFrame(columns).to_csv(tmp_path / "flows.csv", index=False)
    return tmp_path / "flows.csv"


def test_a_sweeps_tables_compile(flows, tmp_path):
    options = {"tree": "full", "estimate": True, "split": f"group:{HOSTILE}site"}
    sweep = treegate.sweep_features(flows, tmp_path / "out", k=1, **options)
    text = typeset(tmp_path / "out/sweep.tex")
    assert text.count(HOSTILE[:-1]) >= 4
    mean = sweep.recommended_group.over_runs("accuracy")
    assert (
        rf"${100 * mean.value:.2f} \pm {100 * mean.margin:.2f}$"
        in (tmp_path / "out/sweep.tex").read_text()
    )


def test_a_comparisons_tables_compile_and_replace_no_paper(flows, tmp_path, capsys):
    command = f"compare {flows} --methods anova --models tree,extra-tree --folds 2".split()
    command += ["--report", f"{tmp_path}/paper.html"]
    (tmp_path / "paper.tex").write_text("mine")
    assert main([*command, "--latex", f"{tmp_path}/paper.tex"]) == 2
    assert main(command) == 0
    assert (tmp_path / "paper.tex").read_text() == "mine"
    assert main([*command[:-1], f"{tmp_path}/scores.html"]) == 0
    assert f"LaTeX   {tmp_path}/scores.tex" in capsys.readouterr().out
    assert "anova" in typeset(tmp_path / "scores.tex", alone=False)

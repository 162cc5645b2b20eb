"""Every `python` and `console` block of the manual runs, page by page, in a scratch folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import treegate
from treegate.sim import toolchain

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?ms)^```(python|console)\n(.*?)^```")
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(p.read_text())
]

# One process runs a page, so that the libraries load once.
PRELUDE = """
import shlex as _shlex, subprocess as _subprocess
from treegate.cli import main as _main
def _shell(line):
    program, *arguments = _shlex.split(line, comments=True)
    if program == "treegate" and not set(line) & set("|&>"):
        assert _main(arguments) == 0, line
    else:
        _subprocess.run(line, shell=True, check=True)
"""


def as_python(language, text):
    if language == "python":
        return text
    lines = text.replace("\\\n", "").splitlines()
    return "".join(f"_shell({line[2:]!r})\n" for line in lines if line.startswith("$ "))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    treegate.synthetic(3000).to_csv(tmp_path / "flows.csv", index=False)
    blocks = [as_python(*block) for block in BLOCK.findall(page.read_text())]
    simulators = toolchain.icarus().folder, toolchain.verilator().program.parent
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, *simulators, os.environ["PATH"]]))
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + "".join(blocks)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

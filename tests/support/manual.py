"""Run the manual's examples. As a script (`make examples`), it writes their output into the pages.

Every `python` and `console` block runs. A block that follows the words "as `NAME`:" is saved as
that file. In the README and the tutorials, a command's standard output stands under it.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import treegate
from treegate.sim import toolchain

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
WITH_OUTPUT = [ROOT / "README.md", *sorted(DOCS.glob("tutorials/*.md"))]

BLOCK = re.compile(r"(?ms)(?:as `(?P<file>[^`\n]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```")
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n")
# Printed after each command, to part their outputs. A Python block's own is dropped.
START, END = "\x02", "\x03"

# Each of these runs in one folder, so that later pages use the bundle that the first one builds.
SHARING = [
    ("tutorials/core.md", "tutorials/ci.md", "bundle.md", "cost.md", "commands.md"),
    ("tutorials/detector.md", "captures.md", "detector.md"),
    ("tutorials/sweep.md", "sweep.md"),
]

# One process runs a series, so that the libraries load once.
PRELUDE = f"""
import pathlib as _pathlib, shlex as _shlex, subprocess as _subprocess
from treegate.cli import main as _main
def _shell(line):
    program, *arguments = _shlex.split(line, comments=True)
    print(end={START!r}, flush=True)
    if program == "treegate" and not set(line) & set("|&>"):
        assert _main(arguments) == 0, line
    else:
        _subprocess.run(line, shell=True, check=True)
    print(end={END!r}, flush=True)
"""


def all_series():
    """Every page with an example to run, in lists of those that share a folder."""
    shared = [[DOCS / name for name in names] for names in SHARING]
    alone = [page for page in PAGES if not any(page in pages for pages in shared)]
    return shared + [[page] for page in alone if as_python(page)]


def as_python(page):
    program = ""
    for file, language, text in BLOCK.findall(page.read_text()):
        if file:
            program += f"_pathlib.Path({file!r}).write_text({text!r})\n"
        elif language == "python":
            program += text
        elif language == "console":
            lines = (line.replace("\\\n", "") for line in COMMAND.findall(text))
            program += "".join(f"_shell({line!r})\n" for line in lines)
    return program


def run(pages, folder):
    """Run the pages' examples in `folder`, and give each page's text with its real output."""
    program = "".join(map(as_python, pages))
    if "treegate synthetic" not in program:
        treegate.synthetic(3000).to_csv(folder / "flows.csv", index=False)
    simulators = toolchain.icarus().folder, toolchain.verilator().program.parent
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, *simulators, os.environ["PATH"]]))
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + program],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    outputs = iter(re.findall(f"(?s){START}(.*?){END}", done.stdout))

    def with_output(block):
        if block["language"] != "console":
            return block[0]
        text = "".join(line[0] + next(outputs) for line in COMMAND.finditer(block["text"]))
        return block[0].replace(block["text"], text)

    return {page: BLOCK.sub(with_output, page.read_text()) for page in pages}


if __name__ == "__main__":
    for pages in all_series():
        if pages[0] in WITH_OUTPUT and pages[0].name in (sys.argv[1:] or [pages[0].name]):
            with tempfile.TemporaryDirectory() as folder:
                for page, text in run(pages, Path(folder)).items():
                    if page in WITH_OUTPUT:
                        page.write_text(text)

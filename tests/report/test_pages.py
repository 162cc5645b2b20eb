import html
import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import treegate
from treegate.cli import main
from treegate.cli.arguments import parse
from treegate.options import BuildOptions
from treegate.results.origin import origin_of

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)">$\\nope$'
WIDTHS = 375, 1280


def hostile_flows(classes):
    random = np.random.default_rng(0)
    code = random.integers(0, classes, 600)
    return pd.DataFrame(
        {
            MARKUP: code // 2 * 10 + random.integers(0, 8, 600),
            "service": np.array(["</table>", "dns"])[(code + (random.random(600) < 0.1)) % 2],
            "a_very_long_name_" * 5: random.integers(0, 9, 600),
            "label": [f"{MARKUP} {number}" for number in code],
        }
    )


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for classes in (2, 20):
        hostile_flows(classes).to_csv(folder / f"{classes}.csv", index=False)
        options = {"k": 2, "tree": "full", "target": "ecp5", "sim": "icarus"}
        treegate.build(folder / f"{classes}.csv", folder / f"bundle{classes}", **options)
    flows = folder / "20.csv"
    treegate.sweep_features(flows, folder / "sweep", k=2, tree="full", estimate=True)
    assert main(f"rank {flows} -o {folder}/ranking.json".split()) == 0
    comparing = f"--methods anova --models tree --report {folder}/comparison.html"
    assert main(f"compare {flows} {comparing}".split()) == 0
    found = sorted(folder.rglob("*.html"))
    assert len(found) == 5
    return found


def test_pages_stand_alone_and_name_no_path(pages):
    for page in pages:
        text = page.read_text()
        assert MARKUP in html.unescape(text)
        assert MARKUP not in text
        assert not re.search(r"https?:|<script|<link|src=\"(?!data:)", text)
        assert page.parents[1].name not in text
        assert re.search(r"<pre>treegate \w+ 20?\.csv", text)


def test_a_bundles_page_gives_its_figures(pages):
    page = next(page for page in pages if page.parent.name == "bundle20")
    text, figures = page.read_text(), treegate.open_bundle(page.parent).figures
    headline = re.search(r"(?s)<h1>(.*)</h1>", text)[1]
    assert f"{figures['accuracy']:.2%}" in headline
    assert f"{figures['luts']} LUTs" in headline
    matrix = re.search(r'(?s)id="confusion".*?</table>', text)[0]
    assert sum(map(int, re.findall(r">(\d+)</td>", matrix))) == figures["test_flows"]
    assert text.count("→") == figures["leaves"]
    assert re.search(r"Slices, at least\D*(\d+)", text)[1] == str(figures["slices"])
    assert f"at least | {figures['slices']} |" in page.with_name("README.md").read_text()


def test_pages_fit_a_phone_and_a_desktop(pages, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    assert browser, "CI needs chromium on PATH"
    frames = [
        f'<iframe width={width} srcdoc="{html.escape(page.read_text())}"></iframe>'
        for page in pages
        for width in WIDTHS
    ]
    probe = """<script>onload = () => document.body.textContent = JSON.stringify(
      [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
        spill: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        broken: [...page.images].filter(image => !image.naturalWidth).length,
        images: page.images.length,
        headline: page.querySelector("h1").getBoundingClientRect().top,
      })))</script>"""
    (tmp_path / "all.html").write_text(f'<meta charset="utf-8"><body>{"".join(frames)}{probe}')
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --disable-quic --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path}", f"{tmp_path}/all.html"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    seen = json.loads(re.search(r"<body>(\[.*\])", shown)[1])
    assert len(seen) == len(frames)
    assert all(page["spill"] == page["broken"] == 0 and page["headline"] < 100 for page in seen)
    assert sum(page["images"] for page in seen) == len(WIDTHS) * (4 + 1)


def test_only_a_report_is_replaced(tmp_path, capsys):
    ranking = treegate.rank_features(hostile_flows(2), k=1, method="anova")
    first = treegate.write_report(ranking, tmp_path / "page.html").read_bytes()
    assert treegate.write_report(ranking, tmp_path / "page.html").read_bytes() == first
    (tmp_path / "mine.html").write_text("<!DOCTYPE html> mine")
    assert main(["rank", "absent.csv", "-o", str(tmp_path / "mine.json")]) == 2
    assert "mine.html exists and is not a report" in capsys.readouterr().err
    assert (tmp_path / "mine.html").read_text() == "<!DOCTYPE html> mine"


def test_the_command_reads_back_as_its_options():
    options = {
        "k": 3,
        "label": "it's; rm x",
        "benign": "-1",
        "filters": ["missing", "collinear"],
        "width": {"*": "data", "a b": 12},
        "max_luts": 0,
    }
    origin = origin_of(
        "build",
        BuildOptions(["/home/me/a b.csv"], "/home/me/out", test="/home/me/test.csv", **options),
    )
    files = {"flows": ["a b.csv"], "test": ["test.csv"], "output": "out"}
    assert parse(shlex.split(origin.command)[1:]) == options | files | {
        "command": "build",
        "json": False,
    }

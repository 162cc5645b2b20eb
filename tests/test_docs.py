"""The manual's examples run, and its links lead somewhere."""

import re
import runpy

import pytest

from support import manual

OUTCOME = re.compile(r"\bPASS\w*|\bFAIL\w*|no mismatch|exit status \d")


@pytest.mark.slow
@pytest.mark.parametrize(
    "pages", manual.all_series(), ids=lambda pages: str(pages[0].relative_to(manual.ROOT))
)
def test_the_examples_run_and_end_as_shown(pages, tmp_path):
    for page, real in manual.run(pages, tmp_path).items():
        if page in manual.WITH_OUTPUT:
            shown = set(OUTCOME.findall(page.read_text()))
            assert set(OUTCOME.findall(real)) == shown, f"{page.name}: run `make examples`"
        if page.parent.name == "tutorials" and "$ iverilog" in real:
            assert simulated(real) == predicted(real) != {}


def class_codes(text):
    """The code of each class, from the rows of the data sheet that a tutorial shows."""
    return {name: int(code) for code, name in re.findall(r"(?m)^\| (\d) \| (.*?) \|", text)}


def predicted(text):
    """What a tutorial's `predict` printed: each attack's code by flow, or each code's frames."""
    codes, lines = class_codes(text), re.search(r"\$ treegate predict .*\n([^`]*)", text)[1]
    if counts := re.findall(r"(?m)^ *(\d+) (.*)", lines):
        return {codes[name]: int(count) for count, name in counts}
    return {flow: codes[name] for flow, name in enumerate(lines.splitlines()) if name != "Benign"}


def simulated(text):
    """The same, as the tutorial's own test bench printed it."""
    alarms = re.findall(r"(?m)^sim: flow (\d+) is of class (\d+)", text)
    frames = re.findall(r"(?m)^sim: (\d+) frames of class (\d+)", text)
    return {int(key): int(value) for key, value in alarms + [pair[::-1] for pair in frames]}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", manual.BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as its file and its heading, which may be empty."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(manual.ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no heading {anchor}"


def test_the_readme_lists_every_page():
    readme, *pages = manual.PAGES
    assert {page.resolve() for page in pages} <= {file for file, _ in links(readme)}


def test_the_apis_reference_follows_the_docstrings():
    script = runpy.run_path(manual.DOCS / "write_api.py")
    assert script["reference"]() == script["PAGE"].read_text(), "run `make api`"

"""A ranking's or a comparison's page, and LaTeX tables, as files of their own."""

import hashlib
from pathlib import Path

from treegate.hwgen.host.cache import cache_folder
from treegate.hwgen.host.folder import OwnFile
from treegate.keywords import File
from treegate.report import latex
from treegate.report.pages import OPENING, comparison_page, ranking_page
from treegate.report.tables import comparison_tables, sweep_tables
from treegate.results.comparison import Comparison
from treegate.results.origin import Origin
from treegate.results.ranking import Ranking
from treegate.results.sweep import Sweep

REPORT_FILE = OwnFile.marked("a report", OPENING.encode())
LATEX_FILE = OwnFile.marked("a file of tables that treegate wrote", latex.OPENING.encode())


def write_report(
    result: Ranking | Comparison,
    path: File | None = None,
    origin: Origin | None = None,
) -> Path:
    """Write the HTML page of a ranking or a comparison, and give its path.

    Only a report is ever replaced. With no path it goes to the user's cache. `origin` is the
    command that the page names as having made it.
    """
    if isinstance(result, Ranking):
        page = ranking_page(result, origin)
    else:
        page = comparison_page(result, origin)
    return _write(REPORT_FILE, page, path, ".html")


def write_latex(result: Sweep | Comparison, path: File | None = None) -> Path:
    """Write the tables for a paper, and give the path. Only such tables are ever replaced.

    With no path they go to the user's cache.
    """
    tables = sweep_tables(result) if isinstance(result, Sweep) else comparison_tables(result)
    return _write(LATEX_FILE, tables, path, ".tex")


def _write(kind: OwnFile, content: bytes, path: File | None, suffix: str) -> Path:
    name = hashlib.sha256(content).hexdigest()[:12] + suffix
    path = Path(path or cache_folder("reports") / name)
    kind.write(path, content)
    return path

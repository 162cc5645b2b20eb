"""A ranking's or a comparison's page as a file of its own."""

import hashlib
import os
from pathlib import Path

from treegate.hwgen.host.cache import cache_folder
from treegate.hwgen.host.folder import OwnFile
from treegate.report.pages import OPENING, comparison_page, ranking_page
from treegate.results.comparison import Comparison
from treegate.results.origin import Origin
from treegate.results.ranking import Ranking

REPORT_FILE = OwnFile.marked("a report", OPENING.encode())


def write_report(
    result: Ranking | Comparison,
    path: str | os.PathLike[str] | None = None,
    origin: Origin | None = None,
) -> Path:
    """Write the page whole or not at all, and give its path. Only a report is ever replaced.

    With no path it goes to the user's cache.
    """
    if isinstance(result, Ranking):
        page = ranking_page(result, origin)
    else:
        page = comparison_page(result, origin)
    path = Path(path or cache_folder("reports") / f"{hashlib.sha256(page).hexdigest()[:12]}.html")
    REPORT_FILE.write(path, page)
    return path

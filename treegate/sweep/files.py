"""A sweep's folder."""

from pathlib import Path
from typing import Any

from treegate.hwgen.host.folder import check_replaceable, publish
from treegate.report.charts import DETECTOR_PANELS, PANELS, image, sweep_figure
from treegate.report.pages import REPORT, sweep_page
from treegate.report.spreadsheet import csv_text
from treegate.report.tables import sweep_tables
from treegate.results.sweep import Sweep

INDEX, TABLE, BASELINES, LATEX = "sweep.json", "sweep.csv", "baselines.csv", "sweep.tex"
_FORMATS = ("svg", "pdf")


def check_folder(folder: Path) -> None:
    """Refuse a folder in which the sweep's files would replace a user's."""
    figures = [f"{panel}.{kind}" for panel in PANELS for kind in _FORMATS]
    check_replaceable(folder, [TABLE, BASELINES, LATEX, REPORT, *figures], INDEX)


def write_folder(folder: Path, sweep: Sweep) -> None:
    """Write the tables, figures and report, all or none."""
    found = sweep.to_dict()
    files = {TABLE: _sheet(found["points"]), LATEX: sweep_tables(sweep)}
    if sweep.baselines:
        files[BASELINES] = _sheet(found["baselines"])
    measured = (name for name in DETECTOR_PANELS if getattr(sweep.points[0], name) is not None)
    panels = (*PANELS, *measured)
    for panel in panels:
        figure = sweep_figure(sweep, panel)
        files |= {f"{panel}.{kind}": image(figure, kind) for kind in _FORMATS}
    files[REPORT] = sweep_page(sweep, {panel: files[f"{panel}.svg"] for panel in panels})
    publish(folder, files, INDEX, found)


def _sheet(records: list[dict[str, Any]]) -> bytes:
    """A row for each record, with a column for each class's recall and no confusion matrix."""
    names = [name for name in records[0] if name not in ("class_recall", "classes", "confusion")]
    classes = sorted({label for record in records for label in record["class_recall"]})
    rows: list[list[Any]] = [[*names, *(f"recall_{label}" for label in classes)]]
    for record in records:
        flat = record | {"features": ",".join(record["features"])}
        rows.append([*map(flat.get, names), *map(record["class_recall"].get, classes)])
    return csv_text(rows).encode()

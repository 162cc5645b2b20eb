"""A sweep's folder."""

from pathlib import Path

from treegate.hwgen.host.folder import check_replaceable, publish
from treegate.report.charts import PANELS, image, sweep_figure
from treegate.report.pages import REPORT, sweep_page
from treegate.report.spreadsheet import csv_text
from treegate.results.sweep import Sweep

INDEX, TABLE = "sweep.json", "sweep.csv"
_FORMATS = ("svg", "pdf")


def check_folder(folder: Path) -> None:
    figures = [f"{panel}.{kind}" for panel in PANELS for kind in _FORMATS]
    check_replaceable(folder, [TABLE, REPORT, *figures], INDEX)


def write_folder(folder: Path, sweep: Sweep) -> None:
    found = sweep.to_dict()
    rows = [point | {"features": ",".join(point["features"])} for point in found["points"]]
    files = {TABLE: csv_text([rows[0], *(row.values() for row in rows)]).encode()}
    for panel in PANELS:
        figure = sweep_figure(sweep, panel)
        files |= {f"{panel}.{kind}": image(figure, kind) for kind in _FORMATS}
    files[REPORT] = sweep_page(sweep, {panel: files[f"{panel}.svg"] for panel in PANELS})
    publish(folder, files, INDEX, found)

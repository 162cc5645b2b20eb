"""Read flow files as people have them, and turn them into rows that a tree can learn from."""

from treegate.flows.dataset import Dataset, load
from treegate.flows.inspection import ColumnSummary, Inspection, inspect
from treegate.flows.tables import column_names, declared_widths, read
from treegate.flows.traffic import synthetic
from treegate.flows.values import Feature, Rows
from treegate.keywords import Source

__all__ = [
    "ColumnSummary",
    "Dataset",
    "Feature",
    "Inspection",
    "Rows",
    "Source",
    "column_names",
    "declared_widths",
    "inspect",
    "load",
    "read",
    "synthetic",
]

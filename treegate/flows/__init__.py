"""Read flow files as people have them, and turn them into rows that a tree can learn from."""

from treegate.flows.dataset import Dataset, load
from treegate.flows.inspection import Inspection, inspect
from treegate.flows.tables import read
from treegate.flows.traffic import synthetic
from treegate.flows.values import Feature, Rows

__all__ = [
    "Dataset",
    "Feature",
    "Inspection",
    "Rows",
    "inspect",
    "load",
    "read",
    "synthetic",
]

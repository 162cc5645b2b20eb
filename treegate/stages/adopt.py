"""From a model that the user has fitted to a design."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows import column_names, declared_widths
from treegate.flows.names import listed, match, require
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.compile import Hardware, compile_model
from treegate.hwgen.importers.imported import Imported
from treegate.hwgen.importers.loading import import_model, read_model
from treegate.hwgen.model.ensemble import Trees, model_of
from treegate.hwgen.model.formats import FLOAT32_MAX, splits_numbers
from treegate.hwgen.model.quantize import Column, describe_values, thresholds_of
from treegate.keywords import ObjectOrFile
from treegate.options import GenerateOptions, ReadOptions, UpdateOptions
from treegate.stages.ports import with_widths
from treegate.stages.read import read_columns
from treegate.stages.within import check_codes, design_within

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Adopted:
    """Of the `flows` given, the design gives `changed` another class than the user's model does."""

    design: Design
    columns: Sequence[Column]
    flows: int
    changed: int


def adopt(options: GenerateOptions) -> Adopted:
    """The user's model on ports that suit the data."""
    original, reading = _imported(options.model), options.given(ReadOptions)
    header = column_names(options.data, **reading)
    names = _feature_names(original, options.features, header)

    flows = read_columns(options.data, dict.fromkeys(names, False), options)
    batches = [batch[names].value_counts(sort=False, dropna=False) for batch in flows]
    if not sum(map(len, batches)):
        raise ValueError("the data holds no flows")
    counts = pd.concat(batches)
    rows = counts.index.to_frame().to_numpy(dtype=np.float64)
    layout_widths = declared_widths(options.data, **reading)
    columns = _columns(original.trees, names, rows, options.nullable, layout_widths)
    columns = with_widths(columns, options.width, header)

    log.info("Compiling %s leaves", f"{sum(tree.leaves for tree in original.trees):,}")
    rows = np.ascontiguousarray(np.clip(rows, -FLOAT32_MAX, FLOAT32_MAX))
    wanted = original.predict(rows)
    whole = [column.kind == "integer" for column in columns]
    trees = original.for_hardware(rows, wanted, whole, options.snap)
    plain = model_of(trees, original.classes, len(names), names)
    design = compile_model(plain, columns, **options.given(Hardware))
    changed = counts.to_numpy()[design.verdicts(rows) != wanted].sum()
    return Adopted(design, columns, int(counts.sum()), int(changed))


def adopt_within(running: Bundle, options: UpdateOptions) -> Design:
    """The user's tree in a reloadable core."""
    interface = running.design.interface
    if isinstance(options.model, str | os.PathLike):
        check_codes(Path(options.model), interface)
    found = _imported(options.model)
    running.design.engine.check_model(len(found.trees))
    if found.base.any() or found.last_wins_ties or found.tests_float64:
        raise ValueError("the memory engine takes a single decision tree, not a boosted model")
    names = options.features or found.names
    if names is None:
        names = [port.feature for port in interface.inputs]
    if len(names) != found.features:
        raise ValueError(
            f"the tree takes {found.features} features, not the {len(names)} of {listed(names)}; "
            "name its own, in order, with `features`"
        )
    return design_within(running, found.trees[0], found.classes.tolist(), list(map(str, names)))


def _imported(model: ObjectOrFile) -> Imported:
    return import_model(read_model(Path(model)) if isinstance(model, str | os.PathLike) else model)


def _feature_names(model: Imported, given: Sequence[str] | None, header: list[str]) -> list[str]:
    if given is None and model.names is not None:
        # LightGBM stores a name with underscores for its spaces.
        spelled = {column.replace(" ", "_"): column for column in header}
        known = match(model.names, header)
        given = [n if n in known else spelled.get(n.lstrip("_"), n) for n in map(str, model.names)]
    if given is None and len(header) != model.features:
        raise ValueError(
            f"the model has {model.features} unnamed features and the data has {len(header)} "
            f"columns ({listed(header)}); name the model's, in order, with `features`"
        )
    names = header if given is None else list(given)
    if not len(set(names)) == len(names) == model.features:
        raise ValueError(f"the model takes {model.features} distinct features, not {listed(names)}")
    return names


def _columns(
    trees: Trees,
    names: list[str],
    rows: NDArray[np.float64],
    nullable: Sequence[str],
    layout_widths: dict[str, int],
) -> list[Column]:
    trimmed = [name.strip() for name in names]
    flagged = require(nullable, trimmed, "`nullable`: the model").values()
    in_layout = match(names, list(layout_widths))
    columns = []
    for index, name in enumerate(names):
        column = describe_values(name, rows[:, index])
        fitted_on_gaps = not all(map(splits_numbers, thresholds_of(index, trees)))
        gaps = column.gaps or fitted_on_gaps or trimmed[index] in flagged
        width = layout_widths[in_layout[name]] if name in in_layout else None
        columns.append(replace(column, gaps=gaps, layout_width=width))
    return columns

"""A bundle from a model that the user has fitted."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.delivery import Result, check_folder, deliver, write_result
from treegate.flows import Source, column_names, declared_widths, read
from treegate.flows.names import listed, match, require
from treegate.hwgen.compile import Hardware, compile_model
from treegate.hwgen.importers.imported import Imported
from treegate.hwgen.importers.loading import import_model, read_model
from treegate.hwgen.model.ensemble import Trees, model_of
from treegate.hwgen.model.formats import FLOAT32_MAX, splits_numbers
from treegate.hwgen.model.quantize import Column, describe_values, thresholds_of
from treegate.options import CoreOptions, HardwareOptions, check_known, pick
from treegate.ports import with_widths

log = logging.getLogger(__name__)

# Past this much Verilog, simulation and synthesis take minutes where generating took seconds.
MOST_CHECKED_BYTES = 1_000_000


def generate(
    model: Any,
    data: Source,
    output: str | os.PathLike[str],
    *,
    snap: bool = False,
    check: bool | None = None,
    features: Sequence[str] | None = None,
    nullable: Sequence[str] = (),
    layout: str | os.PathLike[str] | None = None,
    **options: Unpack[CoreOptions],
) -> Result:
    """Write a bundle for a fitted tree or ensemble, given as an object or as its file's path.

    `data` shows each feature's range and kind. A tree keeps its function on every input; an
    ensemble's leaf values are rounded, finely. `snap` lets thresholds and leaf values move as far
    as no flow in `data` changes class. `features` names the model's columns if it was fitted
    without names. `check` verifies every flow in `data` and counts the LUTs first; by default that
    is done unless the core passes `MOST_CHECKED_BYTES`.
    """
    check_known(options, CoreOptions)
    hardware = Hardware(**pick(options, HardwareOptions))
    is_path = isinstance(model, str | os.PathLike)
    original = import_model(read_model(Path(model)) if is_path else model)
    header = column_names(data, layout=layout)
    names = _feature_names(original, features, header)
    check_folder(output, hardware)

    def flows() -> Iterator[pd.DataFrame]:
        return read(data, dict.fromkeys(names, False), layout=layout)

    batches = [batch[names].value_counts(sort=False, dropna=False) for batch in flows()]
    if not sum(map(len, batches)):
        raise ValueError("the data holds no flows")
    counts = pd.concat(batches)
    rows = counts.index.to_frame().to_numpy(dtype=np.float64)
    columns = _columns(original.trees, names, rows, nullable, declared_widths(data, layout=layout))
    columns = with_widths(columns, options.get("width"), header)

    log.info("Compiling %s leaves", f"{sum(tree.leaves for tree in original.trees):,}")
    rows = np.ascontiguousarray(np.clip(rows, -FLOAT32_MAX, FLOAT32_MAX))
    wanted = original.predict(rows)
    trees = original.for_hardware(rows, wanted, [c.kind == "integer" for c in columns], snap)
    plain = model_of(trees, original.classes, len(names), names)
    design = compile_model(plain, columns, **vars(hardware))

    changed = int(counts.to_numpy()[design.verdicts(rows) != wanted].sum())
    known: dict[str, Any] = {"changed": changed} if snap else {}
    if len(trees) > 1 or changed:
        known["agreement"] = int(counts.sum()) - changed, int(counts.sum())
    if check or (check is None and len(design.core) <= MOST_CHECKED_BYTES):
        return deliver(design, columns, flows(), output, options, **known)
    result = Result(Path(output), design, None, None, **known)
    write_result(result, columns)
    return result


def _feature_names(model: Imported, given: Sequence[str] | None, header: list[str]) -> list[str]:
    if given is None and model.names is not None:
        # LightGBM stores a name with underscores for its spaces.
        spelled = {column.replace(" ", "_"): column for column in header}
        known = match(model.names, header)
        given = [n if n in known else spelled.get(n.lstrip("_"), n) for n in map(str, model.names)]
    if given is None and len(header) != model.features:
        raise ValueError(
            f"the model has {model.features} unnamed features and the data has {len(header)} "
            f"columns ({listed(header)}); name the model's, in order, with --features"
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
    flagged = require(nullable, trimmed, "--nullable: the model").values()
    in_layout = match(names, list(layout_widths))
    columns = []
    for index, name in enumerate(names):
        column = describe_values(name, rows[:, index])
        fitted_on_gaps = not all(map(splits_numbers, thresholds_of(index, trees)))
        gaps = column.gaps or fitted_on_gaps or trimmed[index] in flagged
        width = layout_widths[in_layout[name]] if name in in_layout else None
        columns.append(replace(column, gaps=gaps, layout_width=width))
    return columns

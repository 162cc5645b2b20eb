"""A bundle from a tree that the user has fitted."""

import copy
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.delivery import Result, check_ready, deliver
from treegate.flows import Source, column_names, declared_widths, read
from treegate.flows.names import listed, match, require
from treegate.hwgen.compile import Hardware, compile_model
from treegate.hwgen.fit.estimator import LutTreeClassifier
from treegate.hwgen.fit.snap import snap as snap_thresholds
from treegate.hwgen.model.formats import FLOAT32_MAX, splits_numbers
from treegate.hwgen.model.quantize import Column, describe_values
from treegate.hwgen.model.storage import load_model
from treegate.hwgen.model.tree import Tree, from_sklearn
from treegate.options import CoreOptions, HardwareOptions, check_known, pick
from treegate.ports import with_widths

log = logging.getLogger(__name__)


def generate(
    model: Any,
    data: Source,
    output: str | os.PathLike[str],
    *,
    snap: bool = False,
    features: Sequence[str] | None = None,
    nullable: Sequence[str] = (),
    layout: str | os.PathLike[str] | None = None,
    **options: Unpack[CoreOptions],
) -> Result:
    """Write a bundle for a fitted tree, given as an estimator or as the path of a skops file.

    `data` shows each feature's range and kind, and every flow in it is verified. The core equals
    the model on every input, unless `snap` lets thresholds move where `data` has no flow to mind.
    `features` names the model's columns if it was fitted without names.
    """
    check_known(options, CoreOptions)
    hardware = Hardware(**pick(options, HardwareOptions))
    model = _own_copy(model)
    tree = from_sklearn(model)
    header = column_names(data, layout=layout)
    names = _feature_names(model, features, header)
    check_ready(output, hardware, options)

    wanted = dict.fromkeys(names, False)
    batches = [batch[names].drop_duplicates() for batch in read(data, wanted, layout=layout)]
    if not sum(map(len, batches)):
        raise ValueError("the data holds no flows")
    rows = pd.concat(batches).to_numpy(dtype=np.float64)
    columns = _columns(tree, names, rows, nullable, declared_widths(data, layout=layout))
    columns = with_widths(columns, options.get("width"), header)

    original = model
    if snap:
        log.info("Moving thresholds")
        rounded = np.clip(rows, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)
        tree = snap_thresholds(tree, rounded, [column.kind == "integer" for column in columns])
        model = copy.deepcopy(model)
        model.tree_.threshold[...] = tree.threshold
    log.info("Compiling a tree of %s leaves", f"{tree.leaves:,}")
    design = compile_model(model, columns, **vars(hardware))

    changed = None
    if snap:
        before = replace(design, model=original)
        coded = map(design.interface.code, read(data, wanted, layout=layout))
        changed = sum(int((design.verdicts(c) != before.verdicts(c)).sum()) for c in coded)
    flows = read(data, wanted, layout=layout)
    return deliver(design, columns, flows, output, options, changed=changed)


def _own_copy(model: Any) -> Any:
    if isinstance(model, str | os.PathLike):
        return load_model(Path(model))
    if isinstance(model, LutTreeClassifier):
        model = getattr(model, "model_", model)
    model = copy.copy(model)
    if isinstance(getattr(model, "random_state", None), np.random.RandomState):
        model.random_state = None  # only fitting uses it, and a bundle's model holds nothing else
    return model


def _feature_names(model: Any, given: Sequence[str] | None, header: list[str]) -> list[str]:
    count = model.n_features_in_
    if given is None:
        given = getattr(model, "feature_names_in_", None)
    if given is None and len(header) != count:
        raise ValueError(
            f"the model has {count} unnamed features and the data has {len(header)} columns "
            f"({listed(header)}); name the model's, in order, with --features"
        )
    names = header if given is None else [str(name) for name in given]
    if len(set(names)) != count or len(names) != count:
        raise ValueError(f"the model takes {count} distinct features, not {listed(names)}")
    return names


def _columns(
    tree: Tree,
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
        fitted_on_gaps = not all(map(splits_numbers, tree.threshold[tree.tests_of(index)]))
        gaps = column.gaps or fitted_on_gaps or trimmed[index] in flagged
        width = layout_widths[in_layout[name]] if name in in_layout else None
        columns.append(replace(column, gaps=gaps, layout_width=width))
    return columns

"""From a model that the user has fitted to a design."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate import rank
from treegate.flows import read
from treegate.flows.names import listed, match, require
from treegate.flows.tables import SourceTable, first_table
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.compile import Hardware, compile_model
from treegate.hwgen.importers.files import read_model
from treegate.hwgen.importers.folding import fold
from treegate.hwgen.importers.imported import Imported
from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.importers.scaling import check_scale
from treegate.hwgen.importers.words import Vocabulary
from treegate.hwgen.model.ensemble import Trees, model_of
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.ports import Reading, category_codes
from treegate.hwgen.model.quantize import Column, describe_values
from treegate.hwgen.model.sets import OutgrownError
from treegate.hwgen.model.tree import MAX_NODES, class_indices
from treegate.keywords import ObjectOrFile, Source
from treegate.options import GenerateOptions, ReadOptions, UpdateOptions
from treegate.results.bundle import Result
from treegate.stages.naming import source_names
from treegate.stages.pairs import check_pairs, packed_columns, pairs_of
from treegate.stages.ports import saturating, with_widths
from treegate.stages.read import check_not_captures, read_columns
from treegate.stages.within import bundled_ports, check_codes, columns_of, design_within

log = logging.getLogger(__name__)

# Below this, every whole number is a float32.
_EXACT_IN_FLOAT32 = 1 << 24
# With their sets as thresholds, trees are small up to so many nodes, or so many times their own.
_SMALL_NODES, _SMALL_GROWTH = 1 << 15, 8


@dataclass(frozen=True)
class Translated:
    """The user's model as plain `trees` on `columns`.

    Of the `flows` given, they give `changed` another class than the user's model does.
    """

    trees: Trees
    columns: Sequence[Column]
    flows: int
    changed: int


@dataclass(frozen=True)
class _Flows:
    """Rows of raw values, and how many flows each stands for."""

    table: pd.DataFrame
    counts: NDArray[np.integer]


def adopt(options: GenerateOptions) -> Result:
    """The user's model on ports that suit the data, as a result that is not yet verified."""
    check_not_captures(options.data)
    original = _imported(options.model)
    found = translate(original, options)
    if pairs := packed_columns(options.model, found.trees, found.columns, pairs_of(options)):
        found = translate(original, options, pairs)
    log.info("Compiling %s leaves", f"{sum(tree.leaves for tree in found.trees):,}")
    names = [column.name for column in found.columns]
    plain = model_of(found.trees, original.classes, len(names), names)
    design = compile_model(plain, found.columns, **options.given(Hardware))
    may_differ = len(found.trees) > 1 or found.changed
    return Result(
        Path(options.output),
        design,
        changed=found.changed if options.snap else None,
        agreement=(found.flows - found.changed, found.flows) if may_differ else None,
        saturating=saturating(found.columns, design.interface),
    )


def translate(
    original: Imported, options: GenerateOptions, pairs: Collection[str] = ()
) -> Translated:
    """Refuses trees that differ from the original on the data, unless `snap` allows that.

    Numbers that are categories keep their raw ports while the trees stay small. If they do not,
    the feature with the most categories gets codes, whose order makes its sets cheap. The model
    takes the columns in `pairs` as their ports do, two codes in one integer.
    """
    table = first_table(options.data, options)
    header = table.columns
    names = source_names(original, options.features, header, "the data")
    sources = dict(zip(names, original.sources.values(), strict=True))
    coded = _bundled_categories(options.model, names)
    is_text = {name: source.is_text or name in coded for name, source in sources.items()}
    codable = [name for name in names if sources[name].is_categorical and not is_text[name]]
    codable.sort(key=lambda name: len(sources[name].named))
    nodes = sum(len(member.tree.left) for member in original.members)
    small = min(max(_SMALL_NODES, _SMALL_GROWTH * nodes), MAX_NODES)
    while True:
        flows = _distinct(options.data, is_text, pairs, options)
        columns = _described(flows.table, options.nullable, table)
        columns = [
            replace(c, is_pair=c.name in pairs, categories=coded.get(c.name, ())) for c in columns
        ]
        columns = with_widths(columns, options.width, header)
        try:
            return _checked(original, columns, flows, options.snap, small if codable else MAX_NODES)
        except OutgrownError:
            if not codable:
                raise
        name = codable.pop()
        is_text[name] = True
        log.warning("the port of %r takes a code, as its sets of raw values are too many", name)


def adopt_within(running: Bundle, options: UpdateOptions) -> Design:
    """The user's tree in a reloadable core."""
    check_codes(options.model, running.design.interface)
    original = _imported(options.model)
    running.design.engine.check_model(len(original.members))
    ports = {column.name: column for column in columns_of(running)}
    names = source_names(original, options.features, list(ports), "the core")
    known = match(names, list(ports))
    # A feature without a port is refused later, if the tree tests it.
    columns = [ports[known[n]] if n in known else Column(n, "real", 0, 0) for n in names]
    for column, source in zip(columns, original.sources.values(), strict=True):
        if source.is_text and column.name in ports and column.kind != "category":
            raise ValueError(f"{column.name!r} is text to the model, and a number to the core")

    flows = _Flows(pd.DataFrame(), np.zeros(0, dtype=np.int64))
    if options.data is not None:
        is_text = {name: column.kind == "category" for name, column in ports.items()}
        pairs = [name for name, column in ports.items() if column.is_pair]
        flows = _distinct(options.data, is_text, pairs, options)
    (tree,) = _checked(original, columns, flows, cheap=False, fixed=True).trees
    check_pairs(options.model, tree, columns)
    return design_within(running, tree, original.classes.tolist(), names)


def _bundled_categories(model: ObjectOrFile, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """A bundle's own model takes text as codes. Its manifest gives each such column's words."""
    ports = bundled_ports(model)
    found = match(names, [name for name, port in ports.items() if port.is_text])
    return {name: ports[feature].categories for name, feature in found.items()}


def _imported(model: ObjectOrFile) -> Imported:
    if isinstance(model, str | os.PathLike):
        model = read_model(Path(model), [getattr(rank, name) for name in rank.__all__])
    return import_model(model)


def _checked(
    original: Imported,
    columns: Sequence[Column],
    flows: _Flows,
    cheap: bool,
    most_nodes: int = MAX_NODES,
    fixed: bool = False,
) -> Translated:
    """The original as plain trees, compared with its own verdicts on the raw flows."""
    words = {
        at: Vocabulary(source, _as_read)
        for at, source in enumerate(original.sources.values())
        if source.is_text or (source.is_categorical and columns[at].kind == "category")
    }
    given = {at: flows.table[c.name] for at, c in enumerate(columns) if c.name in flows.table}
    numbers = {
        at: np.clip(values.to_numpy(dtype=np.float64), -FLOAT32_MAX, FLOAT32_MAX)
        for at, values in given.items()
        if columns[at].kind != "category"
    }
    folded = fold(original, columns, numbers, words, fixed)

    rows, raw = np.zeros((len(flows.table), len(columns))), {}
    for at, number in enumerate(original.sources):
        if at in given:
            categories = folded.columns[at].categories
            rows[:, at] = numbers[at] if at in numbers else category_codes(categories, given[at])
            raw[number] = words[at].for_model(given[at]) if at in words else rows[:, at]
    wanted = original.verdicts(raw) if raw else np.zeros(len(rows), dtype=np.intp)
    check_scale(folded.members, folded.columns, rows)
    trees = folded.for_hardware(rows, wanted, cheap, most_nodes)

    plain = model_of(trees, np.arange(len(original.classes)), len(columns))
    differs = class_indices(plain, rows) != wanted
    total, changed = int(flows.counts.sum()), int(flows.counts[differs].sum())
    if raw and changed and not cheap:
        raise ValueError(
            f"a core would give {changed:,} of {total:,} flows another class than the model does"
            f"{_likely_cause(original, columns, rows[differs])}; "
            + ("nothing was written" if fixed else "give `snap` to accept that")
        )
    return Translated(trees, folded.columns, total, changed)


def _likely_cause(original: Imported, columns: Sequence[Column], rows: NDArray[np.float64]) -> str:
    large = (np.abs(rows) > _EXACT_IN_FLOAT32).all(axis=0)
    if large.any():
        names = [column.name for column, flag in zip(columns, large, strict=True) if flag]
        return f", as a core tells values of {listed(names)} apart only as far as float32 does"
    if len(original.members) > 1:
        return ", as happens where classes tie but for the library's rounding"
    return ""


def _as_read(values: list[Any]) -> list[str]:
    """The spelling that each value has in flows."""
    table = pd.DataFrame({"text": pd.array(values, dtype="str"), "row": range(len(values))})
    return [word for batch in read(table, {"text": True}) for word in batch["text"]]


def _distinct(
    data: Source, is_text: Mapping[str, bool], pairs: Collection[str], options: ReadOptions
) -> _Flows:
    readings: dict[str, Reading] = {**is_text, **dict.fromkeys(pairs, "code-pair")}
    batches = [
        batch[list(is_text)].value_counts(sort=False, dropna=False)
        for batch in read_columns(data, readings, options)
    ]
    if not sum(map(len, batches)):
        raise ValueError("the data holds no flows")
    counts = pd.concat(batches)
    return _Flows(counts.index.to_frame(index=False), counts.to_numpy())


def _described(flows: pd.DataFrame, nullable: Sequence[str], table: SourceTable) -> list[Column]:
    """What the flows' values say of each column, and the layout of the `table` of its width."""
    names = list(flows.columns)
    flagged = require(nullable, [name.strip() for name in names], "`nullable`: the model").values()
    in_table = match(names, table.columns)
    columns = []
    for name in names:
        if not pd.api.types.is_numeric_dtype(flows[name]):
            columns.append(Column(name, "category", 0, 0))
            continue
        column = describe_values(name, flows[name].to_numpy())
        gaps = column.gaps or name.strip() in flagged
        columns.append(replace(column, gaps=gaps, layout_width=table.field(in_table[name]).width))
    return columns

"""Setting two bundles side by side: their ports, figures and verdicts."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows.labels import LabelReader, Labels, choose_label
from treegate.flows.names import caseless, match
from treegate.flows.pairs import pair_as_real
from treegate.flows.sampling import UNLABELLED
from treegate.flows.tables import open_tables
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.manifest import Detector
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.ports import Reading
from treegate.keywords import Source
from treegate.options import DiffOptions
from treegate.results.difference import ChangedFlow, Difference
from treegate.results.verification import Value
from treegate.sim.directed import directed_words
from treegate.stages.explain import raw_flow
from treegate.stages.read import read_columns

_KEPT_FLOWS = 1000
_FIGURES = ("target", "luts", "flip_flops", "block_rams", "mhz", "leaves", "depth", "accuracy")


def contrast(bundles: tuple[Bundle, Bundle], options: DiffOptions) -> Difference:
    """The old and the new bundle side by side."""
    data, label = options.data, options.label
    before, after = designs = bundles[0].design, bundles[1].design
    columns, renamed = _columns(before, after)
    batches: Iterable[pd.DataFrame] = (
        [_directed(designs, renamed)] if data is None else read_columns(data, columns, options)
    )

    pairs = [name for name, reading in columns.items() if reading == "code-pair"]
    pairs += [name for name, same in renamed.items() if same in pairs]
    verdicts: list[NDArray[np.int16]] = []
    examples: list[ChangedFlow] = []
    for batch in batches:
        batch = batch.assign(**{name: batch[same] for name, same in renamed.items()})
        both = [_verdicts(d, _for_design(d, batch, pairs), data is not None) for d in designs]
        verdicts.append(np.stack(both))
        examples += islice(_changed(designs, batch, verdicts[-1]), _KEPT_FLOWS - len(examples))
    given = np.concatenate(verdicts, axis=1)

    column, truth = _labels(data, options) if data is not None else (None, None)
    accuracy = _accuracy(before, given[0], truth), _accuracy(after, given[1], truth)
    if label is not None and accuracy == (None, None):
        raise ValueError(f"the column {label!r} holds none of these bundles' classes")
    figures = _figures(bundles[0]), _figures(bundles[1])
    ports = _ports(before, {}), _ports(after, renamed)
    return Difference(
        ports={name: pair for name, pair in _paired(*ports) if pair[0] != pair[1]},
        figures=dict(_paired(*figures)),
        same_verilog=before.verilog == after.verilog,
        on_data=data is not None,
        flows=given.shape[1],
        changes=_changes(given, before.interface.classes, after.interface.classes),
        examples=tuple(examples),
        label=None if accuracy == (None, None) else column,
        accuracy=accuracy,
    )


def _columns(old: Design, new: Design) -> tuple[dict[str, Reading], dict[str, str]]:
    """How to read each feature, and the old name of each that differs only in spelling."""
    columns = old.interface.columns
    renamed = match([port.feature for port in new.interface.inputs], list(columns))
    was_text = {port.feature: port.is_text for port in old.interface.inputs}
    for port in new.interface.inputs:
        name = renamed.get(port.feature, port.feature)
        if was_text.get(name, port.is_text) != port.is_text:
            raise ValueError(f"{port.feature!r} is text in one bundle and a number in the other")
        columns[name] = columns.get(name) or port.reading  # a pair, if either takes one
    return columns, renamed


def _for_design(design: Design, flows: pd.DataFrame, pairs: Collection[str]) -> pd.DataFrame:
    """The flows with a real number for each of the `pairs` that the design takes as one."""
    as_reals = [p.feature for p in design.interface.inputs if p.feature in pairs and not p.is_pair]
    return flows.assign(**{name: flows[name].map(pair_as_real) for name in as_reals})


def _directed(designs: Iterable[Design], renamed: dict[str, str]) -> pd.DataFrame:
    """Both sets of directed flows. A feature that one set lacks is drawn from the other."""
    sets: list[pd.DataFrame] = []
    for design in designs:
        rows = design.interface.decode(directed_words(design))
        flows = pd.DataFrame([raw_flow(design.interface.inputs, row) for row in rows])
        sets.append(flows.rename(columns=renamed) if sets else flows)
    old, new = sets
    filled = [
        own.assign(**{c: np.resize(other[c], len(own)) for c in other.columns if c not in own})
        for own, other in ((old, new), (new, old))
    ]
    return pd.concat(filled).drop_duplicates(ignore_index=True)


def _verdicts(design: Design, flows: pd.DataFrame, real: bool) -> NDArray[np.int16]:
    rows = design.interface.code(flows)
    if real:
        design.interface.encode(rows)  # refuses what the core could not be given
    return design.verdicts(rows).astype(np.int16)


def _changed(
    designs: Iterable[Design], flows: pd.DataFrame, given: NDArray[np.int16]
) -> Iterator[ChangedFlow]:
    old, new = (
        np.array(design.interface.classes, dtype=object)[codes]
        for design, codes in zip(designs, given, strict=True)
    )
    for n in np.flatnonzero(old != new).tolist():
        flow = {str(name): _plain(value) for name, value in flows.iloc[n].items()}
        yield ChangedFlow(int(flows.index[n]) + 1, flow, old[n], new[n])


def _plain(value: Any) -> Value:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return None
    number = min(max(float(value), -FLOAT32_MAX), FLOAT32_MAX)
    return int(number) if number.is_integer() and abs(number) < 2**64 else number


def _changes(
    given: NDArray[np.int16], old: tuple[Label, ...], new: tuple[Label, ...]
) -> dict[tuple[Label, Label], int]:
    """How many flows went from each class to another, most first."""
    shape = len(old), len(new)
    cell = np.ravel_multi_index(tuple(given), shape)
    counts = np.bincount(cell, minlength=math.prod(shape)).reshape(shape)
    pairs = [(a, b) for a, b in np.argwhere(counts).tolist() if old[a] != new[b]]
    return dict(Counter({(old[a], new[b]): int(counts[a, b]) for a, b in pairs}).most_common())


def _labels(data: Source, options: DiffOptions) -> tuple[str | None, Labels | None]:
    """The label column, read as training reads it."""
    tables = open_tables(data, options)
    column = choose_label(tables[0], options.label)
    if column is None:
        return None, None
    reader = LabelReader(tables[0], column, None)
    for table in tables:
        start = 0
        for (run,) in table.read([choose_label(table, column) or column]):
            reader.add(run, table.name, start)
            start += len(run)
    return column, reader.finish()


def _accuracy(design: Design, given: NDArray[np.int16], truth: Labels | None) -> float | None:
    """None if the labels are not this design's kind of label at all."""
    codes = {caseless(str(name)): code for code, name in enumerate(design.interface.classes)}
    names = [] if truth is None else [caseless(str(name)) for name in truth.values]
    if truth is None or not codes.keys() & names:
        return None
    # A build with --benign calls every other label "attack".
    other = codes.get("attack", -1) if len(codes) == 2 else -1
    true_codes = np.array([codes.get(name, other) for name in names])
    labelled = truth.codes != UNLABELLED
    return float(np.mean(true_codes[truth.codes[labelled]] == given[labelled]))


def _ports(design: Design, renamed: dict[str, str]) -> dict[str, str]:
    interface, ports = design.interface, {}
    for number, port in enumerate(interface.inputs):
        bits = " and ".join(str(f.offset) for f in interface.fields if f.input == number)
        codes = f" ({', '.join(port.categories)})" if port.categories else ""
        text = f"{port.port}, {port}{codes}, TDATA bit {bits}"
        ports[renamed.get(port.feature, port.feature)] = text
    return ports


def _figures(bundle: Bundle) -> dict[str, Any]:
    interface, plan = bundle.design.interface, bundle.design.detector
    detector = msgspec.to_builtins(Detector.of(plan)) if plan else {}
    return {
        "name": interface.name,
        "latency": interface.latency,
        "tuser_width": interface.user_width,
        "classes": list(interface.classes),
        **{name: bundle.figures.get(name) for name in _FIGURES},
        **detector,
    }


def _paired(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, tuple[Any, Any]]]:
    return ((name, (old.get(name), new.get(name))) for name in old | new)

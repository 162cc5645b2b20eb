"""Find the label column, and turn its cells into classes."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treegate.flows import cells
from treegate.flows.benign import certain_benign
from treegate.flows.cells import Cells
from treegate.flows.leaks import role_by_name
from treegate.flows.names import caseless, listed, quoted, require
from treegate.flows.notation import ColumnReader
from treegate.flows.sampling import UNLABELLED, class_counts
from treegate.flows.tables import SourceTable
from treegate.hwgen.model.ports import GAP

log = logging.getLogger(__name__)

MOST_CLASSES = 1_000
_CLASSES_OF_ANY_TABLE = 20  # With more, each must have two flows on average.
_VALUES_OF_A_LIKELY_LABEL = 100


@dataclass(frozen=True)
class Labels:
    """`codes` gives each flow's class as read, and `values` the label that each one stands for.

    Under `benign` many values are the same "attack"; `originals` has them as in the files. Classes
    are numbered as they first appear, so that nothing seeded depends on how labels are spelled.
    """

    codes: NDArray[np.int16]
    values: NDArray[Any]
    originals: NDArray[Any]
    benign: Any


def choose_label(table: SourceTable, given: str | None) -> str | None:
    """The column given, else the layout's, else the only one that is named like a label."""
    if given is not None:
        return require([given], table.columns, table.name)[given]
    default = table.layout.find(table.layout.label or "")
    known = [name for name in table.columns if default and table.layout.find(name) is default]
    candidates = known or label_candidates(table)
    return candidates[0] if len(candidates) == 1 else None


def label_candidates(table: SourceTable) -> list[str]:
    """The columns that are labels by their layout or their name, or else a last one called y."""
    named = [name for name in table.columns if table.field(name).role == "label"]
    return named or [name for name in table.columns[-1:] if caseless(name) == "y"]


def no_label(table: SourceTable) -> str:
    """The message for a table whose label is not clear. It lists the candidates."""
    if named := label_candidates(table):
        return f"{table.name} has several label columns; choose one with `label`: {listed(named)}"
    unknown = [
        name for name in table.columns if not (table.layout.find(name) or role_by_name(name))
    ]
    first_batch = next(table.read(unknown), []) if unknown else []
    few = {
        name: cells.is_text(run)
        for name, run in zip(unknown, first_batch, strict=False)
        if len(run.unique()) <= min(_VALUES_OF_A_LIKELY_LABEL, max(2, len(run) / 2))
    }
    # A label is most often text, and most often comes last.
    likely = sorted(few, key=few.__getitem__)[::-1]
    if not likely:
        return f"{table.name} has no label column; add one, or name it with `label`"
    return f"{table.name} has no label column by name; give `label`, perhaps {listed(likely)}"


class LabelReader:
    """Numbers the labels while the files are read, so that a wrong column is refused at once."""

    def __init__(self, table: SourceTable, column: str, benign: str | None) -> None:
        self._column, self._layout = column, table.layout
        self._typed_text = table.is_typed_text(column)
        self._benign = None if benign is None else _spelling(str(benign))
        self._blank = table.field(column).blank
        if self._benign == GAP:
            self._blank = self._benign = self._blank or "benign"
        self._codes: dict[str, int] = {}
        self._flows: list[Counter[str]] = []  # For each class, by spelling.
        self._runs: list[NDArray[np.int16]] = []
        self._first_blank: str | None = None
        self._boolean = True

    def add(self, run: Cells, file: str, rows_before: int) -> None:
        spellings, indices = cells.words(run)
        counted = zip(spellings, np.bincount(indices).tolist(), strict=True)
        codes = np.array([self._code(*entry, file) for entry in counted], np.int16)[indices]
        if self._first_blank is None and codes.min() == UNLABELLED:
            self._first_blank = f"{file}, flow {rows_before + codes.argmin() + 1:,}"
        self._boolean &= pa.types.is_boolean(run.type)
        self._runs.append(codes)

    def _code(self, word: str, flows: int, file: str) -> int:
        if word == GAP:
            if self._blank is None:
                return UNLABELLED
            word = self._blank
        classes = self._layout.classes
        word = next((classes[pattern] for pattern in classes if fnmatchcase(word, pattern)), word)
        code = self._codes.setdefault(_key(word), len(self._codes))
        if code == len(self._flows):
            self._flows.append(Counter())
            where = f"{file}: the label {quoted(self._column)}"
            if not self._typed_text and re.fullmatch(r"-?(\d+\.\d+|inf|[\d.]+e[+-]\d+)", word):
                raise ValueError(f"{where} is continuous: it holds {word}, and classes are needed")
            if code == MOST_CLASSES:
                raise ValueError(f"{where} has more than {MOST_CLASSES:,} classes, the limit")
        self._flows[code][word] += flows
        return code

    def finish(self) -> Labels:
        codes = np.concatenate(self._runs)
        self._runs.clear()
        label, labelled = quoted(self._column), int(class_counts(codes, len(self._codes)).sum())
        if 0 < labelled < len(codes):
            log.warning(
                "left out %s flows whose %s is empty (first: %s); if that means benign, "
                "give `benign='-'`", f"{len(codes) - labelled:,}", label, self._first_blank,
            )  # fmt: skip
        spellings = [flows.most_common(1)[0][0] for flows in self._flows]
        for usual, flows in zip(spellings, self._flows, strict=True):
            if len(flows) > 1:
                log.warning("the labels %s are read as one, %s", listed(flows), quoted(usual))
        if len(self._codes) > max(_CLASSES_OF_ANY_TABLE, labelled / 2):
            raise ValueError(
                f"the label {label} is continuous or an identifier: "
                f"it has {len(self._codes):,} values in {labelled:,} flows"
            )
        benign = self._find_benign(spellings)
        values = originals = self._typed(spellings)
        if self._benign is not None and len(self._codes) > 2:
            names = [word if at == benign else "attack" for at, word in enumerate(spellings)]
            values = np.array(names, object)
        return Labels(codes, values, originals, None if benign is None else values.tolist()[benign])

    def _find_benign(self, spellings: Sequence[str]) -> int | None:
        if self._benign is not None and self._codes:
            if _key(self._benign) not in self._codes:
                raise ValueError(
                    f"`benign`: {quoted(self._benign)} is not a class of {quoted(self._column)}, "
                    f"which has {listed(sorted(spellings), most=25)}"
                )
            return self._codes[_key(self._benign)]
        return certain_benign(spellings, self._column, self._layout)

    def _typed(self, spellings: Sequence[str]) -> NDArray[Any]:
        if self._boolean:
            return np.array([word == "True" for word in spellings])
        if not self._typed_text and all(re.fullmatch(r"-?[0-9]{1,16}", word) for word in spellings):
            return np.array([int(word) for word in spellings], np.int64)
        return np.array(spellings, object)


def _key(label: str) -> str:
    """What spellings of one class share. KDD Cup 1999 ends its labels with a full stop."""
    return caseless(label).removesuffix(".")


def _spelling(label: str) -> str:
    """A label as typed, spelled as it would be if it came from a file."""
    return cells.words(ColumnReader().read(pa.array([label])))[0][0]

"""Find the label column, and turn its cells into classes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treegate.flows import cells
from treegate.flows.cells import GAP, NUMBER, Cells
from treegate.flows.layout import Layout
from treegate.flows.leaks import named_like_label
from treegate.flows.names import fold, listed, quoted, require, squash
from treegate.flows.sampling import UNLABELLED, class_counts
from treegate.flows.tables import Table

log = logging.getLogger(__name__)

MOST_CLASSES = 1_000
_PLAINLY_BENIGN = ("benign", "normal", "benigntraffic", "normaltraffic", "legitimate", "0", "false")


@dataclass(frozen=True)
class Labels:
    """`codes` gives each flow's class as read, and `values` the label that each one stands for.

    Under `--benign` many values are the same "attack". Classes are numbered as they first appear,
    so that nothing seeded depends on how labels are spelled or typed.
    """

    codes: NDArray[np.int16]
    values: NDArray[Any]
    benign: Any


def choose_label(table: Table, given: str | None) -> str | None:
    """The column given, else the layout's, else the only one that is named like a label."""
    if given is not None:
        return require([given], table.columns, table.name)[given]
    default = table.layout.find(table.layout.label or "")
    known = [name for name in table.columns if default and table.layout.find(name) is default]
    candidates = known or label_candidates(table)
    return candidates[0] if len(candidates) == 1 else None


def label_candidates(table: Table) -> list[str]:
    def is_label(name: str) -> bool:
        field = table.layout.find(name)
        return field.role == "label" if field else named_like_label(name)

    named = [name for name in table.columns if is_label(name)]
    return named or [name for name in table.columns[-1:] if fold(name) == "y"]


class LabelReader:
    """Numbers the labels while the files are read, so that a wrong column is refused at once."""

    def __init__(self, column: str, layout: Layout, benign: str | None, typed_text: bool) -> None:
        self._column, self._layout, self._typed_text = column, layout, typed_text
        self._benign = None if benign is None else _spelling(str(benign))
        self._blank = layout.benign if layout.blank_is_benign else None
        if self._benign == GAP:
            self._blank = self._benign = self._blank or "benign"
        self._codes: dict[str, int] = {}
        self._spellings: list[str] = []
        self._respelled: dict[str, str] = {}
        self._runs: list[NDArray[np.int16]] = []
        self._first_blank: str | None = None
        self._boolean = True

    def add(self, run: Cells, file: str, rows_before: int) -> None:
        spellings, indices = cells.words(run)
        codes = np.array([self._code(word, file) for word in spellings], np.int16)[indices]
        if self._first_blank is None and codes.min() == UNLABELLED:
            self._first_blank = f"{file}, flow {rows_before + codes.argmin() + 1:,}"
        self._boolean &= pa.types.is_boolean(run.type)
        self._runs.append(codes)

    def _code(self, word: str, file: str) -> int:
        if word == GAP:
            if self._blank is None or (self._codes and all(map(NUMBER.fullmatch, self._codes))):
                return UNLABELLED
            word = self._blank
        word = next((name for name in self._layout.classes if name in word), word)
        code = self._codes.setdefault(fold(word), len(self._codes))
        if code == len(self._spellings):
            self._spellings.append(word)
            where = f"{file}: the label {quoted(self._column)}"
            if not self._typed_text and re.fullmatch(r"-?(\d+\.\d+|inf|[\d.]+e[+-]\d+)", word):
                raise ValueError(f"{where} is continuous: it holds {word}, and classes are needed")
            if code == MOST_CLASSES:
                raise ValueError(f"{where} has more than {MOST_CLASSES:,} classes, the limit")
        if self._spellings[code] != word:
            self._respelled[word] = self._spellings[code]
        return code

    def finish(self) -> Labels:
        codes = np.concatenate(self._runs)
        self._runs.clear()
        label, labelled = quoted(self._column), int(class_counts(codes, len(self._codes)).sum())
        if 0 < labelled < len(codes):
            log.warning(
                "left out %s flows whose %s is empty (first: %s); if that means benign, "
                "pass --benign=-", f"{len(codes) - labelled:,}", label, self._first_blank,
            )  # fmt: skip
        for word, first in self._respelled.items():
            log.warning("the label %s is read as %s", quoted(word), quoted(first))
        if len(self._codes) > max(20, labelled / 2):
            raise ValueError(
                f"the label {label} is continuous or an identifier: "
                f"it has {len(self._codes):,} values in {labelled:,} flows"
            )
        benign = self._find_benign()
        if self._benign is not None and len(self._codes) > 2:
            names = [word if at == benign else "attack" for at, word in enumerate(self._spellings)]
            values = np.array(names, object)
        else:
            values = self._typed(self._spellings)
        return Labels(codes, values, None if benign is None else values.tolist()[benign])

    def _find_benign(self) -> int | None:
        if self._benign is not None and self._codes:
            if fold(self._benign) not in self._codes:
                raise ValueError(
                    f"--benign: {quoted(self._benign)} is not a class of {quoted(self._column)}, "
                    f"which has {listed(sorted(self._spellings), most=25)}"
                )
            return self._codes[fold(self._benign)]
        squashed = [squash(word) for word in self._spellings]
        names = [squash(self._layout.benign or "benign"), *_PLAINLY_BENIGN]
        return next((squashed.index(name) for name in names if name in squashed), None)

    def _typed(self, spellings: Sequence[str]) -> NDArray[Any]:
        if self._boolean:
            return np.array([word == "True" for word in spellings])
        if not self._typed_text and all(re.fullmatch(r"-?[0-9]{1,16}", word) for word in spellings):
            return np.array([int(word) for word in spellings], np.int64)
        return np.array(spellings, object)


def _spelling(label: str) -> str:
    """A label as typed, spelled as it would be if it came from a file."""
    return cells.words(cells.compact(pa.array([label])))[0][0]

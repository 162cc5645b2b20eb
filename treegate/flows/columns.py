"""What one column holds, over every flow: numbers or words, its range, gaps and categories."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from treegate.flows import cells
from treegate.flows.cells import NUMBER, UNSETTLED, Cells
from treegate.flows.layout import LayoutField
from treegate.flows.leaks import role_by_text
from treegate.flows.names import quoted
from treegate.flows.pairs import packed_pairs
from treegate.flows.store import Store
from treegate.flows.values import Behaviour, Feature
from treegate.hwgen.model.formats import FLOAT32_MAX
from treegate.hwgen.model.ports import CODES, GAP, category_codes

MOST_CATEGORIES = 10_000
_MOST_WORDS_COUNTED = 1_000_000  # Test flows included.
_WORDS_EXAMINED = 200
_NUMBERS_TO_A_STRAY_WORD = 5
# Digits with separators, a unit or a currency, or a spreadsheet's error.
_DAMAGED_NUMBER = re.compile(
    r"[-+\u2212($€£']*\d[\d.,'\s]*([eE][+-]?\d+)?(\s?([%)€-]|[kKMG]?B|m?s)|\s[KMG])?|#[A-Z/0]+[!?]|#+"
)


@dataclass(frozen=True)
class Profile:
    """`feature` is None where the column cannot be one, and `problem` then says why.

    `damage` is a message about words among numbers. It is fatal unless the column is left out;
    `warnings` are for when it is used. `role` is set where its words are addresses or times.
    """

    feature: Feature | None
    problem: str | None = None
    damage: str | None = None
    role: str | None = None
    warnings: list[str] = field(default_factory=list)


def profile(
    store: Store, column: str, training: NDArray[np.bool_], known: LayoutField, nullable: bool
) -> Profile:
    """Read a column as numbers, or at its first word start again and read it as text."""
    if known.behaviour == "code-pair" and not _holds_pairs(store, column):
        known = msgspec.structs.replace(known, behaviour=None)
    low, high, whole, gaps, filled = np.inf, -np.inf, True, nullable, False
    for chunk in store.chunks:
        run = store.cells(chunk, column)
        values, is_word = parse(run, known.behaviour)
        if is_word.any():
            example = cells.not_a_number(run, is_word, column, chunk.file, chunk.rows_before)
            return _text_profile(store, column, training, known, example)
        learned = values[training[chunk.rows]]
        if values.dtype.kind == "f":
            present = values[~np.isnan(values)]
            gaps |= len(present) < len(values)
            whole = whole and bool((np.isfinite(present) & (present == np.floor(present))).all())
            filled = filled or not np.isnan(learned).all()
            learned = learned[np.isfinite(learned)]
        if len(learned):
            low, high = min(low, float(learned.min())), max(high, float(learned.max()))
            filled = True
    if not filled:
        return Profile(None, "empty in every training flow")
    ends = [low, high] if low <= high else [0.0, 0.0]  # a column may hold only infinities
    low, high = np.clip(ends, -FLOAT32_MAX, FLOAT32_MAX).tolist()
    width, warnings = known.width if whole else None, []
    if width and not (low >= 0 and high < 2**width):
        warnings.append(
            f"{quoted(column)} runs from {low:g} to {high:g}, "
            f"so the layout's width of {width} bits is not used"
        )
        width = None
    kind: Literal["integer", "real"] = "integer" if whole else "real"
    feature = Feature(column, kind, low, high, gaps, width, (), known.supply, known.behaviour)
    return Profile(feature, warnings=warnings)


def _holds_pairs(store: Store, column: str) -> bool:
    """False where every code is a lone one, or where someone has scaled the column."""
    has_pair = False
    for chunk in store.chunks:
        values, is_word = parse(store.cells(chunk, column), "code-pair")
        if is_word.any():
            return False
        has_pair |= bool((values >= CODES).any())
    return has_pair


def parse(run: Cells, behaviour: Behaviour | None) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Each cell's number, and which cells are words."""
    return cells.parse(packed_pairs(run) if behaviour == "code-pair" else run)


def _text_profile(
    store: Store, column: str, training: NDArray[np.bool_], known: LayoutField, example: str
) -> Profile:
    everywhere: Counter[str] = Counter()
    learned: Counter[str] = Counter()
    for chunk in store.chunks:
        spellings, codes = cells.words(store.cells(chunk, column))
        for counter, rows in ((everywhere, codes), (learned, codes[training[chunk.rows]])):
            counts = np.bincount(rows)
            for at in np.flatnonzero(counts).tolist():
                counter[spellings[at]] += int(counts[at])
        if len(learned) > MOST_CATEGORIES or len(everywhere) > _MOST_WORDS_COUNTED:
            break
    numeric = {word: count for word, count in everywhere.items() if NUMBER.fullmatch(word)}
    others = (word for word in everywhere if word not in numeric and word != GAP)
    words = list(islice(others, _WORDS_EXAMINED))
    role = role_by_text(words) if len(numeric) <= max(1, len(words)) else None
    mostly_numbers = 2 * sum(numeric.values()) >= everywhere.total() - everywhere[GAP]
    mostly_numbers |= len(numeric) > _NUMBERS_TO_A_STRAY_WORD * len(words)
    damaged = sum(bool(_DAMAGED_NUMBER.fullmatch(word)) for word in words) > len(words) / 2
    damaged |= any(word.endswith(UNSETTLED) for word in words)
    # One number among words is a filler, such as 0 for "no HTTP method".
    if not known.text and role is None and (damaged or (mostly_numbers and len(numeric) > 1)):
        return Profile(None, "numbers mixed with text", damage=example)
    if len(learned) > MOST_CATEGORIES or chunk is not store.chunks[-1]:
        return Profile(None, f"text with over {MOST_CATEGORIES:,} distinct values", role=role)
    categories = tuple(sorted(learned, key=lambda word: (-learned[word], word)))
    cause = example.rpartition(";")[0]  # Without its remedy.
    warnings = [f"{cause}, so the column is read as categories"] if numeric else []
    if unseen := [word for word in everywhere if word not in learned]:
        warnings.append(
            f"{quoted(column)} has a category that training lacks, such as {quoted(unseen[0])}, "
            f"in {sum(everywhere[word] for word in unseen):,} of the test flows"
        )
    high = float(len(categories) - 1)
    feature = Feature(column, "category", 0.0, high, False, None, categories, known.supply)
    return Profile(feature, role=role, warnings=warnings)


def encode(run: Cells, feature: Feature, rows: NDArray[Any] | slice) -> NDArray[np.float64]:
    """The chosen rows as scikit-learn takes them."""
    if feature.kind == "category":
        spellings, indices = cells.words(run)
        return category_codes(feature.categories, spellings)[indices[rows]]
    values = parse(run, feature.behaviour)[0][rows].astype(np.float64)
    # One zero and one NaN, so that equal rows are equal bit for bit.
    return np.where(np.isnan(values), np.nan, np.clip(values, -FLOAT32_MAX, FLOAT32_MAX) + 0.0)


def gather(store: Store, feature: Feature, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """One feature of the flows with these ascending numbers."""
    parts = [np.empty(0)]
    for chunk in store.chunks:
        first, last = np.searchsorted(rows, [chunk.rows.start, chunk.rows.stop])
        if first < last:
            run = store.cells(chunk, feature.name)
            parts.append(encode(run, feature, rows[first:last] - chunk.rows.start))
    return np.concatenate(parts)

"""From the options and the stored flows to each flow's side of the split."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from treegate.flows import cells, keys, leaks
from treegate.flows.keys import FILE, Key
from treegate.flows.names import match, require
from treegate.flows.sampling import UNLABELLED
from treegate.flows.splits import Codes, Mask, Split
from treegate.flows.store import Store
from treegate.flows.values import Feature
from treegate.options import USUAL_TEST_SHARE, DataOptions

_GROUPS_NAMED = 3
_CELLS_EXAMINED = 200
_SOURCE = re.compile(
    r"((source|src)[ _]?)?(data[ _]?set|file|network|source)([ _]?name)?|scenario|sensor"
)
_SOURCE_ADDRESS = re.compile(r"src|source|orig|^sa$|^saddr$")


@dataclass(frozen=True)
class Sides:
    """Marks for all flows. One with no label, or later than the test flows, is on neither side.

    `fold` holds each training flow's validation fold. It is `None` if they are drawn at random.
    """

    split: Split
    training: Mask
    held_out: Mask
    fold: NDArray[np.int8] | None = None


@dataclass(frozen=True)
class Splitter:
    """Splits the stored flows, of which those from number `given` on come from test files.

    `codes` are the flows' classes, and `roles` what the layout or its name says each column is.
    """

    store: Store
    codes: Codes
    given: int
    roles: Mapping[str, str]
    where: str

    def plan(self, options: DataOptions) -> Split:
        """The split that the options ask for, with its column as the files spell it."""
        kind, named = options.split_parts
        column = None
        by_file = options.split == f"group:{FILE}" and not match([FILE], list(self.roles))
        if named and not by_file:
            column = require([named], list(self.roles), self.where)[named]
        elif kind == "time" and (column := self._time_column(self.roles)) is None:
            raise ValueError(
                f"{self.where} has no column that is known to be a time: "
                "name one, as in `split='time:start'`"
            )
        folds = options.folds or 1
        # By time, one more part is needed, to train for the earliest test.
        share = USUAL_TEST_SHARE if folds == 1 else 1 / (folds + (kind == "time"))
        share = options.test_share or share
        return Split(
            kind, column, share if options.test is None else None, folds, options.fold or 1
        )

    def sides(self, split: Split, seed: int, features: Sequence[Feature] = ()) -> Sides:
        """`features` are those in which the flows of a distinct split differ."""
        labelled = self.codes != UNLABELLED
        own = labelled.copy()
        own[self.given :] = False
        if not own.any():
            return Sides(split, np.ones_like(own), np.zeros_like(own))
        key = self.key(split, own, features)
        training, held_out = own.copy(), labelled & ~own
        if split.share is not None:
            values = None if key is None else key.values
            training[own], held_out[own] = split.sides(self.codes[own], values, seed)
        if key is None:
            return Sides(split, training, held_out)
        if split.kind == "group":
            tested = np.unique(key.values[held_out[own]])
            names = [key.names[at] for at in tested] if len(tested) <= _GROUPS_NAMED else []
            split = replace(split, groups=len(key.names), held_out=tuple(names))
        fold = np.zeros(len(own), np.int8)
        fold[training] = split.validation_folds(
            self.codes[training], key.values[training[own]], seed
        )
        return Sides(split, training, held_out, fold)

    def key(self, split: Split, marked: Mask, features: Sequence[Feature] = ()) -> Key | None:
        """What the split goes by, for the marked flows."""
        if split.kind == "group":
            return keys.group_key(self.store, split.column, marked)
        if split.kind == "distinct":
            return keys.feature_key(self.store, features, marked)
        return keys.time_key(self.store, split.column, marked) if split.column else None

    def harder_splits(self, left_out: Iterable[str]) -> list[Split]:
        """By source and by time, as far as the columns allow. No feature counts as a time."""
        time = self._time_column([name for name in left_out if name in self.roles])
        splits = Split("group", self._source_column()), Split("time", time)
        return [split for split in splits if split.column]

    def _time_column(self, names: Collection[str]) -> str | None:
        """The first that is a time by its name, or else by its first cells."""
        named = (name for name in names if self.roles[name] == "time")
        return next(named, None) or next(filter(self._holds_times, names), None)

    def _source_column(self) -> str | None:
        """The first that names the data set or network of a flow, or else the host that sent it."""
        hosts = [name for name, role in self.roles.items() if role == "address"]
        found = [name for name in self.roles if _SOURCE.fullmatch(name.casefold())]
        found += [name for name in hosts if _SOURCE_ADDRESS.search(name.casefold())]
        return found[0] if found else None

    def _holds_times(self, column: str) -> bool:
        run = self.store.cells(self.store.chunks[0], column)[:_CELLS_EXAMINED]
        numbers, is_word = cells.parse(run)
        if is_word.any():
            return leaks.role_by_text(list(cells.texts(run)[is_word])) == "time"
        return leaks.unix_time(numbers.astype(np.float64)) is not None

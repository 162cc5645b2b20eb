"""Read every flow once, hold out test flows, and decide what each column is."""

import logging
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from pathlib import PurePath
from typing import Self

import numpy as np
from numpy.typing import NDArray

from treegate.flows import leaks, sampling
from treegate.flows.columns import Profile, gather, profile
from treegate.flows.faults import FAULTS
from treegate.flows.labels import LabelReader, Labels
from treegate.flows.names import caseless, listed, match, quoted, require
from treegate.flows.sampling import UNLABELLED
from treegate.flows.sides import Sides, Splitter
from treegate.flows.splits import Split
from treegate.flows.store import Store
from treegate.flows.tables import SourceTable, open_tables
from treegate.flows.values import Feature
from treegate.hwgen.model.ports import GAP
from treegate.keywords import Source
from treegate.options import DataOptions, ReadOptions

log = logging.getLogger(__name__)

_LEAK_SAMPLE = 50_000
_TINY_TABLE = 1_000
_MISFITS_OF_A_WRONG_HEADER = 3


type Opener = Callable[[Source, ReadOptions], list[SourceTable]]


def open_sources(
    options: DataOptions, opener: Opener = open_tables
) -> tuple[list[SourceTable], list[SourceTable]]:
    """The training tables and the test tables. A test file inside a training folder only tests."""
    tables, test = opener(options.flows, options), options.test
    tests = [] if test is None else opener(test, options)
    tested = {(table.file.path.resolve(), table.file.member) for table in tests if table.file}
    shared = [t for t in tables if t.file and (t.file.path.resolve(), t.file.member) in tested]
    if len(shared) == len(tables):
        log.warning("the test flows are the training flows, so accuracy on them means little")
    elif shared:
        log.warning("%s is a test file, so it is not trained on", shared[0].name)
        tables = [table for table in tables if table not in shared]
    return tables, tests


class Survey:
    """Everything that `load` and `inspect` know. It copes with no label and with one class.

    `training` and `held_out` mark flows; one whose label is empty is in neither.
    """

    def __init__(
        self,
        tables: list[SourceTable],
        tests: list[SourceTable],
        label: str | None,
        options: DataOptions,
    ) -> None:
        self.first, self.label = tables[0], label
        self.layout, self.columns = self.first.layout, self.first.columns
        self.field = self.first.field
        self.files = [table.name for table in tables + tests]
        self._keep = self._named(options.keep)
        self._same_route = options.same_route
        self._drop = self._named(options.drop)
        self._nullable = self._named(options.nullable)
        self._split_column: str | None = None
        self._absent = self._find_absent(tables, tests)
        self.store = Store()
        benign = None if options.benign is None else str(options.benign)
        self.labels, given = self._read(tables, tests, benign)
        roles = {
            n: self.field(n).role for n in self.columns if n != label and n not in self._absent
        }
        self.splitter = Splitter(self.store, self.labels.codes, given, roles, self.first.name)
        self._split(options)

    def split_again(self, options: DataOptions) -> Self:
        """The same stored flows, under the seed and the split of other options."""
        survey = copy(self)
        survey._split(options)
        return survey

    def feature(self, name: str) -> Feature:
        """A column as a feature, whether it was left out or not."""
        if name == self.label:
            raise ValueError(f"{quoted(name)} is the label, so it cannot be a feature")
        found = self.profile(name)
        if found.damage:
            raise ValueError(f"{found.damage}, or else `drop` the column")
        if found.feature is None:
            raise ValueError(f"{quoted(name)} cannot be a feature: it is {found.problem}")
        while found.warnings:
            log.warning("%s", found.warnings.pop(0))
        if self._same_route and (found.feature.behaviour == "ttl" or found.feature.ecn_bits):
            return replace(found.feature, behaviour=None)
        return found.feature

    def profile(self, name: str) -> Profile:
        if name in self._absent:
            return Profile(None, f"missing from {PurePath(self._absent[name]).name}")
        if name not in self._profiles:
            log.info("examining %s", quoted(name))
            nullable = name in self._nullable
            self._profiles[name] = profile(
                self.store, name, self.training, self.field(name), nullable
            )
        return self._profiles[name]

    def sample(self, limit: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Ascending numbers of training flows, and how many flows each stands for."""
        codes = np.where(self.training, self.labels.codes, np.int16(UNLABELLED))
        quotas = sampling.quotas(self.training_counts, limit)
        rows = np.flatnonzero(sampling.choose(codes, quotas, self.seed + 1))
        return rows, (self.training_counts / np.maximum(quotas, 1))[codes[rows]]

    def _named(self, names: Sequence[str]) -> set[str]:
        """The columns with these names or supply tags. A column's name wins over a tag."""
        supplies = {caseless(field.supply) for field in self.layout.fields if field.supply}
        columns = match(names, self.columns)
        tags = {caseless(name) for name in names if name not in columns} & supplies
        where = self.first.name + (f" (tags: {listed(sorted(supplies))})" if supplies else "")
        found = require([name for name in names if caseless(name) not in tags], self.columns, where)
        tagged = {name for name in self.columns if caseless(self.field(name).supply or "") in tags}
        return tagged.union(found.values())

    def _find_absent(self, tables: list[SourceTable], tests: list[SourceTable]) -> dict[str, str]:
        """The first file that lacks each column. A test file may lack no feature."""
        absent: dict[str, str] = {}
        for at, table in enumerate(tables + tests):
            needed = [self.label] if self.label else []
            if at >= len(tables):
                needed += [n for n in self.columns if n not in absent and not self._by_name(n)]
            require(dict.fromkeys(needed), table.columns, table.name)
            found = match(self.columns, table.columns)
            absent = {name: table.name for name in self.columns if name not in found} | absent
            extra = set(table.columns).difference(found.values())
            if extra and at < len(tables):
                names, first = listed(sorted(extra)), self.first.name
                log.warning("%s: ignored %s, which %s lacks", table.name, names, first)
        return absent

    def _read(
        self, tables: list[SourceTable], tests: list[SourceTable], benign: str | None
    ) -> tuple[Labels, int]:
        """Store all flows. Returns their labels, and how many come before the test files'."""
        names = [name for name in self.columns if name not in self._absent]
        if not names:
            raise ValueError(f"the files share no column: {listed(self.files)}")
        reader = LabelReader(self.first, self.label or names[0], benign)
        as_written = [name for name in names if self.field(name).keeps_text]

        def store(group: list[SourceTable]) -> int:
            """Gives the number of flows so far."""
            before = self.store.flows
            for table in group:
                own, rows = match(self.columns, table.columns), 0
                for batch in table.read([own[n] for n in names], {own[n] for n in as_written}):
                    columns = dict(zip(names, batch, strict=True))
                    if self.label:
                        reader.add(columns[self.label], table.name, rows)
                    self.store.add(columns, table.name, rows)
                    rows += len(batch[0])
                    log.info("reading %s: %s flows so far", table.name, f"{self.store.flows:,}")
            if group and self.store.flows == before:
                raise ValueError(f"{group[0].name} holds no flows")
            return self.store.flows

        before_tests, flows = store(tables), store(tests)
        if self.label:
            return reader.finish(), before_tests
        unlabelled = np.full(flows, UNLABELLED, np.int16)
        return Labels(unlabelled, np.empty(0), np.empty(0), None), before_tests

    def _split(self, options: DataOptions) -> None:
        """Hold out the test flows, and judge each column by the flows that are left."""
        split, self.seed = self.splitter.plan(options), options.seed
        self._split_column, features = split.column, []
        if split.kind == "distinct":
            # Flows are copies if they are equal in the features, so those must be known first.
            at_random = Split(share=None) if split.share is None else Split()
            self._take_sides(self.splitter.sides(at_random, self.seed))
            found = (self.profile(name).feature for name in self.eligible)
            features = [feature for feature in found if feature]
        self._take_sides(self.splitter.sides(split, self.seed, features))
        for name in self.eligible:
            self.feature(name)

    def _take_sides(self, sides: Sides) -> None:
        self.split, self.folds = sides.split, sides.fold
        self.training, self.held_out = sides.training, sides.held_out
        self._profiles: dict[str, Profile] = {}
        classes = len(self.labels.values)
        self.training_counts = sampling.class_counts(self.labels.codes[self.training], classes)
        # The flows whose values are searched for faults and leaks.
        if self.training_counts.any():
            self._examined = self.sample(_LEAK_SAMPLE)[0]
        else:
            self._examined = np.arange(min(self.store.flows, _LEAK_SAMPLE))
        self.left_out = self._leave_out()

    @property
    def eligible(self) -> list[str]:
        """The columns that are neither the label nor left out."""
        return [name for name in self.columns if name != self.label and name not in self.left_out]

    def _leave_out(self) -> dict[str, str]:
        others = [name for name in self.columns if name != self.label]
        reasons = {
            name: why for name in others if (why := self._by_name(name) or self._by_content(name))
        }
        self._refuse_wrong_header(others)
        eligible = [name for name in others if name not in reasons]
        reasons |= self._faults([name for name in eligible if name not in self._keep])
        eligible = [name for name in eligible if name not in reasons]
        suspects = self._suspects([name for name in eligible if name not in self._keep])
        varying = [name for name in eligible if _varies(self.profile(name).feature)]
        tiny = len(suspects) == 1 or self.store.flows <= _TINY_TABLE
        if tiny and set(varying) <= set(suspects):
            # In a table made to try out a few thresholds, the only features look like this.
            for name, why in suspects.items():
                log.warning("kept %s, for want of other features (%s)", quoted(name), why)
            suspects = {}
        reasons |= suspects
        return {name: reasons[name] for name in others if name in reasons}

    def _by_name(self, name: str) -> str | None:
        """The reason to leave a column out that the options, the layout or its name give."""
        if name in self._keep:
            return None
        if name in self._drop:
            return "dropped on request"
        for_split = "the split goes by it" if name == self._split_column else None
        return leaks.REASONS.get(self.field(name).role, for_split)

    def _by_content(self, name: str) -> str | None:
        """The reason that its cells give, without a look at the label."""
        if name in self._keep:
            return None
        found = self.profile(name)
        if found.role:
            return leaks.REASONS[found.role]
        return None if found.damage else found.problem

    def _refuse_wrong_header(self, names: Sequence[str]) -> None:
        """Several columns with words where the layout has numbers, or addresses where words."""
        misfits = {}
        for name in names:
            known, found = self.layout.find(name), self._profiles.get(name)
            categories = found.feature.categories if found and found.feature else ()
            if categories and known and found and (found.role or not known.text):
                misfits[name] = next((word for word in categories if word != GAP), "")
        if len(misfits) >= _MISFITS_OF_A_WRONG_HEADER:
            examples = (f"{quoted(name)} holds {quoted(word)}" for name, word in misfits.items())
            raise ValueError(
                f"{self.first.name}: the header is that of {self.layout.title}, but it does not "
                f"belong to these rows: {', '.join(islice(examples, _MISFITS_OF_A_WRONG_HEADER))}"
            )

    def _faults(self, names: Sequence[str]) -> dict[str, str]:
        """The columns whose values show the fault that the layout warns of."""
        columns = {self.field(name).name: name for name in self.columns}
        reasons = {}
        for name in names:
            field = self.field(name)
            needed = [field.name, field.beside] if field.beside else [field.name]
            if field.fault is None or not all(other in columns for other in needed):
                continue
            features = [self.profile(columns[other]).feature for other in needed]
            values = [
                gather(self.store, feature, self._examined)
                for feature in features
                if feature and feature.kind != "category"
            ]
            if len(values) == len(needed) and FAULTS[field.fault].shows(*values):
                reasons[name] = FAULTS[field.fault].reason
        return reasons

    def _suspects(self, names: Sequence[str]) -> dict[str, str]:
        log.info("looking for leaks")
        rows = self._examined
        classes, benign = self.labels.codes[rows], None
        if self.labels.benign is not None and self.training_counts.any():
            benign = (self.labels.values == self.labels.benign)[classes]
        suspects = {}
        for name in names:
            if (feature := self.profile(name).feature) is None:
                continue
            values = gather(self.store, feature, rows)
            # A layout vouches for its features, even in a capture where one gives the label away.
            # Only a probe's fault can overrule it: CICFlowMeter has written times into durations.
            if feature.supply:
                why = leaks.unix_time(values)
            else:
                why = leaks.suspicion(values, feature.kind == "category", classes, benign)
            if why:
                suspects[name] = why
        return suspects


def _varies(feature: Feature | None) -> bool:
    return feature is not None and (feature.low < feature.high or feature.gaps)

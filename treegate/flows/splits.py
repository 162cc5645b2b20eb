"""Which flows train, which test, and how the training flows are parted again for validation.

Every split but the random one goes by a *key*, a number for each flow: its time, its group, or
a hash of its features. Flows with equal keys stay on one side.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treegate.flows import sampling
from treegate.flows.names import listed, quoted
from treegate.options import USUAL_TEST_SHARE, SplitKind

# No more than ranking or fitting has, so that neither needs to merge any.
VALIDATION_FOLDS = 4
_NEVER_TESTED = -1

type Codes = NDArray[np.int16]
type Keys = NDArray[np.number]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Split:
    """How test flows are held out: the part number `fold`, of `folds` parts that do not overlap.

    Each part has about `share` of the flows. By time, part 1 is the latest, and only the flows
    before a part train for it. By group, `groups` counts them, and `held_out` names those that
    test, if they are few. `share` is None where test files were given: then only validation
    is split.
    """

    kind: SplitKind = "random"
    column: str | None = None
    share: float | None = USUAL_TEST_SHARE
    folds: int = 1
    fold: int = 1
    groups: int | None = None
    held_out: tuple[str, ...] = ()

    @property
    def rule(self) -> str:
        """The way of splitting, in words that follow "held out"."""
        if self.share is None:
            return "in the test files"
        column = quoted(self.column) if self.column else "file"
        return {
            "random": "at random",
            "time": f"by the time in {column}",
            "distinct": "with all their copies",
            "group": f"by {column}",
        }[self.kind]

    def __str__(self) -> str:
        names = f" ({listed(self.held_out)})" if self.held_out else ""
        fold = f", fold {self.fold} of {self.folds}" if self.folds > 1 else ""
        return self.rule + names + fold

    @property
    def is_seeded(self) -> bool:
        """Whether another seed holds out other flows."""
        return self.share is not None and self.kind != "time" and self.folds != self.groups

    def sides(self, codes: Codes, keys: Keys | None, seed: int) -> tuple[Mask, Mask]:
        """Mark the training flows and the test flows, given each one's class and key."""
        assert self.share is not None
        if keys is None and self.folds == 1:
            test = sampling.hold_out(codes, self.share, seed)
            return ~test, test
        shares = np.full(self.folds, self.share)
        if keys is None:
            part = _deal_flows(codes, shares, seed)
        elif self.kind == "time":
            part = _parts_by_key(-keys, shares)
        else:
            part = self._deal(codes, keys, shares, seed)
        test = part == self.fold - 1
        if self.kind != "time":
            return ~test, test
        earlier = (part >= self.fold) | (part == _NEVER_TESTED)
        if not (earlier.any() and test.any()):
            raise ValueError(f"too many flows share one time to hold some out {self}")
        return earlier, test

    def _deal(self, codes: Codes, keys: Keys, shares: NDArray[np.float64], seed: int) -> Codes:
        from treegate.flows.dealing import deal_groups  # numba is slow to load

        distinct = np.unique(keys)
        if len(distinct) == len(shares) > 1:
            return np.searchsorted(distinct, keys).astype(np.int16)
        if not np.isclose(shares.sum(), 1):
            shares = np.append(shares, 1 - shares.sum())
        if len(distinct) < len(shares):
            raise ValueError(
                f"holding flows out {self.rule} takes at least {len(shares)} groups, "
                f"and the labelled flows fall in {len(distinct)}"
            )
        return deal_groups(keys.astype(np.int64), codes, shares, seed)

    def validation_folds(self, codes: Codes, keys: Keys, seed: int) -> NDArray[np.int8]:
        """Part training flows as the test flows were parted from them: each flow's fold, from 0.

        A class that falls in a single fold could never be found in validation, and would be given
        up. So it is parted on its own, and at random if all its flows have one key.
        """
        fold = self._equal_parts(codes, keys, seed)
        folds = int(fold.max()) + 1 if fold.any() else VALIDATION_FOLDS
        for code in np.unique(codes):
            own = np.flatnonzero(codes == code)
            if np.ptp(fold[own]) == 0:
                fold[own] = self._equal_parts(codes[own], keys[own], seed) % folds
            if np.ptp(fold[own]) == 0:
                fold[own] = _deal_flows(codes[own], np.full(folds, 1 / folds), seed)
        return fold.astype(np.int8)

    def _equal_parts(self, codes: Codes, keys: Keys, seed: int) -> Codes:
        count = min(VALIDATION_FOLDS, len(np.unique(keys)))
        shares = np.full(count, 1 / count)
        if self.kind == "time":
            return np.unique(_parts_by_key(keys, shares), return_inverse=True)[1].astype(np.int16)
        return self._deal(codes, keys, shares, seed)


def _parts_at(places: NDArray[np.float64], shares: NDArray[np.float64]) -> Codes:
    """The part of each place between 0 and 1, where the parts lie end to end from 0."""
    part = np.searchsorted(np.cumsum(shares), places, side="right").astype(np.int16)
    part[part == len(shares)] = _NEVER_TESTED
    return part


def _parts_by_key(keys: Keys, shares: NDArray[np.float64]) -> Codes:
    """Runs of rising keys. Equal keys go where the middle one of them falls."""
    _, key, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return _parts_at((np.cumsum(counts) - counts / 2) / len(keys), shares)[key]


def _deal_flows(codes: Codes, shares: NDArray[np.float64], seed: int) -> Codes:
    """Single flows at random, each class in proportion."""
    random = np.random.default_rng(seed)
    part = np.empty(len(codes), np.int16)
    for code, count in enumerate(sampling.class_counts(codes, int(codes.max()) + 1)):
        # The random start shares out the odd flows of small classes among all parts.
        places = (np.arange(count) + random.uniform(0.01, 0.99)) / max(count, 1)
        part[codes == code] = random.permutation(_parts_at(places, shares))
    return part

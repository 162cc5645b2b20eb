"""Fold packets into features, as `features` declares.

A *step* is a packet as its flow sees it: which flow, which way, and how long after the last. A
flow's *state* is all its features at full width, packed into a few words, since a flood keeps
millions of flows alive.
"""

from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.meter.features import FEATURES, TCP_FLAGS, Direction, Operator, Settings

# `position` counts the flow's earlier packets, and stops at 255.
STEP = np.dtype(
    [
        ("iat", np.int64),
        ("flow", np.int32),
        ("length", np.uint16),
        ("window", np.uint16),
        ("flags", np.uint8),
        ("ttl", np.uint8),
        ("backward", np.bool_),
        ("position", np.uint8),
    ]
)
EVERY_PACKET = 256  # more than any position

type Steps = NDArray[np.void]
type State = NDArray[np.int64]

_FIELDS = ("one", "length", "window", "ttl", "iat", *TCP_FLAGS)
_IAT, _FIRST_FLAG = _FIELDS.index("iat"), _FIELDS.index(TCP_FLAGS[0])
_OPERATORS = (Operator.SUM, Operator.MIN, Operator.MAX, Operator.FIRST)
_SUM, _MIN, _MAX, _FIRST = range(len(_OPERATORS))
_WORD_BITS = 64
# One feature: what it folds and how, and where in the state it is kept.
_RULE = np.dtype(
    [(name, np.int64) for name in ("field", "operator", "word", "shift", "mask", "largest")]
    + [("forward", np.bool_), ("backward", np.bool_)],
    align=True,
)


class Folding:
    """The features `names`, by default all, under `settings`. Those of a flow's key are not here.

    >>> folding, steps = Folding(Settings(), ["bytes"]), np.zeros(2, STEP)
    >>> steps["length"], steps["position"] = [60, 40], [0, 1]
    >>> folding.columns(folding.trace(steps))
    {'bytes': array([ 60, 100])}
    """

    def __init__(self, settings: Settings, names: Iterable[str] = FEATURES) -> None:
        features = [FEATURES[n] for n in names if FEATURES[n].operator is not Operator.KEY]
        features.sort(key=lambda feature: -feature.bits(settings))
        rules, used = [], [0]  # the bits in use in each word
        for feature in features:
            bits = feature.bits(settings)
            if min(used) + bits > _WORD_BITS:
                used.append(0)
            word = next(word for word, taken in enumerate(used) if taken + bits <= _WORD_BITS)
            what = _FIELDS.index(feature.field), _OPERATORS.index(feature.operator)
            where = word, used[word], (1 << bits) - 1, feature.largest(settings)
            ways = feature.direction != Direction.BACKWARD, feature.direction != Direction.FORWARD
            rules.append((*what, *where, *ways))
            used[word] += bits
        self._names = [feature.name for feature in features]
        self._rules = np.array(rules, _RULE)
        self._largest_iat = (1 << settings.iat_bits) - 1
        self.words = len(used)
        self._empty = np.zeros(self.words, np.int64)
        for feature, rule in zip(features, self._rules, strict=True):
            self._empty[rule["word"]] |= np.int64(feature.empty(settings)) << rule["shift"]

    def fold(self, steps: Steps, state: State) -> None:
        """Update the row of `state` that each step names as its flow. A first step resets it."""
        _fold_in_place(steps, state, self._rules, self._empty, self._largest_iat)

    def follow(self, steps: Steps, state: State, packets: int) -> State:
        """As `fold`, but only a flow's first `packets` count. Gives each step's row after it."""
        rows = np.empty((len(steps), self.words), np.int64)
        _follow(steps, state, packets, rows, self._rules, self._empty, self._largest_iat)
        return rows

    def trace(self, steps: Steps) -> State:
        """The state after each step. A flow's steps must stand together, from its first on."""
        in_one_row = steps.copy()
        in_one_row["flow"] = 0
        return self.follow(in_one_row, self._empty[None].copy(), EVERY_PACKET)

    def columns(self, state: State) -> dict[str, NDArray[np.int64]]:
        """Each feature's value in each row of `state`."""
        words = np.ascontiguousarray(state.T)
        return {
            name: words[rule["word"]] >> rule["shift"] & rule["mask"]
            for name, rule in zip(self._names, self._rules, strict=True)
        }


@njit(cache=True, nogil=True)
def _fold_in_place(
    steps: Steps, state: State, rules: NDArray[np.void], empty: State, largest_iat: int
) -> None:
    fields = np.ones(len(_FIELDS), np.int64)
    for step in steps:
        _advance(state[step["flow"]], step, fields, rules, empty, largest_iat)


@njit(cache=True, nogil=True)
def _follow(
    steps: Steps,
    state: State,
    packets: int,
    rows: State,
    rules: NDArray[np.void],
    empty: State,
    largest_iat: int,
) -> None:
    fields = np.ones(len(_FIELDS), np.int64)
    for index in range(len(steps)):
        row = state[steps[index]["flow"]]
        if steps[index]["position"] < packets:
            _advance(row, steps[index], fields, rules, empty, largest_iat)
        for word in range(len(row)):
            rows[index, word] = row[word]


@njit(cache=True, inline="always")
def _advance(
    row: State,
    step: np.void,
    fields: NDArray[np.int64],
    rules: NDArray[np.void],
    empty: State,
    largest_iat: int,
) -> None:
    """Fold one step into one flow's state. `fields` is room to work in, with 1 as its first."""
    first = step["position"] == 0
    if first:
        for word in range(len(row)):
            row[word] = empty[word]
    fields[1], fields[2], fields[3] = step["length"], step["window"], step["ttl"]
    fields[_IAT] = min(step["iat"], largest_iat)
    for bit in range(len(TCP_FLAGS)):
        fields[_FIRST_FLAG + bit] = step["flags"] >> bit & 1
    for rule in rules:
        counts = rule["backward"] if step["backward"] else rule["forward"]
        if not counts or (first and rule["field"] == _IAT):
            continue
        old, value = row[rule["word"]] >> rule["shift"] & rule["mask"], fields[rule["field"]]
        if rule["operator"] == _MAX:
            new = max(old, value)
        elif rule["operator"] == _SUM:
            new = min(old + value, rule["largest"])
        elif rule["operator"] == _MIN:
            new = min(old, value)
        else:
            new = value if first else old
        row[rule["word"]] ^= (old ^ new) << rule["shift"]

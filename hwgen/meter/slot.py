"""What the flow table stores for one flow, given the thresholds that a model tests.

A *slot* has three parts:

- its *tag* says whose it is: a fingerprint of the flow, a coarse time stamp and two flags;
- its *progress* counts the flow's packets, and has its direction and latest time if needed;
- its *state* has a *code* for each feature, which keeps only what the model can tell apart.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from treegate.hwgen.meter.features import (
    FEATURES,
    OTHER_END,
    Direction,
    Measure,
    Operator,
    Settings,
)
from treegate.hwgen.model.formats import last_integer_left, splits_numbers

FINGERPRINT_BITS = 16
FLAG_BITS = 2  # the slot is in use; its flow has had a second packet
TIME_BITS = 32
# Time wraps after 4,295 s. A longer timeout would leave old flows looking alive most of the time.
MAX_IDLE_SECONDS = 1800
_LEAST_TICKS_IN_IDLE = 8


@dataclass(frozen=True)
class Code:
    """How one feature is stored.

    `bounds` rise, and the model asks only whether the feature is at most one of them. With None,
    every value is told apart. A sum saturates just past its last bound. A minimum, maximum or
    first value is kept as the number of its *interval*: how many bounds lie below it.

    >>> code = Code("max_length", (60, 100, 1400), Settings())
    >>> code.stored_bits, code.encode(576)
    (2, 2)
    """

    name: str
    bounds: tuple[int, ...] | None
    settings: Settings

    @classmethod
    def of(cls, name: str, thresholds: Iterable[float] | None, settings: Settings) -> Self:
        """The code of a feature that a model tests at `thresholds`, in any order."""
        if name not in FEATURES:
            raise ValueError(f"the meter measures no feature {name!r}")
        if thresholds is None:
            return cls(name, None, settings)
        bounds = {last_integer_left(float(t)) for t in thresholds if splits_numbers(t)}
        largest = FEATURES[name].largest(settings)
        return cls(name, tuple(sorted(b for b in bounds if 0 <= b < largest)), settings)

    @property
    def feature(self) -> Measure:
        return FEATURES[self.name]

    @property
    def is_stored(self) -> bool:
        """False if it is never tested, if each packet carries it, or if the progress has it."""
        is_free = self.feature.operator is Operator.KEY or self.name == "packets"
        return self.bounds != () and not is_free

    @property
    def intervals(self) -> tuple[int, ...] | None:
        """The bounds, if the code is the number of an interval; None if it is the value."""
        if not self.is_stored or self.bounds is None or self.feature.operator is Operator.SUM:
            return None
        saves_bits = len(self.bounds).bit_length() < self.feature.bits(self.settings)
        return self.bounds if saves_bits else None

    @property
    def stored_bits(self) -> int:
        """The bits that it takes in a slot."""
        if not self.is_stored:
            return 0
        if self.intervals:
            return len(self.intervals).bit_length()
        if self.bounds and self.feature.operator is Operator.SUM:
            return (self.bounds[-1] + 1).bit_length()
        return self.feature.bits(self.settings)

    def encode(self, value: int) -> int:
        """The code of a stored feature's value."""
        if self.intervals:
            return bisect_left(self.intervals, value)
        return min(value, (1 << self.stored_bits) - 1)

    @property
    def stand_ins(self) -> tuple[int, ...]:
        """For each interval, the value that the core is given: the roundest one in it."""
        bounds = self.intervals or ()
        ends = (*bounds[1:], self.feature.largest(self.settings))
        return (0, *map(_roundest, bounds, ends, strict=False))


@dataclass(frozen=True)
class Slot:
    """The layout of a slot: one code for each of the model's features, in the model's order.

    >>> slot = Slot.of({"max_length": [60.5, 1400.5], "fwd_bytes": [200.5]}, Settings())
    >>> slot.state_bits, slot.bits
    (10, 42)
    """

    codes: tuple[Code, ...]
    settings: Settings

    def __post_init__(self) -> None:
        if self.settings.packets is None:
            raise ValueError("a detector needs `packets`: it cannot measure whole flows")
        if self.settings.idle > MAX_IDLE_SECONDS:
            raise ValueError(
                f"a detector's time wraps, so `idle` must be 0 or at most {MAX_IDLE_SECONDS:,} "
                f"seconds, not {self.settings.idle:g}"
            )

    @classmethod
    def of(cls, thresholds: Mapping[str, Iterable[float] | None], settings: Settings) -> Self:
        """The slot for a model's thresholds, by feature. None keeps a feature's full width."""
        return cls(tuple(Code.of(*tested, settings) for tested in thresholds.items()), settings)

    @property
    def bits(self) -> int:
        """All that one slot stores."""
        return self.tag_bits + self.count_bits + self.direction_bits + self.feature_bits

    @property
    def tag_bits(self) -> int:
        return FINGERPRINT_BITS + self.stamp_bits + FLAG_BITS

    @property
    def state_bits(self) -> int:
        """The bits of all the codes."""
        return sum(code.stored_bits for code in self.codes)

    @property
    def feature_bits(self) -> int:
        """The codes, and the latest time where a feature of IATs needs it."""
        return self.state_bits + self.latest_bits

    @property
    def packets(self) -> int:
        """The packets after which the state freezes."""
        return self.settings.packets or 0

    @property
    def count_bits(self) -> int:
        """The count is of the packets after the first."""
        return (self.packets - 1).bit_length()

    @property
    def direction_bits(self) -> int:
        """1 if a feature depends on which end sent the flow's first packet."""
        return int(
            any(
                feature.direction is not Direction.BOTH or feature.field in OTHER_END
                for feature in self._tested
            )
        )

    @property
    def latest_bits(self) -> int:
        """The low bits of the flow's latest time: enough for any IAT of a live flow, and a sign."""
        if all(feature.field != "iat" for feature in self._tested):
            return 0
        if not self.settings.idle:
            return TIME_BITS
        longest_iat = ((self.idle_ticks + 1) << self.tick_bits) - 1
        return min(longest_iat.bit_length() + 1, TIME_BITS)

    @property
    def tick_bits(self) -> int:
        """A *tick*, the unit of stamps, is 2 to this power microseconds: at most `idle` / 8."""
        if not self.settings.idle:
            return TIME_BITS
        return max((self.settings.idle_us // _LEAST_TICKS_IN_IDLE).bit_length() - 1, 0)

    @property
    def stamp_bits(self) -> int:
        """A stamp is the top of the time, so it repeats only when time itself wraps."""
        return TIME_BITS - self.tick_bits

    @property
    def idle_ticks(self) -> int:
        """A flow is alive while its stamp is at most this many ticks old."""
        return -(-self.settings.idle_us >> self.tick_bits)

    @property
    def _tested(self) -> list[Measure]:
        return [code.feature for code in self.codes if code.bounds != ()]


def _roundest(above: int, at_most: int) -> int:
    """The number in the range that ends in the most zero bits."""
    zeros = (above ^ at_most).bit_length() - 1
    return at_most >> zeros << zeros

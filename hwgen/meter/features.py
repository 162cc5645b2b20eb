"""What the meter measures. Software, gateware, data sheet and cost all follow this declaration.

A *flow* is both directions of one IP version, protocol, two addresses and two ports. *Forward*
is the direction of its first packet; if both ends are the same, every packet is forward.

A *feature* folds one field of the flow's packets into a whole number. It starts at
`Measure.empty`, and each of the flow's first `Settings.packets` packets that goes in its
direction updates it. Later packets change no feature, but they keep the flow alive.

Time is in microseconds. A packet's *inter-arrival time* (IAT) is its time less the latest time of
its flow so far. A flow's first packet has none, and leaves the features of IATs empty. Where time
steps back, the IAT is 0 and the latest time stays. An IAT above `Settings.idle_us` starts a new
flow.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

MICROSECONDS = 1_000_000
# Hardware time wraps at 32 bits, and a difference with the top bit set is a step back.
WRAPPING_IAT_BITS = 31
# A whole flow is only measured in software. These hold 8 years, 4 billion packets and 281 TB.
WHOLE_IAT_BITS = 48
WHOLE_COUNT_BITS = 32
WHOLE_SUM_BITS = 48
MAX_PACKETS = 255
MAX_IDLE_SECONDS = 1_000_000

# In the order of their bits in the TCP header, lowest first.
TCP_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")
# The width of each field that a packet carries. `one` is 1 in every packet, for counting.
FIELD_BITS = {
    "one": 1,
    "protocol": 8,
    "length": 16,
    "ttl": 8,
    "window": 16,
    "src_port": 16,
    "dst_port": 16,
    "src_service": 1,
    "dst_service": 1,
    **dict.fromkeys(TCP_FLAGS, 1),
}
# The fields that say whether a port is a service's, each with that port.
SERVICE_FIELDS = {"src_service": "src_port", "dst_service": "dst_port"}
# Where a backward packet has the fields of its flow's key.
OTHER_END = {"src_port": "dst_port", "dst_port": "src_port", "src_service": "dst_service"}
_SYSTEM_PORT_BITS = 10


def is_service(port: Any) -> Any:
    """Whether a port, as an array or in gateware, is one of IANA's system ports: 1 to 1023."""
    return (port != 0) & (port >> _SYSTEM_PORT_BITS == 0)


def key_field(keys: Any, name: str) -> Any:
    """A field of an array of packets or flows, which hold only the protocol and the ports."""
    return is_service(keys[SERVICE_FIELDS[name]]) if name in SERVICE_FIELDS else keys[name]


@dataclass(frozen=True)
class Settings:
    """How flows are cut from packets.

    `packets`: a flow's features freeze after this many packets; None measures whole flows.
    `idle`: a flow ends after more than this many seconds without a packet; 0 means never.
    """

    packets: int | None = 8
    idle: float = 60.0

    def __post_init__(self) -> None:
        if self.packets is not None and not 1 <= self.packets <= MAX_PACKETS:
            raise ValueError(f"`packets` must be from 1 to {MAX_PACKETS}, not {self.packets}")
        if self.idle != 0 and not 1 / MICROSECONDS <= self.idle <= MAX_IDLE_SECONDS:
            raise ValueError(
                f"`idle` must be 0, or from a microsecond to {MAX_IDLE_SECONDS:,} seconds, "
                f"not {self.idle:g}"
            )

    @property
    def idle_us(self) -> int:
        """The longest IAT within a flow, or 0 for no limit."""
        return round(self.idle * MICROSECONDS)

    @property
    def iat_bits(self) -> int:
        """The width of an IAT. A longer IAT counts as the largest that fits."""
        most = WHOLE_IAT_BITS if self.packets is None else WRAPPING_IAT_BITS
        return min(self.idle_us.bit_length(), most) if self.idle else most


class Direction(StrEnum):
    """The packets of a flow that a feature takes."""

    BOTH = "both"
    FORWARD = "fwd"
    BACKWARD = "bwd"


class Operator(StrEnum):
    """How a feature folds its field."""

    SUM = "sum"
    MIN = "min"
    MAX = "max"  # of a flag: whether any packet had it
    FIRST = "first"  # the field of the flow's first packet
    KEY = "key"  # the same, but every packet carries it; a backward one has its ports swapped


@dataclass(frozen=True)
class Measure:
    """How one feature is measured.

    `field` is a key of `FIELD_BITS`, or "iat".

    >>> FEATURES["fwd_bytes"].bits(Settings(packets=8))
    19
    """

    name: str
    field: str
    direction: Direction
    operator: Operator
    meaning: str

    def field_bits(self, settings: Settings) -> int:
        """The width of the field that is folded."""
        return settings.iat_bits if self.field == "iat" else FIELD_BITS[self.field]

    def largest(self, settings: Settings) -> int:
        """The greatest value that the feature can have. A sum saturates there."""
        largest_field = (1 << self.field_bits(settings)) - 1
        if self.operator is not Operator.SUM:
            return largest_field
        if settings.packets is None:
            return (1 << (WHOLE_COUNT_BITS if self.field == "one" else WHOLE_SUM_BITS)) - 1
        return largest_field * settings.packets

    def bits(self, settings: Settings) -> int:
        """The full width: every value fits, unsigned."""
        return self.largest(settings).bit_length()

    def empty(self, settings: Settings) -> int:
        """The value before any packet has counted: all ones for a minimum, otherwise 0."""
        return self.largest(settings) if self.operator is Operator.MIN else 0


def _declare() -> list[Measure]:
    both, forward, backward = Direction
    total, least, greatest, first, key = Operator
    features = [Measure("protocol", "protocol", both, key, "IP protocol number")]
    for way, prefix, packets in (
        (both, "", "packets"),
        (forward, "fwd_", "forward packets"),
        (backward, "bwd_", "backward packets"),
    ):
        features += [
            Measure(f"{prefix}packets", "one", way, total, f"number of {packets}"),
            Measure(f"{prefix}bytes", "length", way, total, f"sum of IP lengths of {packets}"),
            Measure(f"{prefix}min_length", "length", way, least, f"least IP length of {packets}"),
            Measure(
                f"{prefix}max_length", "length", way, greatest, f"greatest IP length of {packets}"
            ),
        ]
    features.append(Measure("first_length", "length", both, first, "IP length of the first packet"))
    for way, word in ((forward, "forward"), (backward, "backward")):
        features += [
            Measure(
                f"{way}_{flag}", flag, way, greatest, f"1 if a {word} packet had {flag.upper()}"
            )
            for flag in TCP_FLAGS
        ]
        features += [
            Measure(
                f"{way}_max_window",
                "window",
                way,
                greatest,
                f"greatest {word} TCP window, unscaled",
            ),
            Measure(f"{way}_max_ttl", "ttl", way, greatest, f"greatest {word} TTL"),
        ]
    return [
        *features,
        Measure("duration", "iat", both, total, "microseconds from the first packet to the latest"),
        Measure("min_iat", "iat", both, least, "least microseconds between two packets"),
        Measure("max_iat", "iat", both, greatest, "greatest microseconds between two packets"),
        # Clients speak first, so a flow that a service opens is an answer that nobody asked for.
        Measure(
            "from_service", "src_service", both, key, "1 if the first packet is from port 1 to 1023"
        ),
        Measure("src_port", "src_port", both, key, "source port of the first packet"),
        Measure("dst_port", "dst_port", both, key, "destination port of the first packet"),
    ]


FEATURES = {feature.name: feature for feature in _declare()}

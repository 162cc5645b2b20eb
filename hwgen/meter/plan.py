"""The one description of a detector, from which its gateware, twin and documents are made."""

from dataclasses import dataclass
from enum import IntEnum

from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.hashing import WAYS
from treegate.hwgen.meter.limits import DEFAULT_BUS, DEFAULT_SLOTS, check_size
from treegate.hwgen.meter.packets import ETHERNET_BYTES, IPV4_BYTES
from treegate.hwgen.meter.slot import FINGERPRINT_BITS, Slot
from treegate.hwgen.model import registers
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.quantize import thresholds_of

MAX_FRAME_BYTES = 9216
# A class has a byte, whose last value is for a frame of no class.
MAX_CLASSES = NO_CLASS = 255
ADDRESS_BITS = 12
# The detector's own AXI4-Lite port, and the prefix under which a reloadable core's passes through.
BUS = {
    name: (way, ADDRESS_BITS if name.endswith("addr") else width)
    for name, (way, width) in registers.BUS.items()
}
MODEL_BUS = {name.replace("s_axil_", "s_model_"): name for name in registers.BUS}


class Mark(IntEnum):
    """The bits of `m_axis_tuser` above its low byte, which is the class's index."""

    UNTRACKED = 8  # its flow has no slot, so it was judged as a first packet
    UNJUDGED = 9  # it is no sound IP packet


USER_BITS = max(Mark) + 1


class Register(IntEnum):
    """Byte addresses of the detector's 32-bit registers."""

    KEY_LOW = 0x000  # written only
    KEY_HIGH = 0x004
    DROP = 0x020  # a bit for each class, 32 to a word
    FRAMES = 0x400  # the counters are only read
    UNTRACKED = 0x404
    VERDICTS = 0x408  # a word for each class


@dataclass(frozen=True)
class Plan:
    """A detector: the layout of its slots, how many there are, and the bits of its frame bus.

    `unjudged_class` is the index that a frame gets if it is no sound IP packet: the benign
    class's, or `NO_CLASS`.
    """

    slot: Slot
    bus: int = DEFAULT_BUS
    slots: int = DEFAULT_SLOTS
    unjudged_class: int = NO_CLASS

    def __post_init__(self) -> None:
        check_size(self.bus, self.slots)

    @property
    def bus_bytes(self) -> int:
        return self.bus // 8

    @property
    def row_bits(self) -> int:
        """The table is `WAYS` ways, each of 2 to this power rows."""
        return (self.slots // WAYS).bit_length() - 1

    @property
    def spacing(self) -> int:
        """The fewest clocks from one IP packet to the next."""
        return -(-(ETHERNET_BYTES + IPV4_BYTES) // self.bus_bytes)

    @property
    def false_match_chance(self) -> float:
        """The chance that a new flow is taken for another, when every slot is in use."""
        return WAYS / (1 << FINGERPRINT_BITS)


def slot_for(interface: Interface, trees: Trees, settings: Settings) -> Slot:
    """The slot that feeds a core. A reloadable one may test anything later, so gets full widths."""
    if len(interface.classes) > MAX_CLASSES:
        raise ValueError(
            f"a detector takes at most {MAX_CLASSES} classes, not {len(interface.classes):,}"
        )
    for port in interface.inputs:
        if port.values != "integer" or port.missing_port:
            raise ValueError(f"a detector gives whole numbers, but {port.feature!r} is {port}")
    tested = {
        feature: None if interface.capacity else thresholds_of(number, trees)
        for number, feature in enumerate(interface.columns)
    }
    return Slot.of(tested, settings)

"""A reloadable core as its driver sees it: the AXI4-Lite port and the registers behind it."""

from enum import IntEnum

GENERATION_WIDTH = 8

# Each signal's direction and width.
BUS = {
    f"s_axil_{name}": (direction, width)
    for name, direction, width in (
        ("awaddr", "input", 5),
        ("awvalid", "input", 1),
        ("awready", "output", 1),
        ("wdata", "input", 32),
        ("wstrb", "input", 4),
        ("wvalid", "input", 1),
        ("wready", "output", 1),
        ("bresp", "output", 2),
        ("bvalid", "output", 1),
        ("bready", "input", 1),
        ("araddr", "input", 5),
        ("arvalid", "input", 1),
        ("arready", "output", 1),
        ("rdata", "output", 32),
        ("rresp", "output", 2),
        ("rvalid", "output", 1),
        ("rready", "input", 1),
    )
}


class Register(IntEnum):
    """Byte addresses. The first four are read, and the last three written."""

    CORE = 0x00
    MODEL = 0x04
    GENERATION = 0x08
    STATUS = 0x0C
    BEGIN = 0x10
    DATA = 0x14
    COMMIT = 0x18


class Status(IntEnum):
    """How far a load has come. The last three are refusals, and stay until the next BEGIN."""

    IDLE = 0
    WANTS_FINGERPRINT = 1
    WANTS_NODES = 2
    WANTS_CHECKSUM = 3
    WANTS_COMMIT = 4
    SWAPPED = 5
    OTHER_CORE = 6
    PARTIAL = 7
    CORRUPT = 8


def checksum(image: bytes) -> int:
    """The image's last word, by which a core names the model that it runs."""
    return int.from_bytes(image[-4:], "little")

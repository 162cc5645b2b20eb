"""The sizes that a detector can have. It loads no library, for the sake of `--help`."""

BUS_WIDTHS = (8, 16, 32, 64, 128, 256, 512)
MIN_SLOTS, MAX_SLOTS = 1 << 8, 1 << 20
DEFAULT_BUS, DEFAULT_SLOTS = 64, 4096


def check_size(bus: int, slots: int) -> None:
    if bus not in BUS_WIDTHS:
        raise ValueError(f"`bus` must be one of {', '.join(map(str, BUS_WIDTHS))} bits, not {bus}")
    if not MIN_SLOTS <= slots <= MAX_SLOTS or slots.bit_count() != 1:
        raise ValueError(
            f"`slots` must be a power of two from {MIN_SLOTS} to {MAX_SLOTS}, not {slots}"
        )

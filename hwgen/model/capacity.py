"""The room that a reloadable core keeps for trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

MAX_LEVELS = 128
MAX_NODES = 1 << 19
# Two banks of this many nodes fill the shallowest block RAM, so fewer would save nothing.
_LEAST_DEFAULT_NODES = 256


class CapacityError(ValueError):
    """A tree does not fit a core; the message names the limit."""


class Layout(StrEnum):
    """What a node's word holds, and so which images a core takes."""

    #: A node names its own feature, and a level takes three clocks. Only stored cores have it.
    FIRST = "first"
    #: A node names its children's features, in the code that suits such LUTs: two clocks a level.
    LUT4 = "lut4"
    LUT6 = "lut6"

    @classmethod
    def for_luts(cls, lut_size: int) -> Layout:
        return cls(f"lut{lut_size}")

    @property
    def lut_size(self) -> int:
        """The inputs of the LUTs that a core's logic is shaped for."""
        return 4 if self == Layout.LUT4 else 6


@dataclass(frozen=True)
class Capacity:
    """A tree fits if it has at most `levels` levels, each of at most `level_nodes` tests."""

    levels: int
    level_nodes: int
    layout: Layout = Layout.LUT6

    def __post_init__(self) -> None:
        check_room(self.levels, self.level_nodes)
        if sum(self.sizes) > MAX_NODES:
            raise ValueError(f"{self} make {sum(self.sizes):,} nodes; the limit is {MAX_NODES:,}")

    def __str__(self) -> str:
        return f"{self.levels} levels of up to {self.level_nodes:,} nodes"

    @property
    def sizes(self) -> list[int]:
        """The nodes in each level. No tree has more than 2^n in level n."""
        return [min(1 << level, self.level_nodes) for level in range(self.levels)]


def check_room(levels: int | None, level_nodes: int | None) -> None:
    """Refuse a capacity out of range. None leaves a size to be chosen."""
    for count, limit, what in (
        (levels, MAX_LEVELS, "levels"),
        (level_nodes, MAX_NODES, "nodes in a level"),
    ):
        if count is not None and not 1 <= count <= limit:
            raise ValueError(f"the number of {what} must be 1 to {limit:,}, not {count}")


def with_room(
    sizes: Sequence[int], levels: int | None, level_nodes: int | None, layout: Layout
) -> Capacity:
    """The capacity asked for, and by default room to spare for a tree with levels of `sizes`."""
    if levels is None:
        levels = min(len(sizes) + max(len(sizes) // 4, 4), MAX_LEVELS)
    if level_nodes is None:
        level_nodes = max(1 << (max(sizes) * 5 // 4).bit_length(), _LEAST_DEFAULT_NODES)
    return Capacity(levels, level_nodes, layout)

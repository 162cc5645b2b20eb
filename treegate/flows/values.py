"""The plain values that go into and come out of reading."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Behaviour = Literal["ttl", "tcp-flags", "tos", "code-pair"]

# The bits that Explicit Congestion Notification (RFC 3168) sets: ECE and CWR among TCP's flags,
# and the low two of IP's type of service.
_ECN_BITS = {"tcp-flags": 0xC0, "tos": 0x03}


@dataclass(frozen=True)
class Feature:
    """A column that a tree can test.

    `low`, `high` and `categories` come from training rows alone. `kind` and `gaps` look at the
    test rows too, since the hardware has to carry those. A category's code is its index in
    `categories`, most frequent first, and an unseen one gets `len(categories)`. Text never has
    gaps: an empty cell is the category "-". `width`, `supply` and `behaviour` come from the layout.

    `behaviour` says how the same traffic can differ on another route. A "ttl" falls by one at
    each router, and 0 means that no packet was seen. "tcp-flags" and "tos" are sets of bits, of
    which `ecn_bits` depend on the hosts' settings and on congestion. A "code-pair" is two
    codes of 16 bits in one integer, written `a.b` in files.
    """

    name: str
    kind: Literal["integer", "real", "category"]
    low: float
    high: float
    gaps: bool = False
    width: int | None = None
    categories: tuple[str, ...] = ()
    supply: str | None = None
    behaviour: Behaviour | None = None

    @property
    def ecn_bits(self) -> int:
        """The mask of the bits that ECN may set or clear; 0 where there are none."""
        return _ECN_BITS.get(self.behaviour or "", 0)


@dataclass(frozen=True)
class Rows:
    """Flows ready for scikit-learn.

    `X` holds categories as codes and gaps as NaN, clipped to float32's range. `y` indexes
    `Dataset.classes`, and `weight` says how many flows each row stands for. `subclass` indexes
    `Dataset.subclasses`. Where several rows come from one flow, `group` numbers that flow.
    `fold` is each row's fold for validation, unless the split is random.
    """

    X: NDArray[np.float64]
    y: NDArray[np.intp]
    weight: NDArray[np.float64]
    subclass: NDArray[np.intp] | None = None
    group: NDArray[np.intp] | None = None
    fold: NDArray[np.intp] | None = None

    @property
    def unit(self) -> NDArray[np.intp] | None:
        """Rows with one number here must stay on one side in validation. A fold has whole flows."""
        return self.group if self.fold is None else self.fold

"""The flow hash: from a packet's addresses, ports and protocol to its rows and its fingerprint.

It gives the same for both directions of a flow, and costs one LUT for each bit of each step. The
steps here take numpy arrays of words or Amaranth values alike, so that the twin and the gateware
share them.

1. An IPv6 address is folded to 32 bits: each half by a Feistel network that starts with the key.
2. An *end* of a flow is such an address and a port. With the key, it goes through another Feistel
   network, which loses nothing of it.
3. The two mixed ends are joined in a way that does not depend on their order.

No bit is lost before the key has been mixed in, so no pair of flows collides under every key. The
networks are too short to be a cipher. `bench/detector.py collisions` looks for their weakest pairs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth.hdl import Value
from numpy.typing import NDArray

from treegate.hwgen.meter.packets import Packets
from treegate.hwgen.meter.slot import FINGERPRINT_BITS

WORD_BITS = 32
PORT_BITS = 16
END_BITS = WORD_BITS + PORT_BITS
HALF_END_BITS = END_BITS // 2
KEY_BITS = 64
# The key is XORed with this, so that the key 0, which reset leaves, mixes as well as any.
KEY_MASK = 0x9E37_79B9_7F4A_7C15
WAYS = 8
# The rounds of step 1 after its keyed one, and those of step 2.
FOLD_ROUNDS, END_ROUNDS = 2, 6

type Word = Any  # an array of unsigned integers, or an Amaranth value


def keyed_round(left: Word, right: Word, key_low: Word, key_high: Word) -> Word:
    """The next right word in a fold's first round. The key says which bits reach it."""
    one, other, mask = (_rotated(*each) for each in ((right, 3), (right, 20), (key_high, 13)))
    return left ^ key_low ^ one & key_high ^ other & mask


def feistel(left: Word, right: Word, bits: int) -> Word:
    """The next right word. Like the Simon cipher's round, with one more product."""
    a, b, c, d, e = (_rotated(right, places, bits) for places in (1, 8, 12, 17, 22))
    return left ^ a & b ^ c & d ^ e


def fold_address(upper_half: Word, lower_half: Word) -> Word:
    """An IPv6 address from its folded halves."""
    return _rotated(upper_half, 11) ^ lower_half


def joined(one: Word, other: Word) -> Word:
    """Two mixed ends in one value: the fingerprint, below the bits that rows are made of.

    The product keeps apart the flows whose two ends are the same.
    """
    return one ^ other ^ _rotated(one & other, FINGERPRINT_BITS + 3, END_BITS)


def row_taps(way: int, row_bits: int) -> list[int]:
    """The bits above the fingerprint that are a flow's row in one way, lowest first.

    Bit j of a row is one of the bits j, j + `row_bits`, and so on. Any two ways differ in
    about half of their choices or more, so flows that meet in one way seldom meet in the next.
    """
    choices = [range(bit, WORD_BITS, row_bits) for bit in range(row_bits)]
    return [among[(way * (bit % 10 + 1) % 11) % len(among)] for bit, among in enumerate(choices)]


@dataclass(frozen=True)
class Hashes:
    """For each packet: its row in each way, its fingerprint, and a bit that tells its flow's two
    directions apart. In one flow of 16 million, that bit is the same both ways."""

    rows: NDArray[np.uint32]
    fingerprints: NDArray[np.uint32]
    descends: NDArray[np.bool_]


def hash_packets(packets: Packets, row_bits: int, key: int = 0) -> Hashes:
    """What the gateware computes for parsed packets."""
    is_ipv6 = packets["version"] == 6
    source, destination = (
        _mixed(packets, side, is_ipv6, key ^ KEY_MASK) for side in ("src", "dst")
    )
    digest = joined(source, destination) ^ packets["protocol"] ^ is_ipv6.astype(np.uint64) << 8
    above = (digest >> FINGERPRINT_BITS).astype(np.uint32)
    rows = np.zeros((len(packets), WAYS), np.uint32)
    for way in range(WAYS):
        rows[:, way] = sum(
            (above >> tap & 1) << bit for bit, tap in enumerate(row_taps(way, row_bits))
        )
    descends = _low(source, HALF_END_BITS) > _low(destination, HALF_END_BITS)
    return Hashes(rows, _low(digest, FINGERPRINT_BITS), descends)


def _mixed(packets: Packets, side: str, is_ipv6: NDArray[np.bool_], key: int) -> Word:
    """One end of each packet, after steps 1 and 2."""
    address = packets[f"{side}_low"].copy()
    halves = (_folded(packets[f"{side}_{half}"][is_ipv6], key) for half in ("high", "low"))
    address[is_ipv6] = fold_address(*halves)
    end = (address << PORT_BITS | packets[f"{side}_port"]) ^ key
    left, right = _low(end >> HALF_END_BITS, HALF_END_BITS), _low(end, HALF_END_BITS)
    for _ in range(END_ROUNDS):
        left, right = right, feistel(left, right, HALF_END_BITS)
    return left.astype(np.uint64) << HALF_END_BITS | right


def end_of(mixed: int) -> tuple[bytes, int]:
    """Step 2 backward: the IPv4 address and the port that the key 0 mixes into this value."""
    left, right = divmod(mixed, 1 << HALF_END_BITS)
    for _ in range(END_ROUNDS):
        left, right = feistel(right, left, HALF_END_BITS), left
    end = ((left << HALF_END_BITS | right) ^ KEY_MASK) % (1 << END_BITS)
    address, port = divmod(end, 1 << PORT_BITS)
    return address.to_bytes(WORD_BITS // 8), port


def _folded(half: NDArray[np.uint64], key: int) -> Word:
    key_high, key_low = divmod(key, 1 << WORD_BITS)
    left = _low(half, WORD_BITS)
    right = keyed_round(_low(half >> WORD_BITS, WORD_BITS), left, key_low, key_high)
    for _ in range(FOLD_ROUNDS):
        left, right = right, feistel(left, right, WORD_BITS)
    return right


def _low(values: NDArray[np.integer], bits: int) -> NDArray[np.uint32]:
    return (values & (1 << bits) - 1).astype(np.uint32)


def _rotated(word: Word, places: int, bits: int = WORD_BITS) -> Word:
    if isinstance(word, Value):
        return word.rotate_left(places)
    return (word << places | word >> bits - places) & (1 << bits) - 1

"""The flow hash: from a packet's addresses, ports and protocol to its rows and its fingerprint.

It gives the same for both directions of a flow, and costs one LUT for each bit of each step. The
steps here take numpy arrays of 32-bit words or Amaranth values alike, so that the twin and the
gateware share them.

1. An IPv6 address is folded to 32 bits. An *end* of a flow is such an address and a port.
2. The lesser end and the XOR of both stand for the pair, whichever way the packet goes.
3. Their low words and half of the key start a Feistel network, whose rounds take in the rest.

It is not cryptographic. The key decides which flows compete for a slot and which share a
fingerprint, but step 1 takes no key: two IPv6 addresses that fold alike do so under every key.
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
KEY_BITS = 64
WAYS = 8
ROUNDS = 6
# The rounds that take in the top halves of the addresses, the protocol, and the key's low word.
NETWORKS_ROUND, PROTOCOL_ROUND, KEY_ROUND = 1, 2, 3

type Word = Any  # an array of uint32, or an Amaranth value of 32 bits


def fold_half(upper: Word, lower: Word) -> Word:
    """Half of an IPv6 address, given as two words, in one word."""
    return _spread(upper, 0, 9, 20) ^ _spread(lower, 0, 13, 27)


def fold_address(upper_half: Word, lower_half: Word) -> Word:
    """An IPv6 address from its folded halves."""
    return _spread(upper_half, 3, 10, 28) ^ lower_half


def feistel(left: Word, right: Word) -> Word:
    """The next right word. Like the Simon cipher's round, with one more term."""
    return left ^ _rotated(right, 1) & _rotated(right, 8) ^ _spread(right, 14, 29)


def row_taps(way: int, row_bits: int) -> list[int]:
    """The bits of the last right word that are a flow's row in one way, lowest first.

    Bit j of a row is one of the bits j, j + `row_bits`, and so on. Any two ways differ in
    about half of their choices or more, so flows that meet in one way seldom meet in the next.
    """
    choices = [range(bit, WORD_BITS, row_bits) for bit in range(row_bits)]
    return [among[(way * (bit % 10 + 1) % 11) % len(among)] for bit, among in enumerate(choices)]


@dataclass(frozen=True)
class Hashes:
    """For each packet: its row in each way, its fingerprint, and whether its source is the
    greater end."""

    rows: NDArray[np.uint32]
    fingerprints: NDArray[np.uint32]
    descends: NDArray[np.bool_]


def hash_packets(packets: Packets, row_bits: int, key: int = 0) -> Hashes:
    """What the gateware computes for parsed packets."""
    is_ipv6 = packets["version"] == 6
    source, destination = (_end(packets, side, is_ipv6) for side in ("src", "dst"))
    both, lesser = source ^ destination, np.minimum(source, destination)
    networks = both >> WORD_BITS | lesser >> WORD_BITS << PORT_BITS
    key_high, key_low = divmod(key, 1 << WORD_BITS)
    taken_in: dict[int, Word] = {
        KEY_ROUND: key_low,
        PROTOCOL_ROUND: packets["protocol"] | is_ipv6.astype(np.uint32) << 8,
        NETWORKS_ROUND: networks.astype(np.uint32),
    }
    left = both.astype(np.uint32)
    right = (lesser ^ key_high).astype(np.uint32)
    for number in range(ROUNDS):
        left, right = right, feistel(left, right) ^ taken_in.get(number, 0)

    rows = np.zeros((len(packets), WAYS), np.uint32)
    for way in range(WAYS):
        rows[:, way] = sum(
            (right >> tap & 1) << bit for bit, tap in enumerate(row_taps(way, row_bits))
        )
    fingerprints = (left % (1 << FINGERPRINT_BITS)).astype(np.uint32)
    return Hashes(rows, fingerprints, source > destination)


def _end(packets: Packets, side: str, is_ipv6: NDArray[np.bool_]) -> NDArray[np.uint64]:
    high, low = packets[f"{side}_high"], packets[f"{side}_low"]
    halves = (
        fold_half((half >> WORD_BITS).astype(np.uint32), half.astype(np.uint32))
        for half in (high, low)
    )
    address = np.where(is_ipv6, fold_address(*halves), low).astype(np.uint64)
    end: NDArray[np.uint64] = address << PORT_BITS | packets[f"{side}_port"]
    return end


def _spread(word: Word, first: int, *others: int) -> Word:
    """The XOR of some rotations. With an odd number of them, no two words give the same."""
    spread = _rotated(word, first)
    for places in others:
        spread = spread ^ _rotated(word, places)
    return spread


def _rotated(word: Word, places: int) -> Word:
    if isinstance(word, Value):
        return word.rotate_left(places)
    return word << places | word >> WORD_BITS - places if places else word

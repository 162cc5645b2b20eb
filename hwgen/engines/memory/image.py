"""The load image of a reloadable core: 32-bit words, lowest byte first.

It opens with the core's fingerprint, and ends with the CRC-32 of all that goes before. Between them
are the nodes, level by level. Each is a record of `record_words` words, highest first: the word
of its level's memory, above a bit that is set on the level's last node.
"""

import struct
import zlib

from treegate.hwgen.engines.memory.memory_map import MemoryMap
from treegate.hwgen.model.interface import Interface

WORD = 32


def record_width(memory_map: MemoryMap) -> int:
    """The bits of a node in an image: the widest level's word, and the mark of a level's end."""
    return max(level.width for level in memory_map.levels) + 1


def record_words(memory_map: MemoryMap) -> int:
    """The 32-bit words that those take."""
    return -(-record_width(memory_map) // WORD)


def load_image(interface: Interface, memory_map: MemoryMap) -> bytes:
    """The bytes that load `memory_map`'s tree into a core with this interface."""
    shifts = [WORD * place for place in reversed(range(record_words(memory_map)))]
    words = [interface.fingerprint]
    for level in memory_map.levels:
        for number, word in enumerate(level.words, 1):
            record = word << 1 | (number == len(level.words))
            words += [(record >> shift) % (1 << WORD) for shift in shifts]
    body = struct.pack(f"<{len(words)}I", *words)
    return body + struct.pack("<I", zlib.crc32(body))

"""The choice of one key among many, at one 4-input LUT for every two bits that go in.

Keys are taken in pairs along a chain. The first link gives the chosen one of its pair, or else
passes on the bit that says which of a later pair is wanted. Each later link either uses that bit
to choose from its own pair, or lets what it is given go by. So a link has two keys, the chain and
one control line as inputs. Long chains are slow: many keys go through several rounds of short ones.

A chain of four keys is a plain binary multiplexer, which is one 6-input LUT.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, count, pairwise

from amaranth.hdl import Cat, Module, Mux, Value

from treegate.hwgen.engines.memory.signals import lut, wire


@dataclass(frozen=True)
class Multiplexer:
    """Chooses among `choices` keys, by chains of at most `longest`, an even number."""

    choices: int
    longest: int

    @cached_property
    def _chains(self) -> list[int]:
        """The keys in a chain of each round: few rounds, of chains that are evenly short."""
        rounds = next(n for n in count() if self.longest**n >= self.choices)
        length = next(n for n in count(4, 2) if n**rounds >= self.choices)
        return [min(length, -(-self.choices // length**done)) for done in range(rounds)]

    @property
    def lines(self) -> int:
        """The bits of a code."""
        return sum(map(_lines, self._chains))

    def code(self, choice: int) -> int:
        """What the control lines hold to choose a key."""
        code, shift = 0, 0
        for length in self._chains:
            choice, place = divmod(choice, length)
            link, second = divmod(place, 2)
            enables = (1 << link if length > 4 else 0) | 1 if link else 0
            code |= (enables << 1 | second) << shift
            shift += _lines(length)
        return code

    def chosen(self, m: Module, code: Value, keys: Sequence[Value], name: str) -> Value:
        """The key with this code, at the top of a word as wide as the first key, the widest.

        The bits below a narrow key mean nothing.
        """
        bands: list[Value] = []
        for start, stop in pairwise(sorted({0, *map(len, keys)})):  # counted from the top
            parts = [key[len(key) - stop : len(key) - start] for key in keys if len(key) >= stop]
            bands.append(self._among_first(m, code, parts, f"{name}_band{len(bands)}"))
        return Cat(reversed(bands))

    def _among_first(self, m: Module, code: Value, keys: list[Value], name: str) -> Value:
        """The same for only the first keys, which are of one width."""
        if len(keys) == 1:
            return keys[0]
        for turn, length in enumerate(self._chains):
            lines, code = code[: _lines(length)], code[_lines(length) :]
            keys = [
                _chain(m, lines, group, f"{name}_chain{turn}_{number}")
                for number, group in enumerate(batched(keys, length, strict=False))
            ]
        return lut(m, keys[0], name)


def _lines(length: int) -> int:
    """Which of a pair; that the first link passes; and an enable for each later link.

    With only one later link, the second line is its enable too.
    """
    links = (length + 1) // 2
    return links + (links > 2)


def _chain(m: Module, lines: Value, keys: Sequence[Value], name: str) -> Value:
    if len(keys) == 1:
        return keys[0]
    second, enables = lines[0], lines[2:] if len(lines) > 2 else lines[1:]
    word = Mux(second, keys[1], keys[0])
    if len(keys) > 2:
        word = Mux(lines[1], second.replicate(len(word)), word)
    for link, pair in enumerate(batched(keys[2:], 2, strict=False)):
        word = wire(m, word, f"{name}_link{link}")
        picked = word & pair[1] | ~word & pair[0] if len(pair) == 2 else pair[0]
        word = Mux(enables[link], picked, word)
    return word

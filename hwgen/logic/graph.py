"""A graph of one-bit multiplexers in which a signal may have several equivalent definitions."""

from dataclasses import dataclass, field
from typing import NamedTuple

FALSE, TRUE = 0, 1


class Mux(NamedTuple):
    """`high if select else low`. With a constant arm it is an AND, an OR or an inverter."""

    select: int
    high: int
    low: int


class PortBit(NamedTuple):
    port: str
    bit: int


@dataclass
class Graph:
    """Signals are numbered so that each is defined by earlier ones; 0 and 1 are the constants."""

    definitions: list[tuple[Mux, ...]] = field(default_factory=lambda: [(), ()])
    names: list[str] = field(default_factory=lambda: ["false", "true"])
    sources: dict[int, PortBit] = field(default_factory=dict)
    _known: dict[tuple[Mux, ...] | PortBit, int] = field(default_factory=dict)

    def bit(self, port: str, bit: int) -> int:
        """The signal on one bit of a port."""
        source = PortBit(port, bit)
        signal = self._add(source, (), f"{port}_bit{bit}")
        self.sources[signal] = source
        return signal

    def signal(self, name: str, *definitions: Mux) -> int:
        """A signal that any one of `definitions` may compute. Equal signals are made once."""
        select, high, low = definitions[0]
        if high == low or select == TRUE:
            return high
        if select == FALSE:
            return low
        if len(definitions) == 1 and (high, low) == (TRUE, FALSE):
            return select
        return self._add(definitions, definitions, name)

    def _add(self, key: tuple[Mux, ...] | PortBit, definitions: tuple[Mux, ...], name: str) -> int:
        signal = self._known.setdefault(key, len(self.names))
        if signal == len(self.names):
            self.definitions.append(definitions)
            self.names.append(name)
        return signal

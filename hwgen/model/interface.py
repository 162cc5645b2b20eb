"""The one description of a core's outside, from which ports, packers and documents are made."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.hwgen.model.capacity import Capacity, Layout
from treegate.hwgen.model.integer import class_width
from treegate.hwgen.model.limits import EngineName, check_user_width
from treegate.hwgen.model.names import Label, check_identifier
from treegate.hwgen.model.ports import Input, Reading
from treegate.hwgen.model.registers import BUS, GENERATION_WIDTH


@dataclass(frozen=True)
class Field:
    """A port of the core, and the bit of `s_axis_tdata` at which it starts."""

    port: str
    width: int
    signed: bool
    offset: int
    input: int
    is_flag: bool


@dataclass(frozen=True)
class Interface:
    """`name` is the wrapper's module, and `latency` the core's, in clocks.

    Only a reloadable core has a `capacity`.
    """

    name: str
    inputs: tuple[Input, ...]
    classes: tuple[Label, ...]
    latency: int
    user_width: int = 1
    engine: EngineName = "network"
    capacity: Capacity | None = None

    def __post_init__(self) -> None:
        check_identifier(self.name, "the name")
        for field in self.fields:
            check_identifier(field.port, "a port")
        check_user_width(self.user_width)

    @property
    def core_name(self) -> str:
        return f"{self.name}_core"

    @property
    def class_width(self) -> int:
        return class_width(len(self.classes))

    @property
    def stream_latency(self) -> int:
        """Clocks through the wrapper when nothing stalls."""
        return self.latency + 2

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """Every feature, then every missing flag, each starting on a byte."""
        ports = [(i.port, i.width, i.signed, n, False) for n, i in enumerate(self.inputs)]
        ports += [
            (i.missing_port, 1, False, n, True) for n, i in enumerate(self.inputs) if i.missing_port
        ]
        fields, offset = [], 0
        for port, width, signed, index, is_flag in ports:
            fields.append(Field(port, width, signed, offset, index, is_flag))
            offset += _whole_bytes(width)
        return tuple(fields)

    @property
    def flow_width(self) -> int:
        """Bits of `s_axis_tdata`."""
        return self.fields[-1].offset + _whole_bytes(self.fields[-1].width)

    @property
    def padding(self) -> int:
        """A mask of the bits of `s_axis_tdata` that lie between fields, and mean nothing."""
        used = sum(((1 << field.width) - 1) << field.offset for field in self.fields)
        return (1 << self.flow_width) - 1 - used

    @property
    def verdict_width(self) -> int:
        """Bits of `m_axis_tdata`."""
        return self.generation_offset + (GENERATION_WIDTH if self.capacity else 0)

    @property
    def generation_offset(self) -> int:
        """The bit of `m_axis_tdata` from which a reloadable core says which model it used."""
        return _whole_bytes(self.class_width)

    @property
    def bus(self) -> dict[str, tuple[str, int]]:
        """The direction and width of each AXI4-Lite signal, if the core has that port."""
        return BUS if self.capacity else {}

    @property
    def fingerprint(self) -> int:
        """32 bits that stand for all that a reloadable core's image relies on.

        Deployed cores hold it, so what is hashed here must never change.
        """
        assert self.capacity
        hashed = attrgetter("feature", "port", "kind", "width", "signed", "fraction_bits")
        ports = [(*hashed(port), port.categories, port.missing_port) for port in self.inputs]
        room: list[int | str] = [self.capacity.levels, self.capacity.level_nodes]
        if self.capacity.layout != Layout.FIRST:
            room.append(self.capacity.layout)
        facts = self.name, self.classes, room, ports
        return int.from_bytes(hashlib.sha256(json.dumps(facts).encode()).digest()[:4])

    @property
    def columns(self) -> dict[str, Reading]:
        """The features to read from flows, and how."""
        return {port.feature: port.reading for port in self.inputs}

    def code(self, flows: pd.DataFrame) -> NDArray[np.float64]:
        """Raw flows as the model takes them: one column per input."""
        return np.stack([i.code(flows[i.feature]) for i in self.inputs], axis=1)

    def encode(self, rows: NDArray[np.float64]) -> NDArray[np.uint64]:
        """Coded rows as port words: one column per field."""
        values = np.ascontiguousarray(rows.T)
        columns = [
            np.isnan(values[field.input]).astype(np.uint64)
            if field.is_flag
            else self.inputs[field.input].encode(values[field.input])
            for field in self.fields
        ]
        return np.stack(columns, axis=1)

    def decode(self, words: NDArray[np.uint64]) -> NDArray[np.float64]:
        """Coded rows to which the model must give the verdicts that the core gives `words`."""
        rows = np.stack([i.decode(words[:, n]) for n, i in enumerate(self.inputs)], axis=1)
        for column, field in enumerate(self.fields):
            if field.is_flag:
                rows[words[:, column] == 1, field.input] = np.nan
        return rows

    def pack(self, words: NDArray[np.uint64]) -> NDArray[np.uint8]:
        """Port words as the bytes of `s_axis_tdata`, lowest first: one row per flow."""
        octets = np.ascontiguousarray(words, dtype="<u8").view(np.uint8)
        lanes = [
            8 * column + byte
            for column, field in enumerate(self.fields)
            for byte in range(_whole_bytes(field.width) // 8)
        ]
        return octets.take(lanes, axis=1)


def _whole_bytes(bits: int) -> int:
    return -(-bits // 8) * 8

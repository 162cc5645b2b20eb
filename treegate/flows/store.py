"""Parsed flows, kept by column so that text is parsed once and memory stays bounded."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treegate.flows.cells import Cells

_MEMORY_BYTES = 64 << 20
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


@dataclass(frozen=True)
class Chunk:
    """A run of one file's flows. `rows` counts across all files; `places` are (offset, size)."""

    file: str
    rows_before: int
    rows: slice
    places: Mapping[str, tuple[int, int]]


class Store:
    """Past 64 MB it spills to a file without a name, which even a killed process cannot leave."""

    def __init__(self) -> None:
        self.chunks: list[Chunk] = []
        self.flows = 0
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        self._reading = threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, columns: Mapping[str, Cells], file: str, rows_before: int) -> None:
        """Append flows. All adding comes before any reading."""
        places = {}
        for name, cells in columns.items():
            batch, sink = pa.record_batch([cells], ["cells"]), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=_COMPRESSED) as writer:
                writer.write_batch(batch)
            places[name] = (self._file.tell(), self._file.write(sink.getvalue()))
        self.chunks.append(
            Chunk(file, rows_before, slice(self.flows, self.flows + len(cells)), places)
        )
        self.flows += len(cells)

    def marked(self, marks: NDArray[np.bool_]) -> Iterator[tuple[Chunk, NDArray[np.intp]]]:
        """Each chunk that has marked flows, with their places in it."""
        for chunk in self.chunks:
            if len(rows := np.flatnonzero(marks[chunk.rows])):
                yield chunk, rows

    def cells(self, chunk: Chunk, column: str) -> Cells:
        offset, size = chunk.places[column]
        with self._reading:
            self._file.seek(offset)
            data = self._file.read(size)
        return pa.ipc.open_stream(data, options=_ONE_THREAD).read_next_batch().column(0)

"""A run of Ethernet frames with their times, held in a few arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Frames:
    """Ethernet frames without FCS, in the order of their arrival.

    Frame `i` is `data[bounds[i]:bounds[i + 1]]`. A capture may have cut it short: `wire[i]` is
    the length that it had. `time[i]` is in microseconds, and does not wrap.

    >>> list(Frames.of([b"ab", b"c"], time=[0, 10]))
    [b'ab', b'c']
    """

    data: NDArray[np.uint8]
    bounds: NDArray[np.int64]
    wire: NDArray[np.int64]
    time: NDArray[np.int64]

    @classmethod
    def of(cls, frames: Sequence[bytes], time: ArrayLike, wire: ArrayLike | None = None) -> Self:
        """Gather frames. Without `wire`, each is taken to be whole."""
        sizes = np.fromiter(map(len, frames), np.int64, len(frames))
        return cls(
            data=np.frombuffer(bytearray().join(frames), np.uint8),
            bounds=np.concatenate([[0], np.cumsum(sizes)]),
            wire=sizes if wire is None else np.array(wire, np.int64),
            time=np.array(time, np.int64),
        )

    def head(self, count: int) -> Frames:
        """The first `count` frames."""
        return Frames(self.data, self.bounds[: count + 1], self.wire[:count], self.time[:count])

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: int) -> bytes:
        index = range(len(self))[index]
        return self.data[self.bounds[index] : self.bounds[index + 1]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        data = self.data.tobytes()
        return (data[start:end] for start, end in pairwise(self.bounds.tolist()))

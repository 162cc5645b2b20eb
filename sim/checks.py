"""What goes into a check, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design

KEPT_FLOWS = 1000


@dataclass(frozen=True)
class Flows:
    """Coded `rows`, the port `words` that stand for them, and the model's `verdicts`."""

    rows: NDArray[np.float64]
    words: NDArray[np.uint64]
    verdicts: NDArray[np.intp]

    @classmethod
    def of_rows(cls, design: Design, rows: NDArray[np.float64]) -> Self:
        return cls(rows, design.interface.encode(rows), design.verdicts(rows))

    @classmethod
    def of_words(cls, design: Design, words: NDArray[np.uint64]) -> Self:
        rows = design.interface.decode(words)
        return cls(rows, words, design.verdicts(rows))

    @classmethod
    def joined(cls, parts: Sequence[Flows]) -> Self:
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.words for part in parts]),
            np.concatenate([part.verdicts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | NDArray[np.intp]) -> Flows:
        return Flows(self.rows[which], self.words[which], self.verdicts[which])


@dataclass(frozen=True)
class WrongVerdict:
    """A flow to which the model gives class code `expected`, and the thing checked `given`."""

    row: tuple[float, ...]
    words: tuple[int, ...]
    expected: int
    given: int


@dataclass(frozen=True)
class Check:
    """One test on one tool. Of its `flows`, `wrong` got a wrong verdict, and `examples` are the
    first of those. `fault` is any other failure: protocol, X, latency, syntax or a time-out."""

    tool: str
    test: str
    flows: int = 0
    wrong: int = 0
    examples: tuple[WrongVerdict, ...] = ()
    fault: str | None = None

    @property
    def passed(self) -> bool:
        return not self.wrong and self.fault is None

    def __add__(self, other: Check) -> Check:
        """The same test over the flows of both."""
        examples = (self.examples + other.examples)[:KEPT_FLOWS]
        totals = self.flows + other.flows, self.wrong + other.wrong
        return Check(self.tool, self.test, *totals, examples, self.fault or other.fault)


def compare(
    tool: str, test: str, flows: Flows, given: NDArray[np.integer], fault: str | None = None
) -> Check:
    """Judge the verdicts `given` to the first of the flows; if any are lacking, that is a fault."""
    wrong = np.flatnonzero(given != flows.verdicts[: len(given)])
    examples = tuple(
        WrongVerdict(
            tuple(flows.rows[n].tolist()),
            tuple(flows.words[n].tolist()),
            int(flows.verdicts[n]),
            int(given[n]),
        )
        for n in wrong[:KEPT_FLOWS]
    )
    if fault is None and len(given) < len(flows):
        fault = f"only {len(given):,} of {len(flows):,} flows got a verdict"
    return Check(tool, test, len(given), len(wrong), examples, fault)

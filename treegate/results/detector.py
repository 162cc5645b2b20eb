"""What a detector's finite table does to the verdicts on some captures."""

from dataclasses import dataclass

from treegate.records import Record


@dataclass(frozen=True)
class TableEffect(Record):
    """Of the `packets` that were judged, `untracked` found no slot.

    `changed` got another verdict than with the training meter, which has room for every flow, tells
    flows apart by their whole keys, and ends them to the microsecond.
    """

    packets: int
    untracked: int
    changed: int

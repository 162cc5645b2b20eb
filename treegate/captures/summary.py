"""What metering found, as the command shows it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from treegate.captures.finding import folder_label
from treegate.captures.metering import Part, Tally
from treegate.captures.rules import NO_RULE, Rules
from treegate.flows.names import quoted
from treegate.hwgen.meter.features import Settings
from treegate.records import Record

_COUNTS = ("frames", "not_ip", "short", "malformed", "steps_back", "flows")
_MOST_RULES_SHOWN = 30


@dataclass(frozen=True)
class RuleCount:
    """How many flows the rule on one line of the rules file took."""

    line: int
    label: str
    flows: int


@dataclass(frozen=True)
class Metering(Record):
    """What `meter` read, and the `file` that it wrote.

    `classes` counts each label's flows, most first. `unlabelled` counts those that no rule took.
    """

    file: Path | None
    settings: Settings
    captures: tuple[Tally, ...]
    classes: dict[str, int]
    rules: tuple[RuleCount, ...]
    unlabelled: int

    @classmethod
    def of(
        cls, parts: Sequence[Part], settings: Settings, rules: Rules | None, file: Path | None
    ) -> Self:
        """Sum up what metering gave for each capture."""
        taken, classes = Counter[int](), Counter[str]()
        for part in parts:
            if rules:
                taken.update(part.taken)
            else:
                classes[folder_label(part.capture)] += part.tally.flows
        counts = []
        if rules:
            for index, (line, label) in enumerate(zip(rules.lines, rules.labels, strict=True)):
                counts.append(RuleCount(line, label, taken[index]))
                classes[label] += taken[index]
        tallies = tuple(part.tally for part in parts)
        return cls(
            file, settings, tallies, dict(classes.most_common()), tuple(counts), taken[NO_RULE]
        )

    @property
    def totals(self) -> dict[str, int]:
        """Each count of a `Tally`, over all captures."""
        return {name: sum(getattr(tally, name) for tally in self.captures) for name in _COUNTS}

    def shown(self) -> dict[str, Any]:
        return self.totals | vars(self)

    def remarks(self) -> Iterator[str]:
        """What was passed over or was odd, and what the rules did."""
        totals = self.totals
        kinds = {"not_ip": "not IP", "short": "too short", "malformed": "malformed"}
        if odd := [f"{totals[name]:,} {words}" for name, words in kinds.items() if totals[name]]:
            yield f"Frames in no flow, of {totals['frames']:,}: {', '.join(odd)}"
        if totals["steps_back"]:
            yield f"Time steps back at {totals['steps_back']:,} frame(s)"
        for rule in self.rules[:_MOST_RULES_SHOWN]:
            yield f"The rule on line {rule.line}, {quoted(rule.label)}, took {rule.flows:,} flows"
        if rest := self.rules[_MOST_RULES_SHOWN:]:
            flows, idle = sum(rule.flows for rule in rest), sum(not rule.flows for rule in rest)
            yield f"{len(rest):,} more rules took {flows:,} flows; {idle:,} of them took none"
        if self.rules:
            yield f"No rule took {self.unlabelled:,} flows"

    def lines(self) -> list[str]:
        """The summary that the command prints."""
        totals = self.totals
        return [
            f"Metered {totals['frames']:,} frames of {len(self.captures):,} capture(s)",
            *self.remarks(),
            *(f"{flows:>12,}  {quoted(label)}" for label, flows in self.classes.items()),
            f"Wrote {totals['flows']:,} flows to {self.file}",
        ]

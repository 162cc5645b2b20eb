"""What retraining changed between two bundles."""

from dataclasses import dataclass
from typing import Any

from treegate.hwgen.handoff.text import printable
from treegate.hwgen.model.names import Label
from treegate.records import Record
from treegate.results.verification import Value, flow_text

_SHOWN = 8


@dataclass(frozen=True)
class ChangedFlow:
    """`number` counts the flows compared, from 1."""

    number: int
    flow: dict[str, Value]
    old: Label
    new: Label


@dataclass(frozen=True)
class Difference(Record):
    """Each pair is the old bundle's value and the new one's, with None for what a bundle lacks.

    `ports` holds those that changed, by feature. `figures` holds the latency, the classes and what
    each build recorded. Of the `flows` compared, which are directed ones unless `on_data`,
    `changes` counts those that went from one verdict to another, and `examples` are the first.
    `accuracy` is measured on the data's column `label`, if it has one.
    """

    ports: dict[str, tuple[str | None, str | None]]
    figures: dict[str, tuple[Any, Any]]
    same_verilog: bool
    on_data: bool
    flows: int
    changes: dict[tuple[Label, Label], int]
    examples: tuple[ChangedFlow, ...]
    label: str | None
    accuracy: tuple[float | None, float | None]

    @property
    def changed(self) -> int:
        """How many of the flows get another verdict."""
        return sum(self.changes.values())

    def shown(self) -> dict[str, Any]:
        def sides(pair: tuple[Any, Any]) -> dict[str, Any]:
            return {"old": pair[0], "new": pair[1]}

        return {
            "ports": {feature: sides(pair) for feature, pair in self.ports.items()},
            **{name: sides(pair) for name, pair in self.figures.items()},
            "same_verilog": self.same_verilog,
            "on_data": self.on_data,
            "flows": self.flows,
            "changed": self.changed,
            "changes": [sides(pair) | {"flows": count} for pair, count in self.changes.items()],
            "examples": self.examples,
            "label": self.label,
            "accuracy_on_data": sides(self.accuracy),
        }

    def lines(self) -> list[str]:
        """The summary that the command prints."""
        lines = [f"Verilog: {'the same' if self.same_verilog else 'differs'}"]
        lines += [_change(f"Port of {feature}", *pair) for feature, pair in self.ports.items()]
        lines += [] if self.ports else ["Ports: the same"]
        titles = {"luts": "LUTs", "latency": "Latency", "accuracy": "Accuracy when built"}
        for name, pair in self.figures.items():
            title = titles.get(name, name.replace("_", " ").capitalize())
            if pair[0] != pair[1] or (name in titles and pair[0] is not None):
                lines.append(_change(title, *(map(_percent, pair) if name == "accuracy" else pair)))
        if self.label:
            lines.append(_change(f"Accuracy on {self.label}", *map(_percent, self.accuracy)))
        kind = "flows" if self.on_data else "directed flows, which are made up"
        lines.append(f"Verdicts differ on {self.changed:,} of {self.flows:,} {kind}")
        commonest = list(self.changes.items())[:_SHOWN]
        lines += [f"  {old} -> {new}: {count:,}" for (old, new), count in commonest]
        lines += [
            f"  flow {found.number:,} ({found.old} -> {found.new}): {flow_text(found.flow)}"
            for found in self.examples[: _SHOWN // 2]
        ]
        return [printable(line) for line in lines]


def _change(title: str, old: object, new: object) -> str:
    old, new = ("none" if value is None else value for value in (old, new))
    return f"{title}: {old}" if old == new else f"{title}: {old} -> {new}"


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.2%}"

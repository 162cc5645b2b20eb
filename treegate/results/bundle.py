"""What `build`, `generate` and `update` made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.manifest import describe
from treegate.hwgen.fit.tradeoff import OperatingPoint
from treegate.hwgen.handoff.files import image_name
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.tree import LEAF
from treegate.records import Record
from treegate.results.cost import Cost
from treegate.results.detector import TableEffect
from treegate.results.origin import Origin
from treegate.results.ranking import Ranking
from treegate.results.scores import Scores
from treegate.results.trials import Trials
from treegate.results.verification import Verification


@dataclass(frozen=True)
class Result(Record):
    """What `build` or `generate` made. If a verdict was wrong, no bundle is written: see `passed`.

    `scores`, `left_out`, `origin`, `ranking` and `trials` come from `build`. From `generate` come
    `changed`, the verdicts that `snap` changed, and `agreement`: the flows on which the bundle's
    model agrees with the user's original, and the flows compared. `cost` and `verification` are
    `None` where `generate` did not check the core. `table` comes from a `build` on captures.

    `missed` has a line for each goal that the held-out flows clearly miss; then no bundle is
    written either. `trade_off` holds trees like this one with ever fewer false alarms.
    `saturating` names the features whose values can pass their port's range.
    """

    folder: Path
    design: Design
    cost: Cost | None = None
    verification: Verification | None = None
    scores: Scores | None = None
    supply: Mapping[str, str] | None = None
    left_out: Mapping[str, str] | None = None
    origin: Origin | None = None
    ranking: Ranking | None = None
    trials: Trials | None = None
    trade_off: tuple[OperatingPoint, ...] = ()
    missed: tuple[str, ...] = ()
    changed: int | None = None
    agreement: tuple[int, int] | None = None
    table: TableEffect | None = None
    saturating: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        """Whether the bundle was written: no verdict was wrong, and no goal was missed."""
        return not self.missed and (self.verification is None or self.verification.passed)

    @property
    def features(self) -> list[str]:
        """The features, in the order of the core's ports and the model's columns."""
        return [port.feature for port in self.design.interface.inputs]

    @property
    def accuracy(self) -> float | None:
        """From 0 to 1, on the held-out flows; None if there were none."""
        return self.scores.accuracy if self.scores else None

    @property
    def luts(self) -> int | None:
        """Of the core alone, on the target; None if they were not counted."""
        return self.cost.core.luts if self.cost else None

    @property
    def slot_bits(self) -> int | None:
        """All that a detector stores for one flow."""
        return self.design.detector.slot.bits if self.design.detector else None

    @property
    def leaves(self) -> int:
        """Of all the trees together."""
        return self.design.leaves

    @property
    def depth(self) -> int:
        """Of the deepest tree."""
        return max(tree.depth for tree in self.design.trees)

    @property
    def never_output(self) -> list[Label]:
        """The classes that no leaf of a single tree gives. Of an ensemble it is not known."""
        if len(self.design.trees) > 1:
            return []
        tree, classes = self.design.trees[0], self.design.interface.classes
        absent = np.setdiff1d(np.arange(len(classes)), tree.verdict[tree.left == LEAF])
        return [classes[index] for index in absent]

    @property
    def image(self) -> Path | None:
        """A reloadable bundle's load image."""
        has_image = self.passed and self.design.interface.capacity
        return self.folder / image_name(self.design.interface.name) if has_image else None

    def figures(self) -> dict[str, Any]:
        """The measurements that the bundle records."""
        figures = {
            **(self.cost.to_dict() if self.cost else {}),
            "trees": len(self.design.trees),
            "leaves": self.leaves,
            "depth": self.depth,
            **(self.scores.figures() if self.scores else {}),
            **(self.trials.figures() if self.trials else {}),
            "supply": self.supply,
            "needed_bits": sum(need.bits for need in self.design.needs),
            **self.design.engine.figures(),
            "slot_bits": self.slot_bits,
            "table": self.table and self.table.to_dict(),
        }
        return {name: value for name, value in figures.items() if value is not None}

    def shown(self) -> dict[str, Any]:
        interface = describe(self.design.interface)
        return {
            "features": self.features,
            "accuracy": self.accuracy,
            "luts": self.luts,
            **self.figures(),
            **{key: interface[key] for key in ("latency", "classes", "inputs")},
            "never_output": self.never_output,
            "missed_goals": self.missed,
            "trade_off": self.trade_off,
            "flows_verified": self.verification.flows if self.verification else 0,
            "mismatches": self.verification and self.verification.mismatches,
            "bundle": self.folder if self.passed else None,
            **({"image": self.image, "reload": interface["reload"]} if self.image else {}),
            **({} if self.changed is None else {"changed": self.changed}),
            **({} if self.agreement is None else {"agreement": self.agreement}),
        }

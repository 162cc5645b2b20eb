"""The last steps of `build` and `generate`: verify, count, and write the bundle."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treegate.findings import Verification
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.folder import check_replaceable
from treegate.hwgen.bundle.manifest import MANIFEST, describe
from treegate.hwgen.bundle.store import MODEL, write_bundle
from treegate.hwgen.compile import Hardware
from treegate.hwgen.model.interface import Label
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.tree import LEAF
from treegate.options import CoreOptions
from treegate.ports import saturating
from treegate.scoring import Scores
from treegate.sim.suite import find_simulators
from treegate.synthesis import Cost, measure
from treegate.verification import bundle_extras, check_design, extra_names


@dataclass(frozen=True)
class Result:
    """What `build` or `generate` made. If a verdict was wrong, no bundle is written: see `passed`.

    `scores` come from `build`, and `changed`, the verdicts that `snap` changed, from `generate`.
    """

    folder: Path
    design: Design
    cost: Cost
    verification: Verification
    scores: Scores | None = None
    supply: Mapping[str, str] | None = None
    changed: int | None = None

    @property
    def passed(self) -> bool:
        return self.verification.passed

    @property
    def features(self) -> list[str]:
        return [port.feature for port in self.design.interface.inputs]

    @property
    def accuracy(self) -> float | None:
        return self.scores.accuracy if self.scores else None

    @property
    def luts(self) -> int:
        return self.cost.core.luts

    @property
    def never_output(self) -> list[Label]:
        """The classes that no leaf gives."""
        tree, classes = self.design.tree, self.design.interface.classes
        absent = np.setdiff1d(np.arange(len(classes)), tree.verdict[tree.left == LEAF])
        return [classes[index] for index in absent]

    def figures(self) -> dict[str, Any]:
        """The measurements that the bundle records."""
        figures = {
            **self.cost.to_dict(),
            "leaves": self.design.tree.leaves,
            "depth": self.design.tree.depth,
            **(self.scores.to_dict() if self.scores else {}),
            "supply": self.supply,
        }
        return {name: value for name, value in figures.items() if value is not None}

    def to_dict(self) -> dict[str, Any]:
        interface = describe(self.design.interface)
        return {
            "features": self.features,
            "accuracy": self.accuracy,
            **self.figures(),
            **{key: interface[key] for key in ("latency", "classes", "inputs")},
            "never_output": self.never_output,
            "flows_verified": self.verification.flows,
            "mismatches": self.verification.mismatches,
            "bundle": str(self.folder) if self.passed else None,
            **({} if self.changed is None else {"changed": self.changed}),
        }


def check_ready(output: str | os.PathLike[str], hardware: Hardware, options: CoreOptions) -> None:
    """Find out before the long steps that the folder can be written and a simulator is there."""
    names = [f"{hardware.name}.v", f"{hardware.name}_core.v", MODEL, *extra_names(hardware.name)]
    check_replaceable(Path(output), names, MANIFEST)
    find_simulators(options.get("sim"))


def deliver(
    design: Design,
    columns: Sequence[Column],
    flows: Iterable[pd.DataFrame],
    output: str | os.PathLike[str],
    options: CoreOptions,
    **known: Any,
) -> Result:
    """Check the design on `flows`, and write it only if it passes. `known` goes into the result."""
    cost = measure(design, options.get("target", Hardware.target), options.get("mhz") is not None)
    verification = check_design(design, flows, sim=options.get("sim"))
    result = Result(Path(output), design, cost, verification, **known)
    if result.passed:
        figures = result.figures() | {"saturating": saturating(columns, design.interface)}
        write_bundle(result.folder, design, figures, bundle_extras(design, figures))
    return result

"""The last steps of `build` and `generate`: verify, count, and write the bundle."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treegate.findings import Verification
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.manifest import MANIFEST, describe
from treegate.hwgen.bundle.store import MODEL, write_bundle
from treegate.hwgen.compile import Hardware
from treegate.hwgen.handoff.files import image_name
from treegate.hwgen.host.folder import check_replaceable
from treegate.hwgen.host.tools import together
from treegate.hwgen.model.interface import Label
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.tree import LEAF
from treegate.options import CoreOptions
from treegate.ports import saturating
from treegate.ranking import Ranking
from treegate.report.origin import Origin
from treegate.report.pages import REPORT, bundle_page
from treegate.scoring import Scores
from treegate.sim.suite import find_simulators
from treegate.synthesis import Cost, measure
from treegate.verification import bundle_extras, check_design, extra_names

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """What `build` or `generate` made. If a verdict was wrong, no bundle is written: see `passed`.

    `scores`, `left_out`, `origin` and `ranking` come from `build`. From `generate` come `changed`,
    the verdicts that `snap` changed, and `agreement`: the flows on which the bundle's model agrees
    with the user's original, and the flows compared. `cost` and `verification` are `None` where
    `generate` did not check the core.
    """

    folder: Path
    design: Design
    cost: Cost | None
    verification: Verification | None
    scores: Scores | None = None
    supply: Mapping[str, str] | None = None
    left_out: Mapping[str, str] | None = None
    origin: Origin | None = None
    ranking: Ranking | None = None
    changed: int | None = None
    agreement: tuple[int, int] | None = None

    @property
    def passed(self) -> bool:
        return self.verification is None or self.verification.passed

    @property
    def features(self) -> list[str]:
        return [port.feature for port in self.design.interface.inputs]

    @property
    def accuracy(self) -> float | None:
        return self.scores.accuracy if self.scores else None

    @property
    def luts(self) -> int | None:
        return self.cost.core.luts if self.cost else None

    @property
    def leaves(self) -> int:
        return sum(tree.leaves for tree in self.design.trees)

    @property
    def depth(self) -> int:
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
        interface = self.design.interface
        return (
            self.folder / image_name(interface.name) if self.passed and interface.capacity else None
        )

    def figures(self) -> dict[str, Any]:
        """The measurements that the bundle records."""
        figures = {
            **(self.cost.to_dict() if self.cost else {}),
            "trees": len(self.design.trees),
            "leaves": self.leaves,
            "depth": self.depth,
            **(self.scores.to_dict() if self.scores else {}),
            "supply": self.supply,
        }
        if self.design.interface.engine == "memory":
            layout = self.design.layout
            figures |= {"levels": len(layout.levels), "nodes": layout.nodes}
            figures["memory_bits"] = layout.memory_bits
        return {name: value for name, value in figures.items() if value is not None}

    def to_dict(self) -> dict[str, Any]:
        interface = describe(self.design.interface)
        return {
            "features": self.features,
            "accuracy": self.accuracy,
            "luts": self.luts,
            **self.figures(),
            **{key: interface[key] for key in ("latency", "classes", "inputs")},
            "never_output": self.never_output,
            "flows_verified": self.verification.flows if self.verification else 0,
            "mismatches": self.verification and self.verification.mismatches,
            "bundle": str(self.folder) if self.passed else None,
            **({"image": str(self.image), "reload": interface["reload"]} if self.image else {}),
            **({} if self.changed is None else {"changed": self.changed}),
            **({} if self.agreement is None else {"agreement": list(self.agreement)}),
        }


def check_ready(output: str | os.PathLike[str], hardware: Hardware, options: CoreOptions) -> None:
    """Find out before the long steps that the folder can be written and a simulator is there."""
    check_folder(output, hardware)
    find_simulators(options.get("sim"))


def check_folder(output: str | os.PathLike[str], hardware: Hardware) -> None:
    names = [f"{hardware.name}.v", f"{hardware.name}_core.v", MODEL, REPORT]
    names += [image_name(hardware.name)] * hardware.reloadable
    check_replaceable(Path(output), names + extra_names(hardware.name), MANIFEST)


def deliver(
    design: Design,
    columns: Sequence[Column],
    flows: Iterable[pd.DataFrame],
    output: str | os.PathLike[str],
    options: CoreOptions,
    running: Design | None = None,
    **known: Any,
) -> Result:
    """Check the design on `flows`, and write it only if it passes. `known` goes into the result.

    `running` is the reloadable core, if any, into which the design is going to be loaded. The
    cost is then that core's, whose count is as a rule in the cache.
    """
    target, timing = options.get("target", Hardware.target), options.get("mhz") is not None

    def verified() -> Verification:
        verification = check_design(design, flows, sim=options.get("sim"), running=running)
        log.info("Waiting for synthesis")
        return verification

    verification, cost = together(verified, lambda: measure(running or design, target, timing))
    result = Result(Path(output), design, cost, verification, **known)
    if result.passed:
        write_result(result, columns)
    return result


def write_result(result: Result, columns: Sequence[Column]) -> None:
    design = result.design
    figures = result.figures() | {"saturating": saturating(columns, design.interface)}
    extras = bundle_extras(design, figures) | {REPORT: bundle_page(result)}
    write_bundle(result.folder, design, figures, extras)

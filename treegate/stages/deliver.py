"""The last steps of a command that makes a core: verify, count, and write the bundle."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from treegate.flows import Dataset
from treegate.hwgen.bundle.manifest import MANIFEST
from treegate.hwgen.bundle.store import MODEL, Bundle, check_same_name, write_bundle
from treegate.hwgen.handoff.files import image_name
from treegate.hwgen.host.folder import check_replaceable
from treegate.hwgen.host.tools import prepare_early, together
from treegate.hwgen.options import Hardware
from treegate.keywords import Folder
from treegate.options import BuildOptions
from treegate.report.pages import REPORT, bundle_page
from treegate.results.bundle import Result
from treegate.results.origin import Origin
from treegate.results.ranking import Ranking
from treegate.results.verification import Verification
from treegate.sim.suite import prepare_simulators
from treegate.sim.toolchain import Simulator
from treegate.stages.check import bundle_extras, check_design, extra_names
from treegate.stages.detect import Captures, sample_captures, table_effect
from treegate.stages.goals import missed_goals
from treegate.stages.measure import measure
from treegate.stages.ports import saturating
from treegate.stages.score import held_out
from treegate.stages.train import Trained
from treegate.stages.trials import trials_of
from treegate.stages.within import features_within, hide_from_fusesoc

log = logging.getLogger(__name__)


def check_ready(output: Folder, hardware: Hardware, sim: Simulator | None) -> None:
    """Find out before the long steps that the folder can be written and a simulator is there."""
    check_folder(output, hardware)
    prepare_early("yosys")
    prepare_simulators(sim)


def check_folder(output: Folder, hardware: Hardware) -> None:
    """Refuse a folder in which the bundle would replace another core, or a user's file."""
    names = [f"{hardware.name}.v", f"{hardware.name}_core.v", MODEL, REPORT]
    names += [image_name(hardware.name)] * hardware.reloadable
    check_same_name(Path(output), hardware.name)
    check_replaceable(Path(output), names + extra_names(hardware.name), MANIFEST)


def deliver(
    draft: Result,
    flows: Iterable[pd.DataFrame],
    hardware: Hardware,
    sim: Simulator | None,
    running: Bundle | None = None,
    count: bool = True,
    captures: Captures = (),
) -> Result:
    """Verify the draft's design on `flows` and `count` its cells; write it only if it passes.

    `running` is the reloadable core, if any, into which the design is going to be loaded. The
    cost is then that core's, whose count is as a rule in the cache.
    A detector is also verified on `captures`.
    """
    built = running.design if running else None

    def verified() -> Verification:
        verification = check_design(draft.design, flows, sim=sim, running=built, captures=captures)
        log.info("Waiting for synthesis")
        return verification

    counted, timing = built or draft.design, hardware.mhz is not None
    verification, cost = together(
        verified, lambda: measure(counted, hardware.target, timing) if count else None
    )
    result = replace(draft, cost=cost, verification=verification)
    if result.passed:
        write_result(result)
        if running:
            hide_from_fusesoc(running, result.folder)
    return result


def deliver_trained(
    trained: Trained,
    dataset: Dataset,
    options: BuildOptions,
    origin: Origin,
    ranking: Ranking | None,
    other_folds: Sequence[Trained] = (),
) -> Result:
    """Deliver a fitted design, verified on the data set's held-out flows."""
    if trained.running:
        chosen = features_within(dataset, trained.running.design.interface)
    else:
        chosen = dataset.select(column.name for column in trained.columns)
    names = {feature.name for feature in chosen}
    captures = sample_captures(options.flows, trained.design)
    draft = Result(
        Path(options.output),
        trained.design,
        saturating=saturating(trained.columns, trained.design.interface),
        table=table_effect(trained.design, captures),
        scores=trained.scores,
        supply={feature.name: feature.supply for feature in chosen if feature.supply},
        left_out={name: why for name, why in dataset.left_out.items() if name not in names},
        origin=origin,
        ranking=ranking,
        trade_off=trained.trade_off,
        missed=missed_goals(trained.scores, dataset, options),
        trials=trials_of([trained, *other_folds], dataset, chosen, options),
    )
    flows = held_out(trained.design, dataset, chosen)
    return deliver(draft, flows, options, options.sim, trained.running, captures=captures)


def write_result(result: Result) -> None:
    """Write the bundle, with its handoff files and its report."""
    design = result.design
    figures = result.figures() | {"saturating": list(result.saturating)}
    extras = bundle_extras(design, figures) | {REPORT: bundle_page(result)}
    write_bundle(result.folder, design, figures, extras)

"""Checking that Verilog equals its model, and making the files that let others check it too."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle
from treegate.hwgen.handoff.files import file_names, handoff_files, image_name
from treegate.hwgen.handoff.vectors import read_vectors
from treegate.options import VerifyOptions
from treegate.results.verification import Mismatch, Verification
from treegate.sim.checks import KEPT_FLOWS, Check, Flows, WrongVerdict, compare
from treegate.sim.directed import coverage, directed_words, distinct
from treegate.sim.handoff import check_handoff
from treegate.sim.proof import prove
from treegate.sim.reload import Load, run_reloads
from treegate.sim.replay import CAPTURES, replay
from treegate.sim.simulate import TESTS
from treegate.sim.suite import find_simulators, simulate
from treegate.sim.toolchain import Simulator
from treegate.stages.detect import Captures
from treegate.stages.explain import explain

log = logging.getLogger(__name__)


def check_bundle(
    bundle: Bundle,
    flows: Iterable[pd.DataFrame] | None,
    options: VerifyOptions,
    captures: Captures | None = None,
) -> tuple[Verification, Flows]:
    """What the checks find in a bundle as it stands, and the flows that the cocotb tests got."""
    design = bundle.design
    if flows is not None:
        flows = _not_empty(flows)
    result, benched = _check(
        design, flows, bundle, _load(bundle), options.sim, options.formal, options.timeout
    )
    result = _with_replays(result, design, captures or (), options.sim, options.timeout)
    if captures is not None and result.passed and not result.frames:
        raise ValueError("the captures hold no frames")
    return result, benched


def check_design(
    design: Design,
    flows: Iterable[pd.DataFrame],
    *,
    sim: Simulator | None = None,
    formal: bool = False,
    running: Design | None = None,
    captures: Captures = (),
) -> Verification:
    """The same for a design that is not yet written, on batches of raw flows. It saves nothing.

    A reloadable design's image is loaded into the Verilog of `running`, or else into its own.
    """
    load = Load(running or design, design.image) if design.interface.capacity else None
    result = _check(design, flows, None, load, sim, formal, VerifyOptions.timeout)[0]
    return _with_replays(result, design, captures, sim, VerifyOptions.timeout)


def bundle_extras(design: Design, figures: Mapping[str, Any]) -> dict[str, bytes]:
    """The files that a bundle holds beside its Verilog, model and manifest."""
    return handoff_files(design, figures, directed_words(design))


def extra_names(name: str) -> list[str]:
    """The names of those files, for a core called `name`."""
    return list(file_names(name).values())


def _check(
    design: Design,
    batches: Iterable[pd.DataFrame] | None,
    bundle: Bundle | None,
    load: Load | None,
    sim: Simulator | None,
    formal: bool,
    timeout: float,
) -> tuple[Verification, Flows]:
    """The result, and the flows that the cocotb tests got. A `bundle` adds its other files."""
    golden = _golden(bundle) if bundle else None
    tools = find_simulators(sim)
    words, checks = directed_words(design), []
    if golden is not None:
        words = distinct(np.concatenate([words, golden.words]))
        modelled = Flows.of_words(design, golden.words)
        checks.append(compare("golden", "vectors_equal_model", modelled, golden.verdicts))
    directed = Flows.of_words(design, words)
    rows = map(design.interface.code, () if batches is None else batches)
    simulation = simulate(design, tools, directed, rows, timeout)
    checks = [*simulation.checks, *checks]
    if bundle is not None:
        checks += check_handoff(bundle, directed, tools, timeout)
    if load is not None:
        checks += run_reloads(design, load, tools, simulation.benched, timeout)
    if formal:
        checks += prove(design, timeout)

    # The cocotb tests share their flows, and a flow that fails in all of them counts once.
    wrong = max(check.wrong * (check.test in TESTS) for check in checks)
    wrong += sum(check.wrong for check in checks if check.test not in TESTS)
    result = Verification(
        flows=len(directed) if batches is None else simulation.real_flows,
        mismatches=wrong + sum(check.fault is not None for check in checks),
        directed_flows=len(directed),
        coverage=coverage(design, words),
        checks=tuple(checks),
        examples=tuple(_examples(design, checks)),
    )
    return result, simulation.benched


def _with_replays(
    result: Verification, design: Design, captures: Captures, sim: Simulator | None, timeout: float
) -> Verification:
    """`result`, with the checks of the design's detector if it has one."""
    if design.detector is None:
        return result
    checks = replay(design, find_simulators(sim), captures, timeout)
    return replace(
        result,
        checks=(*result.checks, *checks),
        mismatches=result.mismatches + sum(not check.passed for check in checks),
        frames=max((c.flows for c in checks if c.test.startswith(CAPTURES)), default=0),
    )


def _not_empty(batches: Iterable[pd.DataFrame]) -> Iterable[pd.DataFrame]:
    """The same batches. Data with no flows is refused, since nothing could fail on it."""
    filled = (batch for batch in batches if len(batch))
    first = next(filled, None)
    if first is None:
        raise ValueError("the data holds no flows")
    return chain([first], filled)


def _golden(bundle: Bundle) -> Flows | None:
    """The golden vectors, with the verdicts recorded beside them."""
    interface = bundle.design.interface
    path = bundle.folder / file_names(interface.name)["vectors"]
    if not path.exists():
        return None  # `check_handoff` says so
    try:
        words, verdicts = read_vectors(interface, path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} cannot be used: {error}") from error
    return Flows(interface.decode(words), words, verdicts)


def _load(bundle: Bundle) -> Load | None:
    """A reloadable bundle's image as it stands now, to be loaded into the bundle's own Verilog."""
    interface = bundle.design.interface
    if interface.capacity is None:
        return None
    return Load(bundle.design, (bundle.folder / image_name(interface.name)).read_bytes())


def _examples(design: Design, checks: list[Check]) -> Iterator[Mismatch]:
    """The first distinct flows that failed; a proof's come first, since it has only one."""
    found: dict[tuple[int, ...], tuple[str, WrongVerdict]] = {}
    for check in sorted(checks, key=lambda check: check.tool != "formal"):
        for wrong in check.examples:
            found.setdefault(wrong.words, (check.tool, wrong))
    return (explain(design, *example) for example in list(found.values())[:KEPT_FLOWS])

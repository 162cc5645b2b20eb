"""Checking that Verilog equals its model, and making the files that let others check it too."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treegate.findings import Mismatch, Verification, explain
from treegate.flows import Source, read
from treegate.flows.values import PathName
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import Bundle, open_bundle
from treegate.hwgen.handoff.files import file_names, handoff_files, image_name
from treegate.hwgen.handoff.vectors import read_vectors
from treegate.hwgen.host.folder import check_replaceable, check_writable, publish, write_whole
from treegate.sim.checks import KEPT_FLOWS, Check, Flows, WrongVerdict, compare
from treegate.sim.directed import coverage, directed_words, distinct
from treegate.sim.proof import prove_core, prove_wrapper
from treegate.sim.reload import Load, run_reloads
from treegate.sim.simulate import TESTS, run_benches
from treegate.sim.suite import find_simulators, simulate
from treegate.sim.toolchain import Simulator
from treegate.spreadsheet import csv_text

log = logging.getLogger(__name__)


TIMEOUT = 900.0
_WAVEFORM, _FLOWS, _INDEX = "waveform.vcd", "failing_flows.csv", "failure.json"
_RECORDED_FLOWS = 100


def verify(
    bundle: PathName,
    data: Source | None = None,
    *,
    sim: Simulator | None = None,
    formal: bool = False,
    junit: PathName | None = None,
    failures: PathName | None = None,
    layout: PathName | None = None,
    timeout: float = TIMEOUT,
) -> Verification:
    """Check the Verilog that is in a bundle now against the bundle's model.

    It runs the golden vectors, directed flows and every flow in `data`, on `sim` or else on both
    simulators; `formal` adds the proofs. On failure, a waveform and the failing flows are saved in
    the folder `failures`, or else in a new temporary one. A run of a tool that takes more than
    `timeout` seconds is a failed check. A tool that is missing raises `ToolError`.
    """
    opened = open_bundle(bundle)
    design = opened.design
    if not 0 < timeout <= 1e6:
        raise ValueError(f"the timeout must be above 0 and at most 1e6 seconds, not {timeout}")
    if failures is not None:
        check_replaceable(Path(failures), [_WAVEFORM, _FLOWS], _INDEX)
    if junit is not None:
        _check_report_path(Path(junit))
    columns = {port.feature: port.kind == "category" for port in design.interface.inputs}
    flows = None if data is None else read(data, columns, layout=layout)

    result, benched = _check(design, flows, _golden(opened), _load(opened), sim, formal, timeout)
    if not result.passed:
        folder = Path(
            tempfile.mkdtemp(prefix="treegate-failure-") if failures is None else failures
        )
        result = replace(result, failures=folder)
        files = _waveform(design, result, benched, sim, timeout)
        files |= {_FLOWS: _table(result.examples)} if result.examples else {}
        publish(folder, files, _INDEX, result.to_dict())
    if junit is not None:
        write_whole(Path(junit), result.junit(design.interface.name))
    return result


def check_design(
    design: Design,
    flows: Iterable[pd.DataFrame],
    *,
    sim: Simulator | None = None,
    formal: bool = False,
    running: Design | None = None,
) -> Verification:
    """The same for a design that is not yet written, on batches of raw flows. It saves nothing.

    A reloadable design's image is loaded into the Verilog of `running`, or else into its own.
    """
    load = Load(running or design, design.image) if design.interface.capacity else None
    return _check(design, flows, None, load, sim, formal, TIMEOUT)[0]


def bundle_extras(design: Design, figures: Mapping[str, Any]) -> dict[str, bytes]:
    """The files that a bundle holds beside its Verilog, model and manifest."""
    return handoff_files(design, figures, directed_words(design))


def extra_names(name: str) -> list[str]:
    """The names of those files, for a core called `name`."""
    return list(file_names(name).values())


def _check(
    design: Design,
    batches: Iterable[pd.DataFrame] | None,
    golden: Flows | None,
    load: Load | None,
    sim: Simulator | None,
    formal: bool,
    timeout: float,
) -> tuple[Verification, Flows]:
    """The result, and the flows that the cocotb tests got."""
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
    if load is not None:
        checks += run_reloads(design, load, tools, simulation.benched, timeout)
    if formal and design.interface.engine == "memory":
        fault = "not proved: --formal cannot cover the memory engine"
        checks.append(Check("formal", "core_equals_tree", fault=fault))
    elif formal:
        checks += [prove_core(design, timeout), prove_wrapper(design, timeout)]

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


def _golden(bundle: Bundle) -> Flows | None:
    """The golden vectors, with the verdicts recorded beside them."""
    interface = bundle.design.interface
    path = bundle.folder / file_names(interface.name)["vectors"]
    if not path.exists():
        log.warning("%s is missing, so no golden vectors are checked", path)
        return None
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


def _waveform(
    design: Design, result: Verification, benched: Flows, sim: Simulator | None, timeout: float
) -> dict[str, bytes]:
    """Run the first failed test again, recording: up to its fault, or on the flows that failed."""
    failed = [check for check in result.checks if not check.passed and check.test in TESTS]
    if not (failed and failed[0].fault):
        if not result.examples:
            return {}
        words = [list(example.ports.values()) for example in result.examples[:_RECORDED_FLOWS]]
        benched = Flows.of_words(design, np.array(words, dtype=np.uint64))
    log.info("Recording a waveform of the failure")
    with tempfile.TemporaryDirectory(prefix="treegate-") as temporary:
        path = Path(temporary, _WAVEFORM)
        test = failed[0].test if failed else "full_rate"
        run_benches(design, find_simulators(sim)[0], benched, timeout, [test], path)
        return {_WAVEFORM: path.read_bytes()} if path.exists() else {}


def _table(examples: tuple[Mismatch, ...]) -> bytes:
    """A flow file that `verify` can take as its data."""
    rows: list[list[object]] = [[*examples[0].flow, "model_verdict", "found_verdict"]]
    rows += [[*found.flow.values(), found.expected, found.given] for found in examples]
    return csv_text(rows).encode()


def _check_report_path(path: Path) -> None:
    """A slip of the hand must not put the report in place of data or Verilog."""
    if path.exists() and not path.is_file():
        raise IsADirectoryError(f"{path} is a folder or a device; the JUnit report needs a file")
    check_writable(path.resolve().parent)
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1000)
        if start and b"<testsuite" not in start:
            raise FileExistsError(f"{path} would be replaced, and it is no JUnit report")

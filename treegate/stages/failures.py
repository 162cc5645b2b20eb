"""The files that a verification leaves for a CI job."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.host.folder import OwnFile, check_replaceable, publish
from treegate.options import VerifyOptions
from treegate.report.spreadsheet import csv_text
from treegate.results.verification import Mismatch, Verification
from treegate.sim.checks import Flows
from treegate.sim.simulate import TESTS, run_benches
from treegate.sim.suite import find_simulators
from treegate.sim.toolchain import Simulator

log = logging.getLogger(__name__)

_WAVEFORM, _FLOWS, _INDEX = "waveform.vcd", "failing_flows.csv", "failure.json"
_RECORDED_FLOWS = 100
JUNIT = OwnFile.marked("a JUnit report", b"<testsuite")


def check_outputs(options: VerifyOptions) -> None:
    """Find out before the simulation that the files can be written."""
    if options.failures is not None:
        check_replaceable(Path(options.failures), [_WAVEFORM, _FLOWS], _INDEX)
    if options.junit is not None:
        JUNIT.check(Path(options.junit))


def save_failure(
    design: Design, result: Verification, benched: Flows, options: VerifyOptions
) -> Verification:
    """Save a waveform and the failing flows; gives the result with their folder."""
    folder = Path(options.failures or tempfile.mkdtemp(prefix="treegate-failure-"))
    result = replace(result, failures=folder)
    files = _waveform(design, result, benched, options.sim, options.timeout)
    files |= {_FLOWS: _table(result.examples)} if result.examples else {}
    publish(folder, files, _INDEX, result.to_dict())
    return result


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
    rows += [[*map(_cell, found.flow.values()), found.expected, found.given] for found in examples]
    return csv_text(rows).encode()


def _cell(value: object) -> object:
    """A whole number gets a point, as a layout may take bare digits for hexadecimal."""
    return float(value) if isinstance(value, int) else value

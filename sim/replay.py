"""Running frames through a detector's Verilog, and comparing all that comes out with its twin."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from multiprocessing.pool import ThreadPool
from pathlib import Path

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.handoff.detector import (
    LONG_TESTS,
    QUICK_TESTS,
    Test,
    bench_verilog,
    directed_script,
    new_script,
    script_name,
)
from treegate.hwgen.handoff.script import Script
from treegate.hwgen.host.tools import workspace
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.gateware.verilog import detector_name
from treegate.sim.builds import DesignFaultError, icarus_program, run_design, verilator_program
from treegate.sim.checks import Check
from treegate.sim.reload import small_design
from treegate.sim.suite import side_by_side
from treegate.sim.toolchain import Icarus, Verilator, environment

log = logging.getLogger(__name__)

CAPTURES = "captures"
# So many of the captures' frames are sent with pauses. Icarus takes no more than those.
PAUSED_FRAMES = 200
# A script is played and a new one begun, after a reset, once it is this long.
_SCRIPT_BYTES = 1 << 26
# For a script of this many lines, optimizing the bench saves more time than it takes.
_OPTIMIZED_LINES = 1_000_000
_REPORT = re.compile(r"(\d+) frames, (\d+) wrong")
_FINDING = re.compile(r"(?:FAIL|WRONG|COUNT): (.*)")


def replay(
    design: Design,
    tools: Sequence[Icarus | Verilator],
    captures: Iterable[Iterable[Frames]],
    timeout: float,
) -> list[Check]:
    """The directed tests, then `captures`, on each tool. A check's `flows` counts its frames.

    Each capture is batches of frames. The start of the first is sent with pauses, on each tool.
    Verilator then takes every capture whole, at full rate and after a reset.
    """
    log.info("Replaying frames through the detector")
    batches = (
        (number == 0, frames)
        for capture in captures
        for number, frames in enumerate(filter(len, capture))
    )
    first = [batch for batch in [next(batches, None)] if batch]

    def frames_after_a_load(script: Script, traffic: Traffic) -> None:
        """Another model takes over, and the flows keep what was measured of them."""
        other, frames = small_design(design, 1), traffic.conversations(3)
        script.pace()
        script.send(frames)
        script.load(other.image, other.verdicts)
        script.send(frames)

    loads = [frames_after_a_load] if design.interface.capacity else []

    def run(tool: Icarus | Verilator) -> list[Check]:
        is_slow = isinstance(tool, Icarus)
        try:
            player = Player(design, tool, timeout)
        except DesignFaultError as fault:
            return [Check(_name(tool), "compile_detector", fault=str(fault))]
        checks = player.directed([*QUICK_TESTS, *(() if is_slow else LONG_TESTS), *loads])
        if first and all(check.fault is None for check in checks):
            checks.append(player.with_pauses(first[0][1].head(PAUSED_FRAMES)))
            checks += [] if is_slow else [player.captures(chain(first, batches))]
        return checks

    with ThreadPool(len(tools)) as pool:
        return list(chain(*pool.map(run, tools)))


class Player:
    """A design's detector in its test bench, compiled for a tool."""

    def __init__(self, design: Design, tool: Icarus | Verilator, timeout: float) -> None:
        assert design.detector
        self._design, self._timeout = design, timeout
        self._tool, top = _name(tool), f"{detector_name(design.interface)}_tb"
        bench = bench_verilog(
            design.detector, design.interface, clocked=isinstance(tool, Verilator)
        )
        files = {**design.verilog, f"{top}.v": bench}
        self._command: list[str | Path]
        self._optimized: Callable[[], Path] | None = None
        if isinstance(tool, Icarus):
            self._command = [tool.folder / "vvp", "-n", icarus_program(files, top, tool, timeout)]
        else:
            self._command = [verilator_program(files, top, tool, timeout)]
            self._optimized = partial(verilator_program, files, top, tool, timeout, optimize=True)

    def directed(self, tests: Sequence[Test]) -> list[Check]:
        """A check for each test, up to the first that stops the bench."""
        return self.play(directed_script(self._design, tests), [test.__name__ for test in tests])

    def with_pauses(self, frames: Frames) -> Check:
        script = new_script(self._design)
        script.pace(gaps=0.2, stalls=0.3)
        script.send(frames)
        script.report()
        return self.play(script.take(), ["captures_with_pauses"])[0]

    def captures(self, batches: Iterable[tuple[bool, Frames]]) -> Check:
        """Batches at full rate. Beside each is whether it begins a capture."""
        total = Check(self._tool, CAPTURES)
        for check in side_by_side(lambda s: self.play(s, [CAPTURES])[0], self._scripts(batches)):
            total += check
            if total.fault:
                break
        return total

    def _scripts(self, batches: Iterable[tuple[bool, Frames]]) -> Iterator[str]:
        script = new_script(self._design)
        for begins, frames in batches:
            # A capture begins with a reset, so a long script may as well end there.
            if script.size > _SCRIPT_BYTES or (begins and script.lines >= _OPTIMIZED_LINES):
                script.report()
                yield script.take()
                script = new_script(self._design)
            elif begins:
                script.pace()  # so that all frames are out
                script.reset()
            script.send(frames)
        script.report()
        yield script.take()

    def play(self, script: str, tests: Sequence[str]) -> list[Check]:
        """Play a script that has a report for each of the named tests."""
        with workspace({script_name(self._design.interface): script}) as folder:
            settings = environment(Path(self._command[0]).parent)
            try:
                command = self._command
                if self._optimized and script.count("\n") >= _OPTIMIZED_LINES:
                    command = [self._optimized()]
                output = run_design(command, folder, self._timeout, settings)
            except DesignFaultError as fault:
                output = f"FAIL: {fault}"
        checks: list[Check] = []
        findings: list[str] = []
        for line in output.splitlines():
            if finding := _FINDING.match(line):
                findings.append(finding[1])
            elif (report := _REPORT.fullmatch(line)) and len(checks) < len(tests):
                frames, wrong = map(int, report.groups())
                why = f"{wrong:,} of {frames:,} verdicts are wrong: " if wrong else ""
                first = why + findings[0] if findings else None
                checks.append(Check(self._tool, tests[len(checks)], frames, fault=first))
                findings = []
        if len(checks) < len(tests):
            why = findings[-1] if findings else "the simulation ended before the test did"
            checks.append(Check(self._tool, tests[len(checks)], fault=why))
        return checks


def _name(tool: Icarus | Verilator) -> str:
    return "icarus" if isinstance(tool, Icarus) else "verilator"

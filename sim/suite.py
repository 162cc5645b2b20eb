"""All the checks of one design, run side by side."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.sim import toolchain
from treegate.sim.builds import DesignFaultError, prepare_runtime_early, verilator_loop
from treegate.sim.checks import Check, Flows
from treegate.sim.simulate import run_benches, run_loop
from treegate.sim.toolchain import Icarus, Simulator, Verilator

log = logging.getLogger(__name__)

# cocotb takes this many real flows and directed ones; fewer on a core whose text is past this size,
# where Icarus is slow.
_BENCH_CORE_BYTES = 1_000_000
BENCH_REAL_FLOWS = 500
BENCH_DIRECTED_FLOWS = 2000
# From here on, optimizing the loop saves more time than it takes.
OPTIMIZED_FLOWS = 400_000
_LOOP_PART = 1 << 17
_ICARUS_PART = 5000
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Simulation:
    """`benched` are the flows that the cocotb tests got, and `real_flows` counts all that ran."""

    checks: tuple[Check, ...]
    benched: Flows
    real_flows: int


def find_simulators(sim: Simulator | None) -> list[Icarus | Verilator]:
    """The simulator that is named, or else both. One that is missing is installed."""
    if sim not in (None, *get_args(Simulator)):
        raise ValueError(f"the simulator must be 'icarus' or 'verilator', not {sim!r}")
    icarus = [] if sim == "verilator" else [toolchain.icarus()]
    verilator = [] if sim == "icarus" else [toolchain.verilator()]
    return [*icarus, *verilator]


def prepare_simulators(sim: Simulator | None) -> None:
    """Find the simulators now, and make them ready while the caller goes on."""
    for tool in find_simulators(sim):
        if isinstance(tool, Verilator):
            prepare_runtime_early(tool)


def simulate(
    design: Design,
    tools: list[Icarus | Verilator],
    directed: Flows,
    real: Iterable[NDArray[np.float64]],
    timeout: float,
) -> Simulation:
    """Every flow runs: a bounded share under cocotb on each tool, the rest on the last tool."""
    counted = 0

    def batches() -> Iterator[Flows]:
        nonlocal counted
        for rows in real:
            for start in range(0, len(rows), _LOOP_PART):
                batch = Flows.of_rows(design, rows[start : start + _LOOP_PART])
                counted += len(batch)
                yield batch

    later = batches()
    first = _gather(directed[:0], later, BENCH_REAL_FLOWS)
    size = min(1 + len(design.core) // _BENCH_CORE_BYTES, BENCH_REAL_FLOWS)
    some_directed, some_real = BENCH_DIRECTED_FLOWS // size, BENCH_REAL_FLOWS // size
    benched = Flows.joined([directed[:some_directed], first[:some_real]])
    rest = Flows.joined([directed[some_directed:], first[some_real:]])

    log.info("Simulating the Verilog")
    with ThreadPool(len(tools)) as pool:
        benches = pool.map_async(lambda tool: run_benches(design, tool, benched, timeout), tools)
        rest = _gather(rest, later, OPTIMIZED_FLOWS)
        bulk = [run_all(design, tools[-1], rest, later, timeout)] if len(rest) else []
        return Simulation((*chain(*benches.get()), *bulk), benched, counted)


def _gather(flows: Flows, batches: Iterator[Flows], enough: int) -> Flows:
    """`flows`, with batches added until there are enough or no more."""
    parts, count = [flows], len(flows)
    while count < enough and (batch := next(batches, None)) is not None:
        parts.append(batch)
        count += len(batch)
    return Flows.joined(parts)


def run_all(
    design: Design, tool: Icarus | Verilator, first: Flows, later: Iterator[Flows], timeout: float
) -> Check:
    """Flows at full rate, a few parts at a time, until they end or the design shows a fault."""
    run: Callable[[Flows], Check]
    if isinstance(tool, Icarus):
        size, total = _ICARUS_PART, Check("icarus", "all_flows")
        run = lambda part: run_benches(design, tool, part, timeout, ["full_rate"])[0]  # noqa: E731
    else:
        size, total = _LOOP_PART, Check("verilator", "all_flows")
        try:
            program = verilator_loop(design, tool, timeout, len(first) >= OPTIMIZED_FLOWS)
        except DesignFaultError as fault:
            return replace(total, fault=str(fault))
        run = partial(run_loop, design, program, timeout=timeout)

    parts = (b[n : n + size] for b in chain([first], later) for n in range(0, len(b), size))
    for check in side_by_side(run, parts):
        total += check
        log.info("Simulating the Verilog: %s flows so far", f"{total.flows:,}")
        if total.fault:
            break
    return total


def side_by_side[Part](run: Callable[[Part], Check], parts: Iterable[Part]) -> Iterator[Check]:
    """Like `map`, on a few cores. A pool's own `imap` would read all the parts ahead."""
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    with ThreadPool(workers) as pool:
        running: deque[AsyncResult[Check]] = deque()
        for part in parts:
            running.append(pool.apply_async(run, [part]))
            if len(running) > workers:
                yield running.popleft().get()
        yield from (result.get() for result in running)

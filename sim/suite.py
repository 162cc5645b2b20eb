"""All the checks of one design, run side by side."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from multiprocessing.pool import ThreadPool
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.sim import toolchain
from treegate.sim.builds import DesignFaultError, verilator_loop
from treegate.sim.checks import Check, Flows
from treegate.sim.simulate import run_benches, run_loop
from treegate.sim.toolchain import Icarus, Simulator, Verilator

log = logging.getLogger(__name__)

# cocotb takes this many of the real flows, and this many of the directed ones.
BENCH_REAL_FLOWS = 500
BENCH_DIRECTED_FLOWS = 2000
# From here on, optimizing the loop saves more time than it takes.
OPTIMIZED_FLOWS = 400_000
_LOOP_BATCH = 1 << 19
_ICARUS_BATCH = 10_000


@dataclass(frozen=True)
class Simulation:
    """`benched` are the flows that the cocotb tests got, and `real_flows` counts all that ran."""

    checks: tuple[Check, ...]
    benched: Flows
    real_flows: int


def find_simulators(sim: Simulator | None) -> list[Icarus | Verilator]:
    if sim not in (None, *get_args(Simulator)):
        raise ValueError(f"the simulator must be 'icarus' or 'verilator', not {sim!r}")
    finders = {"icarus": toolchain.icarus, "verilator": toolchain.verilator}
    return [find() for name, find in finders.items() if sim in (None, name)]  # type: ignore[misc]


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
            for start in range(0, len(rows), _LOOP_BATCH):
                batch = Flows.of_rows(design, rows[start : start + _LOOP_BATCH])
                counted += len(batch)
                yield batch

    later = batches()
    first = _gather(directed[:0], later, BENCH_REAL_FLOWS)
    spread = np.arange(len(directed)) % -(-len(directed) // BENCH_DIRECTED_FLOWS) == 0
    benched = directed[np.flatnonzero(spread)] + first[:BENCH_REAL_FLOWS]
    rest = directed[np.flatnonzero(~spread)] + first[BENCH_REAL_FLOWS:]

    log.info("Simulating the Verilog")
    with ThreadPool(len(tools)) as pool:
        benches = pool.map_async(lambda tool: run_benches(design, tool, benched, timeout), tools)
        rest = _gather(rest, later, OPTIMIZED_FLOWS)
        bulk = [_run_all(design, tools[-1], rest, later, timeout)] if len(rest) else []
        return Simulation((*chain(*benches.get()), *bulk), benched, counted)


def _gather(flows: Flows, batches: Iterator[Flows], enough: int) -> Flows:
    """`flows`, with batches added until there are enough or no more."""
    while len(flows) < enough and (batch := next(batches, None)) is not None:
        flows += batch
    return flows


def _run_all(
    design: Design, tool: Icarus | Verilator, first: Flows, later: Iterator[Flows], timeout: float
) -> Check:
    """Batches, one in memory at a time, until they end or the design shows a fault."""
    total = Check("icarus" if isinstance(tool, Icarus) else "verilator", "all_flows")
    batches = chain([first], later)
    if isinstance(tool, Icarus):
        parts = (b[n : n + _ICARUS_BATCH] for b in batches for n in range(0, len(b), _ICARUS_BATCH))
        checks = (run_benches(design, tool, part, timeout, ["full_rate"])[0] for part in parts)
    else:
        try:
            program = verilator_loop(design, tool, timeout, len(first) >= OPTIMIZED_FLOWS)
        except DesignFaultError as fault:
            return replace(total, fault=str(fault))
        checks = (run_loop(design, program, batch, timeout) for batch in batches)
    for check in checks:
        total += check
        log.info("Simulating the Verilog: %s flows so far", f"{total.flows:,}")
        if total.fault:
            break
    return total

"""Time reading beside DuckDB's and Arrow's own CSV readers, and the whole path at two sizes.

    python bench/reading.py [--rows 760000 7600000] [--folder DIR]

Synthetic flows are written once as CSV files of 760,000 rows. Each measurement runs in a fresh
process, so its peak memory is its own. Exits 1 if a target is missed.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import duckdb
import pyarrow as pa
import pyarrow.csv

from treegate import flows
from treegate.flows.tables import first_table
from treegate.options import ReadOptions

ROWS_A_FILE = 760_000
MOST_READING_RATIO = 1.5
MOST_GROWTH = 1.25  # Of CPU time a row, from the smallest size to the largest; allows for noise.
MOST_MEGABYTES = 2_500
# Counters and durations, which make nearly the most distinct rows that eight features can.
FEATURES = [
    "L7_PROTO",
    "TCP_FLAGS",
    "MIN_TTL",
    "SHORTEST_FLOW_PKT",
    "TCP_WIN_MAX_IN",
    "IN_BYTES",
    "OUT_BYTES",
    "FLOW_DURATION_MILLISECONDS",
]
TEXT = {"IPV4_SRC_ADDR", "IPV4_DST_ADDR", "Attack"}


def write(folder: Path, rows: int) -> list[str]:
    files = []
    for seed, start in enumerate(range(0, rows, ROWS_A_FILE)):
        count = min(ROWS_A_FILE, rows - start)
        path = folder / f"flows-{seed:03}-{count}.csv"
        if not path.exists():
            table = pa.Table.from_pandas(flows.synthetic(count, seed))
            partial = path.with_suffix(".partial")
            pyarrow.csv.write_csv(table, partial, pyarrow.csv.WriteOptions(quoting_style="none"))
            partial.rename(path)
        files.append(str(path))
    return files


def duckdb_reads(files: list[str]) -> str:
    duckdb.execute("SET enable_progress_bar = false")
    batches = duckdb.read_csv(files).to_arrow_reader(65_536)
    return f"{sum(batch.num_rows for batch in batches):,} rows, as Arrow batches"


def arrow_reads(files: list[str]) -> str:
    return f"{sum(len(pyarrow.csv.read_csv(file)) for file in files):,} rows, a file at a time"


def treegate_reads(files: list[str]) -> str:
    columns = {name: name in TEXT for name in first_table(files, ReadOptions()).columns}
    return f"{sum(map(len, flows.read(files, columns))):,} rows, as DataFrames"


def whole_path(files: list[str]) -> str:
    dataset = flows.load(files)
    sample = dataset.sample()
    features = dataset.select(FEATURES)
    training = dataset.training(features)
    tested = sum(map(len, dataset.held_out(features)))
    return f"{len(sample.y):,} sampled, {len(training.y):,} grouped, {tested:,} held out"


def measure(job: Callable[[list[str]], str], files: list[str]) -> tuple[float, float, float, str]:
    """Wall seconds, CPU seconds, peak megabytes and what was done."""
    wall, cpu = time.perf_counter(), time.process_time()
    outcome = job(files)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, getrusage(RUSAGE_SELF).ru_maxrss / 1024, outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[760_000, 7_600_000])
    parser.add_argument("--folder", type=Path, help="keep the generated files here, for reuse")
    arguments = parser.parse_args()
    missed, cpu_a_row = [], []
    print("| Rows | Job | Seconds | CPU seconds | Peak MB | Result |\n|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for rows in sorted(arguments.rows):
            files = pool.submit(write, folder, rows).result()
            seconds = {}
            for job in (duckdb_reads, arrow_reads, treegate_reads, whole_path):
                seconds[job], cpu, peak, outcome = pool.submit(measure, job, files).result()
                figures = f"{seconds[job]:.1f} | {cpu:.1f} | {peak:,.0f}"
                print(f"| {rows:,} | {job.__name__} | {figures} | {outcome} |", flush=True)
            cpu_a_row.append(cpu / rows)
            for peer in (duckdb_reads, arrow_reads):
                if (ratio := seconds[treegate_reads] / seconds[peer]) > MOST_READING_RATIO:
                    missed.append(
                        f"{rows:,} rows take {ratio:.2f} times as long as {peer.__name__}"
                    )
            if peak > MOST_MEGABYTES:
                missed.append(f"{rows:,} rows take {peak:,.0f} MB")
    if cpu_a_row[-1] > MOST_GROWTH * cpu_a_row[0]:
        missed.append(f"the time a row grows {cpu_a_row[-1] / cpu_a_row[0]:.2f} times")
    for line in missed:
        print(f"Missed: {line}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Time each command and its Python function, with the peak memory of all their processes.

    python bench/commands.py --rows 1000 100000 10000000 [--only build] [--ways command]
    python bench/commands.py --leaves 10 1000 100000
    python bench/commands.py --captured-flows 1000 100000

The flows are synthetic. Simulators and Yosys are ready, but no result is cached, save the LUT count
of the core that `update` updates. A function's time leaves out Python's start and the imports.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import reading
from engines import noisy_tree

import treegate
from treegate.cli.arguments import parse
from treegate.hwgen.host.cache import cache_folder
from treegate.hwgen.model.storage import dump_model

MEMORY_ENGINE_LEAVES = 10_000
ON_FLOWS = (
    "inspect {flows}",
    "rank {flows} -k 8",
    "build {flows} -k 8 -o {out}",
    "verify {out} --data {flows}",
    "predict {out} {flows}",
    "diff {out} {out} --data {flows}",
    "sweep {flows} -k 2,4 -o {out}-sweep",
    "compare {flows} --methods anova --models tree -k 8",
)
ON_TREES = (
    "generate {model} --data {flows} -o {out} --width data --engine {engine}",
    "verify {out}",
    "synth {out}",
    "predict {out} {flows}",
)
ON_CAPTURES = (
    "meter {captures} -o {out}.parquet",
    "build {captures} -k 6 -o {out}",
    "predict {out} {captures}",
    "verify {out} --data {captures}",
)
UPDATE = "update {out}-reloadable {model} -o {out}-updated"
CALL = """
import json, sys, time, treegate
options = json.loads(sys.argv[1])
name, _ = options.pop("command"), options.pop("json")
function = getattr(treegate, name + "_features" * (name in ("rank", "sweep")))
with treegate.workers():
    start = time.perf_counter()
    function(**options)
    print(time.perf_counter() - start)
"""


def measure(way, arguments):
    """Seconds, and peak megabytes. Pages that processes share count once."""
    command = [sys.executable, "-m", "treegate", *arguments]
    if way == "function":
        command = [sys.executable, "-c", CALL, json.dumps(parse(arguments))]
    for part in ("builds", "rankings", "points", *["results"] * (arguments[0] != "update")):
        shutil.rmtree(cache_folder(part))
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
        seconds = time.perf_counter() - start
        if process.wait():
            raise subprocess.CalledProcessError(process.wait(), arguments)
        output.seek(0)
        return float(output.read()) if way == "function" else seconds, peak / 2**20


def run(size, lines, options, out, **values):
    for line in lines:
        if not options.only or line.split()[0] in options.only:
            arguments = [word.format(out=out, **values) for word in line.split()]
            figures = [
                f"{s:.1f} s, {mb:,.0f} MB"
                for s, mb in (measure(way, arguments) for way in options.ways)
            ]
            print(f"| {size} | {arguments[0]} | {' | '.join(figures)} |", flush=True)


def warm_up(scratch):
    """Move to a cache of its own, which has the tools and may be emptied of results."""
    (cache := scratch / "cache").mkdir()
    for part in ("simulators", "tools"):
        (cache / part).symlink_to(cache_folder(part))
    os.environ["TREEGATE_CACHE"] = str(cache)
    treegate.build(treegate.synthetic(1000), scratch / "out", k=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--rows", type=int, nargs="+", default=[])
    add("--leaves", type=int, nargs="+", default=[])
    add("--captured-flows", type=int, nargs="+", default=[])
    add("--only", nargs="+", metavar="COMMAND")
    add("--ways", nargs="+", choices=("command", "function"), default=["command", "function"])
    add("--folder", type=Path, help="keep the generated flows here, for reuse")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        store = (options.folder or scratch).absolute()
        store.mkdir(parents=True, exist_ok=True)
        warm_up(scratch)
        print(f"--help: {measure('command', ['--help'])[0]:.2f} s", flush=True)
        for rows in options.rows:
            (flows := scratch / str(rows)).mkdir()
            for file in map(Path, reading.write(store, rows)):
                (flows / file.name).symlink_to(file)
            run(f"{rows:,} rows", ON_FLOWS, options, scratch / "out", flows=flows)
        for count in options.captured_flows:
            treegate.synthetic_captures(captures := scratch / f"captures{count}", count)
            out = scratch / f"detector{count}"
            run(f"{count:,} captured flows", ON_CAPTURES, options, out, captures=captures)
        for leaves in options.leaves:
            tree, table = noisy_tree(leaves)
            (model := scratch / "model.skops").write_bytes(dump_model(tree))
            table.to_parquet(flows := scratch / "flows.parquet")
            engine = "memory" if leaves > MEMORY_ENGINE_LEAVES else "network"
            # Synthesis of a larger reloadable core would take most of the run.
            if leaves <= MEMORY_ENGINE_LEAVES and "update" in (options.only or ["update"]):
                core = scratch / "out-reloadable"
                treegate.generate(tree, table, core, reloadable=True, check=True)
                run(f"{leaves:,} leaves", [UPDATE], options, scratch / "out", model=model)
            values = {"model": model, "flows": flows, "engine": engine}
            run(f"{leaves:,} leaves", ON_TREES, options, scratch / "out", **values)


if __name__ == "__main__":
    main()

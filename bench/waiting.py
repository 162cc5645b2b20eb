"""The two waits that every user meets: the first build on a machine, and a later one.

    python bench/waiting.py FLOWS

The first is what `make demo` runs, with every cache empty; it downloads any simulator that is not
on PATH. The later one is `build FLOWS --label Attack -k 8`, with the tools ready and no result
cached. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIRST_SECONDS, LATER_SECONDS = 70, 10
CACHES = ("TREEGATE_CACHE", "YOWASP_CACHE_DIR", "NUMBA_CACHE_DIR")


def timed(folder, *commands):
    """Wall and CPU seconds of treegate's commands, with all caches in `folder`."""
    settings = os.environ | {name: str(folder / name) for name in CACHES}
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    for command in commands:
        line = [sys.executable, "-m", "treegate", *command]
        subprocess.run(line, cwd=folder, env=settings, check=True, capture_output=True)
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("flows", type=Path)
    build = ["build", parser.parse_args().flows.absolute(), "--label", "Attack", "-k", "8", "-o"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        demo = ["synthetic", "-o", "flows.csv"], ["build", "flows.csv", "-k", "8", "-o", "demo"]
        first, cpu = timed(folder, *demo)
        print(
            f"First build: {first:.0f} s, {cpu:.0f} CPU-s (target: {FIRST_SECONDS} s)", flush=True
        )
        timed(folder, [*build, "warming"])
        for part in ("builds", "results"):
            shutil.rmtree(folder / CACHES[0] / part)
        later, cpu = timed(folder, [*build, "later"])
        print(f"Later build: {later:.1f} s, {cpu:.1f} CPU-s (target: {LATER_SECONDS} s)")
    return int(first > FIRST_SECONDS or later > LATER_SECONDS)


if __name__ == "__main__":
    sys.exit(main())

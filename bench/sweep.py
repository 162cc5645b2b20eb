"""Time twenty points on the NetFlow sample with an empty cache, and draw docs/images/sweep.svg.

    TREEGATE_DATA=FOLDER python bench/sweep.py [OUTPUT]

OUTPUT keeps the sweep's folder and the recommended bundle. The exit status is 1 past four minutes.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from joblib.externals.loky import get_reusable_executor

import treegate
from treegate.cli import summaries
from treegate.report.charts import image, sweep_figure

SECONDS = 240
IMAGE = Path(__file__).parents[1] / "docs/images/sweep.svg"


def timed(title: str, output: Path) -> tuple[treegate.Sweep, float]:
    flows = Path(os.environ["TREEGATE_DATA"], "data/netflow_v2.csv.gz")
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    with treegate.workers():
        sweep = treegate.sweep_features(flows, output, k="1-20", label="Attack")
    seconds = time.perf_counter() - start
    get_reusable_executor(reuse=True).shutdown()  # a worker's CPU time counts once it has ended
    print(f"{title}: {seconds:.0f} s, {sum(os.times()[:4]) - cpu:.0f} CPU s", flush=True)
    return sweep, seconds


def main(output: Path) -> bool:
    sweep, seconds = timed("Empty cache", output)
    timed("Again", output)
    IMAGE.write_bytes(image(sweep_figure(sweep, "accuracy", "luts", "front")))
    print(*summaries.sweep(sweep, []), sep="\n", flush=True)
    return sweep.bundle("recommended", output / "recommended").passed and seconds <= SECONDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TREEGATE_CACHE"] = scratch
        sys.exit(0 if main(Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/sweep")) else 1)

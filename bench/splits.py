"""What each split gives on some flows, and what share of a random build its harder figures take.

    python bench/splits.py FLOWS [SPLIT ...]

Every build takes four features. The exit status is 1 if the share reaches a fifth.
"""

import logging
import os
import sys
import tempfile
import time
from unittest.mock import patch

import treegate
from treegate.cli import figures
from treegate.stages import deliver

K, MOST_SHARE = 4, 0.2


def build(flows, split):
    with tempfile.TemporaryDirectory() as folder:
        result = treegate.build(flows, folder, k=K, split=split, sim="icarus")
    scores = result.scores
    print(
        f"{result.trials.split}: accuracy {scores.accuracy:.2%}, "
        f"balanced {scores.balanced_accuracy:.2%}, {scores.novel_flows:,} of {scores.flows:,} new",
        *figures.harder(result.trials),
        sep="\n",
        flush=True,
    )


def main(flows, *splits):
    seconds = []

    def timed(*arguments, trials_of=deliver.trials_of):
        start = time.process_time()
        trials = trials_of(*arguments)
        seconds.append(time.process_time() - start)
        return trials

    before = sum(os.times()[:4])  # its own CPU time and its children's
    with patch.object(deliver, "trials_of", timed):
        build(flows, "random")
    whole = sum(os.times()[:4]) - before
    print(f"The harder figures took {seconds[0]:.2f} of {whole:.1f} CPU-seconds", flush=True)
    for split in splits:
        build(flows, split)
    return seconds[0] / whole < MOST_SHARE


if __name__ == "__main__":
    logging.disable()
    sys.exit(0 if main(*sys.argv[1:]) else 1)

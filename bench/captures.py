"""How well trees learned from the real captures judge flows, with a random fifth held out.

    TREEGATE_DATA=FOLDER python bench/captures.py [--seeds N] [CASE ...]

Each case is `build -k 6 --test-share 0.2` with the options below, up to the scoring.
"""

import argparse
import logging
import os
import time
from pathlib import Path

import numpy as np

from treegate.options import BuildOptions
from treegate.stages.rank import choose_features
from treegate.stages.read import load_flows
from treegate.stages.train import train

CASES = {
    "default": {},
    "40-bit-slot": {"max_slot_bits": 40},
    "2%-alarms": {"max_false_alarms": 0.02},
}


def measure(captures, seed, **goals):
    options = BuildOptions(captures, "unused", k=6, seed=seed, test_share=0.2, **goals)
    dataset, start = load_flows(options), time.process_time()
    trained = train(dataset, choose_features(dataset, options, None)[0], options)
    scores, slot = trained.scores, trained.design.detector.slot
    print("   ", {code.name: code.stored_bits for code in slot.codes})
    return {
        "accuracy": 100 * scores.accuracy,
        "false alarms": 100 * scores.false_alarms,
        **{f"detection@{n}": 100 * rate for n, rate in scores.detection_after.items()},
        "feature bits": slot.feature_bits,
        "slot bits": slot.bits,
        "leaves": trained.design.tree.leaves,
        "CPU-s": time.process_time() - start,
    }


def show(title, figures):
    print(title, ", ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(CASES))
    parser.add_argument("--seeds", type=int, default=15)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    folder = Path(os.environ["TREEGATE_DATA"], "data/captures")
    for case in arguments.cases or CASES:
        runs = []
        for seed in range(arguments.seeds):
            runs.append(measure(folder, seed, **CASES[case]))
            show(f"    seed {seed}:", runs[-1])
        for title, summary in (("mean", np.mean), ("least", min), ("most", max)):
            show(f"{case}, {title}:", {n: summary([run[n] for run in runs]) for n in runs[0]})

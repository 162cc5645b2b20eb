"""What an operator asks of a core, on the held-out flows of the NetFlow sample.

    python bench/goals.py DATA [--seeds 3] [--budget 100]

It builds the default core for k = 4 and 8, one under a cap of 0.5% false alarms, and one that
trusts its route, and moves the held-out flows to other routes. With a budget it also synthesizes.
DATA is the folder that holds netflow_v2.csv.gz. The exit status is 1 if a target is missed.
"""

import argparse
import logging
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from treegate.flows import Dataset, load
from treegate.hwgen.model.needs import needs_of
from treegate.options import RankOptions, TrainOptions
from treegate.stages.rank import rank_dataset
from treegate.stages.train import Trained, train

CAP, MOST_MOVED, ROUTE_COST = 0.005, 0.01, 0.003
LEAST_ACCURACY = {"k=4": 0.953, "k=8": 0.962, "k=8, capped": 0.953}
TCP, ECN, HOPS = 6, 0xC0, (1, 2, 3)
# Features on which a core leans hard on the route, if it may.
ROUTED = ("MIN_TTL", "MAX_TTL", "TCP_FLAGS", "CLIENT_TCP_FLAGS")


def moved(trained: Trained, flows: pd.DataFrame, benign: int) -> float:
    """The largest share of benign-or-attack verdicts that more hops, or ECN, change."""
    design = trained.design
    ttls, flags = flows[["MIN_TTL", "MAX_TTL"]], flows.filter(like="TCP_FLAGS").astype(int)
    routes = [(ttls - hops).clip(lower=0) for hops in HOPS]
    routes.append(flags.where(flows["PROTOCOL"] != TCP, flags | ECN))
    before, *afters = (
        design.verdicts(design.interface.code(flows.assign(**route))) == benign
        for route in ({}, *routes)
    )
    return max(float(np.mean(after != before)) for after in afters)


def measure(name: str, data: Dataset, names: tuple[str, ...], **goals: float) -> dict[str, object]:
    start = time.process_time()
    trained = train(data, data.select(names), TrainOptions(**goals))
    scores, flows = trained.scores, pd.concat(data.held_out(data.features))
    row = {
        "core": name,
        "seed": data.seed,
        "accuracy": scores.accuracy,
        "false_alarms": scores.false_alarms,
        "moved": moved(trained, flows, scores.benign),
        "classes_found": sum(bool(recall) for recall in scores.recall),
        "port_bits": sum(field.width for field in trained.design.interface.fields),
        "needed_bits": sum(need.bits for need in needs_of(trained.design.integer_model)),
        "cpu_seconds": round(time.process_time() - start, 1),
    }
    print(*row.values(), *names, flush=True)
    return row


def one_seed(path: Path, seed: int, budget: int | None) -> list[dict[str, object]]:
    data, trusting = (load(path, seed=seed, same_route=same) for same in (False, True))
    plain, capped = (rank_dataset(data, 8, RankOptions(), cap) for cap in (None, CAP))
    rows = [
        measure("k=4", data, plain.top(4)),
        measure("k=8", data, plain.top(8)),
        measure("k=8, capped", data, capped.top(8), max_false_alarms=CAP),
        measure("k=8, same route", trusting, rank_dataset(trusting, 8, RankOptions()).top(8)),
        measure("TTLs and flags", data, ROUTED),
        measure("TTLs and flags, same route", trusting, ROUTED),
    ]
    if budget:
        rows.append(measure("budget", data, plain.top(8), max_luts=budget))
        goals = {"max_luts": budget, "max_false_alarms": CAP}
        rows.append(measure("budget, capped", data, capped.top(8), **goals))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=int)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    path = given.data / "netflow_v2.csv.gz"
    rows = pd.DataFrame(
        row for seed in range(given.seeds) for row in one_seed(path, seed, given.budget)
    )
    means = rows.drop(columns="seed").groupby("core", sort=False).mean()
    print(means.round(4).to_string())
    accuracy = means["accuracy"]
    targets = {f"{core} reaches {a}": accuracy[core] >= a for core, a in LEAST_ACCURACY.items()}
    targets["the cap holds"] = means["false_alarms"]["k=8, capped"] <= CAP
    targets["verdicts stay"] = rows["moved"][~rows["core"].str.contains("same")].max() < MOST_MOVED
    targets["at little cost"] = accuracy["k=8, same route"] - accuracy["k=8"] <= ROUTE_COST
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())

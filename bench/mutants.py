"""Show that the checks bite: directed simulation and the proof, each against mutants of cores.

    python bench/mutants.py [--mutants 200]

Whether a mutant changes behaviour is settled apart from both. The narrow cores have 18 input bits,
so every input word is simulated. For the wide cores that is impossible, and the two checks must
agree with each other instead.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from treegate.flows import synthetic
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.compile import compile_model
from treegate.hwgen.model.quantize import Column
from treegate.sim import toolchain
from treegate.sim.checks import Flows
from treegate.sim.directed import directed_words
from treegate.sim.proof import prove_core
from treegate.sim.simulate import run_benches
from treegate.sim.suite import run_all

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import cores, mutants

SECONDS = 300


def narrow(seed: int, stages: int | None) -> Design:
    """A tree of 48 leaves on noise, so that many of its tests decide little."""
    generator = np.random.default_rng(seed)
    rows = generator.integers(0, 64, (400, 3)) - [32, 0, 0]
    model = DecisionTreeClassifier(max_leaf_nodes=48, random_state=0)
    model.fit(rows, generator.integers(0, 2 + seed, 400))
    columns = [Column(name, "integer", -32 * (name == "a"), 31, width=6) for name in "abc"]
    return compile_model(model, columns, stages=stages)


def traffic() -> Design:
    flows = synthetic(20_000)
    names = ["IN_BYTES", "OUT_BYTES", "MIN_TTL", "TCP_FLAGS", "LONGEST_FLOW_PKT", "PROTOCOL"]
    model = DecisionTreeClassifier(max_leaf_nodes=64, random_state=0)
    model.fit(flows[names].to_numpy(), flows["Attack"])
    return compile_model(model, [Column(name, "integer", 0, 1) for name in names])


def differs_on_some_word(mutant: Design) -> bool:
    words = np.random.default_rng(0).permutation(mutants.every_word(mutant))
    check = run_all(mutant, toolchain.verilator(), Flows.of_words(mutant, words), iter(()), SECONDS)
    assert check.fault is None, check.fault
    return not check.passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mutants", type=int, default=200)
    count = parser.parse_args().mutants
    designs = [narrow(0, None), narrow(1, 2), cores.mixed(), traffic()]
    directed = [Flows.of_words(design, directed_words(design)) for design in designs]
    chance, icarus, faults = random.Random(0), toolchain.icarus(), 0
    tally: dict[str, Counter[str]] = {kind.__name__: Counter() for kind in mutants.KINDS}
    for number in range(count):
        which, kind = number // 4 % 4, mutants.KINDS[number % 4]
        mutant = kind(designs[which], chance)
        (simulated,) = run_benches(mutant, icarus, directed[which], SECONDS, ["core"])
        proved = prove_core(mutant, SECONDS)
        assert simulated.test == "core" and "not proved" not in (proved.fault or "")
        changed = not (simulated.passed and proved.passed)
        if which < 2 and not changed:  # a wrong verdict is its own evidence of a change
            changed = differs_on_some_word(mutant)
        found = {"changed": changed, "simulation": not simulated.passed, "proof": not proved.passed}
        tally[kind.__name__].update(
            mutants=1, **{name: int(is_so) for name, is_so in found.items()}
        )
        if len(set(found.values())) > 1:
            faults += 1
            print(f"missed: mutant {number}, {kind.__name__} of core {which}: {found}", flush=True)

    print("| Mutation | Mutants | Change behaviour | Caught by simulation | Caught by proof |")
    print("|---|---|---|---|---|")
    for name, row in {**tally, "all": sum(tally.values(), Counter())}.items():
        cells = (row[column] for column in ("mutants", "changed", "simulation", "proof"))
        print(f"| {name.replace('_', ' ')} | {' | '.join(map(str, cells))} |")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()

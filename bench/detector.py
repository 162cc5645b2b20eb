"""The detector against its targets.

    python bench/detector.py cost CAPTURES [-k 6] [--timing]
    python bench/detector.py table
    python bench/detector.py collisions
    python bench/detector.py mutants [--mutants 60] [--seed 0]

`cost` builds from labelled captures, and sets the detector beside the same one at full widths. LUTs
are counted on xc7, and clock rates are routed on an ECP5. `table` loads and floods the twin.
`collisions` looks for the pairs of flows that share a slot under the most keys.
`mutants` changes one operator of the parser or the table, and replays the directed frames.
Exits 1 if a target is missed, or a mutant that those frames miss is shown to be wrong.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from detector_mutants import mutants

import treegate
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import TARGETS
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.hashing import hash_packets
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import Slot
from treegate.hwgen.meter.twin import Twin

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.detectors import flows_of

TOP = "classifier_detector"
MOST_LUTS, MOST_SLOT_BITS, LEAST_MHZ = 1500, 60, 156.25
MOST_WITHOUT_SLOT, LEAST_KEPT = 0.01, 0.99


def cost(captures: Path, k: int, timing: bool) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        built = treegate.build(captures, folder, k=k)
    design, plan = built.design, built.design.detector
    print(f"{', '.join(built.features)}: {built.accuracy:.2%}, a core of {built.luts} LUTs")
    print(built.table)
    full = Slot.of(dict.fromkeys(built.features), plan.slot.settings)
    met = built.passed and plan.slot.bits <= MOST_SLOT_BITS
    print("| Bus | Slots hold | Bits a slot | LUTs | Flip-flops | 18-kbit RAMs | MHz |")
    for bus, slot in ((64, plan.slot), (64, full), (512, plan.slot), (8, plan.slot)):
        verilog = design.with_detector(replace(plan, bus=bus, slot=slot)).whole_detector[0]
        area = count_cells(verilog, TOP, TARGETS["xc7"])
        is_routed = timing and bus >= 64 and slot is not full
        mhz = clock_rate(verilog, TOP, TARGETS["ecp5"]) if is_routed else None
        holds = "full widths" if slot is full else "codes"
        cells = bus, holds, slot.bits, area.luts, area.flip_flops, area.block_rams, mhz or ""
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        if (bus, slot) == (64, plan.slot):
            met &= area.luts <= MOST_LUTS and (mhz is None or mhz >= LEAST_MHZ)
    return met


def random_flows(count: int, generator: np.random.Generator) -> np.ndarray:
    flows = flows_of(generator.integers(1 << 31, size=count))
    flows["src_port"] = generator.integers(1024, 1 << 16, size=count)
    return flows


def table() -> bool:
    generator, met = np.random.default_rng(0), True
    print("| Slots | No slot at half load | With turnover | At full load | Kept in a flood |")
    for slots in (256, 4096, 1 << 16):
        plan = Plan(Slot.of({"packets": None}, Settings()), slots=slots)
        runs = []
        for _ in range(max(1, (1 << 16) // slots)):
            # Each flow sends twice, so that it is established.
            half, rest = (random_flows(slots // 2, generator) for _ in range(2))
            twin = Twin(plan)
            lost = ~twin.read_packets(half.repeat(2)).known[1::2]
            lost_later = ~twin.read_packets(rest.repeat(2)).known[1::2]

            twin = Twin(plan)
            twin.read_packets(half.repeat(2))
            for _ in range(10):
                twin.read_packets(random_flows(slots, generator))
            kept = twin.read_packets(half).features[~lost, 0] == 3

            # Flows come at the rate that keeps half of the slots alive.
            twin, lifetime = Twin(plan), (plan.slot.idle_ticks + 0.5) * (1 << plan.slot.tick_bits)
            flows = random_flows(2 * slots, generator)
            flows["time"] = np.arange(len(flows)) * lifetime / (slots // 2)
            turned_away = ~twin.read_packets(flows.repeat(2)).known[1::2][slots:]
            full = (lost.mean() + lost_later.mean()) / 2
            runs.append((lost.mean(), turned_away.mean(), full, kept.mean()))
        shares = np.mean(runs, axis=0)
        print(f"| {slots:,} |", " | ".join(f"{share:.3%}" for share in shares), "|", flush=True)
        met &= shares[0] < MOST_WITHOUT_SLOT and shares[-1] >= LEAST_KEPT
    return met


def collisions() -> bool:
    """A flow beside those that differ in up to three bits of its source, under random keys.

    The pairs that collide most go on to more keys. The last figure is from keys that chose nothing.
    """
    generator, row_bits = np.random.default_rng(0), Plan(Slot.of({}, Settings())).row_bits

    def shared(changes: np.ndarray, version: int, keys: int, flows: int) -> np.ndarray:
        """For each change, the share of trials with the same fingerprint and row in some way."""
        count = np.zeros(len(changes))
        for key in generator.integers(1 << 64, size=keys, dtype=np.uint64).tolist():
            base = random_flows(flows, generator)
            base["version"] = version
            changed = np.tile(base, (len(changes), 1))
            if version == 6:
                changed["src_low"] ^= changes[:, None]
            else:
                changed["src_low"] ^= changes[:, None] >> 16
                changed["src_port"] ^= changes[:, None].astype(np.uint16)
            one, other = (hash_packets(p.ravel(), row_bits, key) for p in (base, changed))
            alike = other.fingerprints.reshape(-1, flows) == one.fingerprints
            change, flow = np.nonzero(alike)
            meets = (other.rows[change * flows + flow] == one.rows[flow]).any(axis=1)
            count += np.bincount(change, meets, len(changes))
        return count / (keys * flows)

    for version, bits in ((4, 48), (6, 64)):
        places = (each for count in (1, 2, 3) for each in combinations(range(bits), count))
        changes = np.array([sum(1 << place for place in each) for each in places], np.uint64)
        for keys, flows, kept in ((4096, 1, 512), (2048, 16, 16), (2048, 256, 1)):
            changes = changes[np.argsort(-shared(changes, version, keys, flows))[:kept]]
        chance = shared(changes, version, 4096, 1024)[0]
        print(f"IPv{version}: the change {changes[0]:#x} collides with a chance of {chance:.2g}")
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    jobs = parser.add_subparsers(required=True)
    for job in (cost, table, collisions, mutants):
        jobs.add_parser(job.__name__).set_defaults(job=job)
    jobs.choices["cost"].add_argument("captures", type=Path)
    jobs.choices["cost"].add_argument("-k", type=int, default=6)
    jobs.choices["cost"].add_argument("--timing", action="store_true")
    jobs.choices["mutants"].add_argument("--mutants", dest="count", type=int, default=60)
    jobs.choices["mutants"].add_argument("--seed", type=int, default=0)
    arguments = vars(parser.parse_args())
    sys.exit(not arguments.pop("job")(**arguments))

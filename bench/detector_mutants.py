"""Mutants of the detector's parser and table, for `bench/detector.py mutants`.

A *mutant* is the Verilog with one operator changed. It *survives* if the directed frames, which
`build` and `verify` replay, find nothing wrong. Two means that use none of those frames then judge
it: a proof that it is the same circuit, and else a long replay of random frames.
"""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from functools import cache
from pathlib import Path

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.handoff.detector import new_script
from treegate.hwgen.host.tools import run_yowasp, workspace
from treegate.hwgen.meter import packets
from treegate.hwgen.meter.directed import Packet
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.plan import Plan
from treegate.sim import toolchain
from treegate.sim.replay import Player, replay

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.detectors import checksum_detector

TOP, CORE = "classifier_detector", "classifier_core"
BUSES, SECONDS = (64, 512), 600
FEATURES = ("protocol", "bytes", "bwd_min_length", "fwd_max_window", "bwd_psh", "fwd_max_ttl")
SWAPS = {" & ": " | ", " | ": " & ", " ^ ": " | ", " == ": " != ", " + ": " - "}
RANDOM_SPELLS, SPELL_FRAMES = 100, 2000
# Every register, memory and the core become ports, so what is left to compare holds no state.
PROOF = f"""
read_verilog -lib core.v
read_verilog original.v; rename {TOP} original
read_verilog mutant.v; rename {TOP} mutant
proc; memory_dff; memory_collect
expose -evert t:$mem_v2 t:{CORE}
expose -evert-dff t:$dff
miter -equiv -flatten original mutant both; hierarchy -top both; opt -fast
tee -q -o proof.txt sat -prove trigger 0 both
"""


class Fate(StrEnum):
    CAUGHT = "caught"
    SAME = "proved the same circuit"
    UNSEEN = f"neither proved the same nor wrong in {RANDOM_SPELLS * SPELL_FRAMES:,} random frames"
    MISSED = "MISSED: wrong on random frames"


def mutants(count: int, seed: int) -> bool:
    """Prints each survivor. True unless one of them is shown to change what comes out."""
    chance, met = random.Random(seed), True
    for bus in BUSES:
        design = checksum_detector(bus, names=FEATURES)
        if not passes_directed(design):
            sys.exit(f"the detector of {bus} bits fails with no mutation")
        fates = Counter[Fate]()
        for shown, text in draw(design.modules[TOP], count // len(BUSES), chance):
            fate = fate_of(design, design.with_module(TOP, text))
            fates[fate] += 1
            if fate is not Fate.CAUGHT:
                print(f"survived, {fate}: {shown}", flush=True)
        totals = "; ".join(f"{fates[fate]} {fate}" for fate in Fate if fates[fate])
        print(f"{bus} bits, {fates.total()} mutants: {totals}", flush=True)
        met &= not fates[Fate.MISSED]
    return met


def draw(text: str, count: int, chance: random.Random) -> Iterator[tuple[str, str]]:
    """Each mutant's line, with the operator marked, and its Verilog."""
    start, end = text.index("// Intake"), text.index("// Fold the packet")
    sites = list(re.compile("|".join(map(re.escape, SWAPS))).finditer(text, start, end))
    for site in chance.sample(sites, count):
        before, after = text[: site.start()], text[site.end() :]
        shown = f"{before.rpartition('\n')[2]} <<{site[0]}>> {after.partition('\n')[0]}"
        yield shown.strip(), before + SWAPS[site[0]] + after


def fate_of(design: Design, mutant: Design) -> Fate:
    if not passes_directed(mutant):
        return Fate.CAUGHT
    if is_same_circuit(design, mutant):
        return Fate.SAME
    return Fate.UNSEEN if passes(mutant, random_script(design.detector.bus)) else Fate.MISSED


def passes_directed(design: Design) -> bool:
    checks = replay(design, [toolchain.verilator()], [], SECONDS)
    if checks[0].test == "compile_detector":
        sys.exit(f"a mutant does not compile: {checks[0].fault}")
    return all(check.passed for check in checks)


def is_same_circuit(design: Design, mutant: Design) -> bool:
    """Whether every output and next state is the same, in any state at all."""
    files = {"core.v": design.modules[CORE], "proof.ys": PROOF}
    files |= {"original.v": design.modules[TOP], "mutant.v": mutant.modules[TOP]}
    with workspace(files) as folder:
        run_yowasp("yosys", ["-q", "proof.ys"], folder, SECONDS)
        return "no model found: SUCCESS" in (folder / "proof.txt").read_text()


def passes(design: Design, script: str) -> bool:
    return Player(design, toolchain.verilator(), SECONDS).play(script, ["random"])[0].passed


@cache
def random_script(bus: int) -> str:
    """Spells of random frames, some with pauses or a new key. The sound detector passes it."""
    design, chance = checksum_detector(bus, names=FEATURES), random.Random(0)
    script = new_script(design)
    for _ in range(RANDOM_SPELLS):
        script.pace(*chance.choice([(0, 0), (0, 0), (0, 0), (0.3, 0.3)]))
        script.set_key(chance.getrandbits(64))
        script.send(random_frames(design.detector, chance))
    script.report()
    text = script.take()
    if not passes(design, text):
        sys.exit(f"the detector of {bus} bits differs from its twin on random frames")
    return text


def random_frames(plan: Plan, chance: random.Random) -> Frames:
    """A few flows or too many, in bursts, while time wanders both ways by whole ticks."""
    is_plain = chance.random() < 0.5  # then each frame is as short as it can be
    flows = [random_flow(chance, is_plain) for _ in range(chance.choice((4, 100, 300, 600)))]
    reach, jump_odds = 2 * plan.slot.idle_ticks, chance.choice((0.003, 0.03, 0.5))
    start, ticks = chance.getrandbits(32), 0
    frames, times, recent = [], [], flows[:1]
    for _ in range(SPELL_FRAMES):
        flow = chance.choice(recent if chance.random() < 0.3 else flows)
        recent = [*recent[-4:], flow]
        frames.append(random_frame(flow, chance, is_plain))
        if chance.random() < jump_odds:
            ticks = chance.choice((ticks - 1, ticks + 1, chance.randrange(reach)))
        times.append(start + (ticks << plan.slot.tick_bits))
    return Frames.of(frames, times)


def random_flow(chance: random.Random, is_plain: bool) -> Packet:
    address_bytes = 4 if is_plain else chance.choice((4, 16))
    one, other = ((chance.randbytes(address_bytes), chance.getrandbits(16)) for _ in range(2))
    protocol = chance.choice((packets.TCP, packets.TCP, packets.UDP, chance.getrandbits(8)))
    return Packet((one, other), protocol)


def random_frame(flow: Packet, chance: random.Random, is_plain: bool) -> bytes:
    def now_and_then(value: int) -> int:
        return value if chance.random() < 0.1 else 0

    packet = replace(
        flow.reply if chance.random() < 0.5 else flow,
        length=chance.getrandbits(chance.choice((0, 6, 8, 11, 16, 16))),
        ttl=chance.getrandbits(8),
        flags=chance.getrandbits(8),
        window=chance.getrandbits(16),
    )
    if is_plain:
        return bytes(packet)
    links = chance.choices(packets.EXTENSIONS, k=chance.choice((0, 0, 0, 1, 2, 3, 4, 5)))
    packet = replace(
        packet,
        tags=tuple(chance.choices(packets.VLAN_TYPES, k=chance.choice((0, 0, 1, 1, 2, 2, 3)))),
        option_words=chance.choice((0, chance.randint(0, 10))),
        chain=tuple((link, 1 + now_and_then(chance.randrange(20))) for link in links),
        fragment_offset=now_and_then(1 << chance.randrange(13)),
    )
    frame = bytearray(bytes(packet) + chance.randbytes(now_and_then(chance.getrandbits(8))))
    frame[chance.randrange(len(frame))] ^= now_and_then(chance.getrandbits(8))
    return bytes(frame[: len(frame) - now_and_then(chance.randrange(len(frame)))])

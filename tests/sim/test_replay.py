from dataclasses import replace

import pytest

from support.detectors import SIX, checksum_detector, tree_detector
from treegate.hwgen.meter import packets
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import Slot
from treegate.sim import replay as replaying
from treegate.sim import toolchain
from treegate.sim.replay import replay

pytestmark = pytest.mark.slow


def faults(design, tool=toolchain.verilator, captures=()):
    checks = replay(design, [tool()], captures, 300)
    assert all(check.flows or check.fault for check in checks)
    return {check.test: check.fault for check in checks if not check.passed}


@pytest.mark.parametrize(
    "make",
    [
        lambda: checksum_detector(512),
        lambda: checksum_detector(128, 1024, settings=Settings(packets=1, idle=0)),
        lambda: tree_detector(16, names=(*SIX, "duration", "dst_port"), settings=Settings(3, 0.01)),
    ],
    ids=["every feature, a frame a clock", "no count and no stamp", "a narrow bus"],
)
def test_the_verilog_equals_the_twin(make):
    assert faults(make()) == {}


def test_captures_are_replayed_whole_each_after_a_reset():
    design = checksum_detector(512)
    frames = Traffic(design.detector).conversations(30)
    checks = replay(design, [toolchain.verilator()], [[frames, frames], [], [frames]], 300)
    assert all(check.passed for check in checks)
    assert (checks[-1].test, checks[-1].flows) == ("captures", 3 * len(frames))


def test_long_captures_are_shared_among_runs_of_the_optimized_bench(monkeypatch):
    design, build, asked = checksum_detector(512), replaying.verilator_program, []

    def noting(*arguments, optimize=False):
        asked.append(optimize)
        return build(*arguments)

    monkeypatch.setattr(replaying, "verilator_program", noting)
    monkeypatch.setattr(replaying, "_OPTIMIZED_LINES", 30)
    frames = Traffic(design.detector).conversations(30)
    player = replaying.Player(design, toolchain.verilator(), 300)
    check = player.captures([(True, frames), (False, frames), (True, frames)])
    assert (check.passed, check.flows, asked) == (True, 3 * len(frames), [False, True, True])


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (packets, "VLAN_TYPES", packets.VLAN_TYPES[:2]),
        (Plan, "spacing", 2),
        (Slot, "idle_ticks", 14),
    ],
    ids=["a VLAN type", "forwarding", "ageing"],
)
def test_a_mutant_of_the_parser_or_the_table_is_caught(monkeypatch, owner, name, value):
    sound = checksum_detector(512, names=("bytes",))
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        mutant = sound.with_detector(sound.detector)
    assert "verdicts are wrong" in " ".join(faults(mutant).values())


def test_icarus_finds_no_unknown_bit_and_a_broken_file_is_a_fault():
    design = checksum_detector(512, names=("bytes",))
    assert faults(design, toolchain.icarus) == {}
    broken = replace(design, modules={**design.modules, "classifier_detector": "module"})
    assert list(faults(broken, toolchain.icarus)) == ["compile_detector"]

import random
import re
import uuid
from dataclasses import replace

import numpy as np
import pytest

from support import cores, mutants
from support.mutants import with_core
from treegate.sim import builds, toolchain
from treegate.sim.checks import Flows
from treegate.sim.directed import directed_words
from treegate.sim.simulate import TESTS, run_benches, run_loop

pytestmark = pytest.mark.slow


def faults(design, timeout=120, tests=TESTS):
    flows = Flows.of_words(design, directed_words(design))
    checks = run_benches(design, toolchain.icarus(), flows, timeout, tests)
    return {check.test: check.fault or "wrong" for check in checks if not check.passed}


@pytest.mark.parametrize("stages", [1, 3, 4, 20])
def test_a_generated_design_passes_whatever_its_latency(stages):
    assert faults(cores.stairs(stages=stages, user_width=70)) == {}


@pytest.mark.parametrize(("fault", "test", "words"), mutants.WRAPPER_FAULTS)
def test_a_broken_wrapper_fails_the_test_that_is_meant_for_it(fault, test, words):
    assert words in faults(mutants.edited(cores.stairs(), "wrapper", *fault), tests=[test])[test]


@pytest.mark.parametrize("kind", mutants.KINDS)
def test_a_mutant_core_fails(kind):
    assert "core" in faults(kind(cores.stairs(stages=3), random.Random(0)), tests=["core"])


@pytest.mark.parametrize("stages", [2, 4])
def test_another_latency_than_the_stated_one_fails(stages):
    design = with_core(cores.stairs(stages=3), cores.stairs(stages=stages).core)
    assert "at a latency of 3" in faults(design, tests=["core"])["core"]


def test_an_unknown_output_fails():
    design = mutants.behind(cores.stairs(), "assign out_class = ttl == 0 ? 2'bx : inner_class;")
    assert "out_class is XX" in faults(design, tests=["core"])["core"]


def test_a_simulation_that_ends_itself_or_hangs_is_no_pass():
    passing = "assign out_class = inner_class; "
    ends = mutants.behind(cores.stairs(), passing + "always @(posedge out_valid) $finish;")
    assert faults(ends).keys() >= {"core"}
    hangs = mutants.behind(cores.stairs(), passing + "always @(posedge out_valid) while (1) ;")
    assert "was stopped after 2 s" in faults(hangs, timeout=2)["core"]


def test_the_loop_finds_wrong_verdicts_and_a_wrong_latency():
    design = cores.stairs()
    flows = Flows.of_rows(design, np.array([[99.0, 0], [100, 0], [101, 0]] * 100))
    wrong = with_core(design, cores.stairs(first=100, stages=design.interface.latency).core)
    program = builds.verilator_loop(wrong, toolchain.verilator(), 120, optimize=False)
    check = run_loop(wrong, program, flows, 120)
    assert (check.flows, check.wrong, check.examples[0].row) == (300, 100, (100, 0))
    late = replace(wrong, interface=replace(design.interface, latency=design.interface.latency + 1))
    assert "m_axis_tvalid is 1" in run_loop(late, program, flows, 120).fault


def test_builds_are_cached_by_content_and_old_ones_are_dropped(tmp_path, monkeypatch):
    icarus, design = toolchain.icarus(), cores.stairs()
    others = [with_core(design, design.core + "\n" * count) for count in (1, 2)]
    monkeypatch.setenv("TREEGATE_CACHE", str(tmp_path))
    monkeypatch.setattr(builds, "KEPT_BUILDS", 2)

    def build(design):
        return builds.icarus_bench(design, icarus, 60, waveform=False)[-1]

    first = build(design)
    made = first.stat().st_mtime_ns
    assert build(design).stat().st_mtime_ns == made
    assert len({first, *map(build, others)}) == 3
    assert not first.exists()


def test_the_compiler_takes_the_precompiled_headers(monkeypatch):
    design, tool, run_tool, said = cores.stairs(), toolchain.verilator(), builds.run_tool, []
    unseen = with_core(design, f"{design.core}// {uuid.uuid4()}\n")

    def listing_headers(command, folder, **more):
        done = run_tool([*command, *["-H"] * ("all.cpp" in command)], folder, **more)
        said.extend([done.stdout] * ("all.cpp" in command))
        return done

    monkeypatch.setattr(builds, "run_tool", listing_headers)
    builds.verilator_bench(unseen, tool, 120, waveform=False)
    builds.verilator_loop(unseen, tool, 120, optimize=False)
    assert [bool(re.search(r"(?m)^! .*headers\.h\.gch", text)) for text in said] == [True, True]

import shutil
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from amaranth.sim import Simulator
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from support import cores, mutants
from treegate import verify
from treegate.hwgen.compile import Hardware, compile_model, compile_within
from treegate.hwgen.handoff.component import component
from treegate.hwgen.model.capacity import Layout
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.registers import Register, Status
from treegate.sim import toolchain
from treegate.sim.checks import Flows
from treegate.sim.reload import Load, run_reloads
from treegate.stages.check import check_design

pytestmark = pytest.mark.slow

COLUMN = [Column("x", "integer", 0, 9)]


def fixed():
    return cores.mixed(engine="memory", leaves=80)


@cache
def in_blocks():
    """Its last level is too large for LUTs."""
    rows = np.arange(32)[:, np.newaxis]
    model = DecisionTreeClassifier(criterion="log_loss").fit(
        np.tile(rows, (2, 1)), [*range(32)] * 2
    )
    return compile_model(model, COLUMN, engine="memory")


def reloadable():
    return cores.mixed(reloadable=True, leaves=20, levels=7, level_nodes=6, target="ecp5")


@cache
def first_layout():
    """What `update` makes for a core of the first release."""
    design = cores.stairs(reloadable=True, levels=5, level_nodes=8)
    capacity = replace(design.interface.capacity, layout=Layout.FIRST)
    return compile_within(design.model, replace(design.interface, capacity=capacity, latency=16))


def small():
    return cores.stairs(reloadable=True, levels=2, level_nodes=1)


def one_leaf():
    return compile_model(DecisionTreeClassifier().fit([[0], [1]], [7, 7]), COLUMN, engine="memory")


def run(command, folder):
    settings = toolchain.environment(toolchain.verilator().program.parent)
    settings["PATH"] += f":{toolchain.icarus().folder}"
    return subprocess.run(
        command, shell=True, cwd=folder, env=settings, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("make", "flows"), [(fixed, [cores.mixed_flows(200, 1)]), (in_blocks, []), (one_leaf, [])]
)
def test_the_verilog_equals_the_model(make, flows):
    result = check_design(make(), flows, sim="icarus")
    assert result.passed, result.lines()


def test_models_swap_under_a_running_stream_on_both_simulators():
    result = check_design(reloadable(), [])
    assert result.passed, result.lines()
    reloads = {check.tool: check.flows for check in result.checks if check.test == "reload"}
    assert reloads == dict.fromkeys(["icarus", "verilator"], result.directed_flows)


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (r"& loader__intact", "", "after an image with a damaged node"),
        (r"loader__record == 32'[dh]\w+", "1'b1", "after another core's image"),
        (
            r"level1\[bank_by_stage\[1\]\]",
            "level1[loader__generation[0]]",
            "the model of its generation",
        ),
        (r"if \(.+\) level0_node <=", "level0_node <=", "the model of its generation"),
        (r"if \(.+\) out_generation <=", "out_generation <=", "generation"),
        (
            r"if \((\w+)\) loader__generation <=",
            r"if (rst) loader__generation <= 0; else \g<0>",
            "names generation 0",
        ),
    ],
)
def test_the_reload_bench_notices(pattern, replacement, fault):
    design = small()
    broken = mutants.edited(design, "core", pattern, replacement)
    # At a ttl of 100, the second level decides.
    flows = Flows.of_rows(design, np.array([[100.0, 5], [100, 5000]]))
    (check,) = run_reloads(design, Load(broken, design.image), [toolchain.icarus()], flows, 60)
    assert fault in (check.fault or "")


@pytest.mark.parametrize("make", [fixed, reloadable, first_layout, small, one_leaf])
def test_the_verilog_passes_full_lint_and_its_own_bench(tmp_path, make):
    folder, files = cores.bundle(tmp_path, make()), "classifier.v classifier_core.v"
    done = run(f"verilator --lint-only -Wall --default-language 1364-2005 {files}", folder)
    assert done.returncode == 0, done.stderr
    done = run(f"iverilog -g2005 -o bench classifier_tb.v {files} && vvp bench", folder)
    assert "PASS" in done.stdout


def test_a_core_takes_no_image_of_another_layout():
    interface = small().interface
    rooms = [replace(interface.capacity, layout=layout) for layout in Layout]
    assert len({replace(interface, capacity=room).fingerprint for room in rooms}) == len(Layout)


def test_the_c_loader_sends_the_image_between_begin_and_commit(tmp_path):
    (cores.bundle(tmp_path, small()) / "main.c").write_text(
        """#include <stdio.h>
        #define CLASSIFIER_WRITE(base, address, word) ((void)base, printf("%d %u ", address, word))
        #define CLASSIFIER_READ(base, address) (address == 12 ? CLASSIFIER_SWAPPED : 0)
        #include "classifier.h"
        int main(void) {
            uint8_t image[1000];
            size_t size = fread(image, 1, sizeof image, stdin);
            if (classifier_load(NULL, image, size - 1) != CLASSIFIER_PARTIAL) return 1;
            return classifier_load(NULL, image, size);
        }"""
    )
    compiler = shutil.which("cc") or toolchain.verilator().compiler
    flags = "-xc -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror"
    done = run(f"'{compiler}' {flags} main.c -o main && ./main < classifier_image.bin", tmp_path)
    assert done.returncode == Status.SWAPPED, done.stderr
    words = np.frombuffer(small().image, "<u4")
    assert done.stdout == f"16 1 {''.join(f'20 {word} ' for word in words)}24 1 "


def test_the_amaranth_component_uses_the_same_engine(tmp_path):
    classifier = component(cores.bundle(tmp_path, small()))
    seen = []

    async def bench(context):
        context.set(classifier.flows.payload, {"data": {"ttl": 100, "bytes": 999}})
        context.set(classifier.flows.valid, 1)
        verdicts = classifier.verdicts
        (beat,) = await context.tick().sample(verdicts.payload).until(verdicts.valid)
        seen.append((small().interface.classes[beat.data], beat.generation))

    simulator = Simulator(classifier)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert seen == [("mid", 0)]


@pytest.mark.parametrize(("strobes", "response", "status"), [(15, 0, 1), (3, 2, 0), (0, 0, 0)])
def test_a_write_of_part_of_a_word_is_answered_with_an_error(strobes, response, status):
    core, seen = small().engine.component(), []

    async def bench(context):
        context.set(core.s_axil_awaddr, Register.BEGIN)
        context.set(core.s_axil_wstrb, strobes)
        context.set(core.s_axil_araddr, Register.STATUS)
        for valid in (core.s_axil_awvalid, core.s_axil_wvalid):
            context.set(valid, 1)
        seen.extend(await context.tick().sample(core.s_axil_bresp).until(core.s_axil_bvalid))
        context.set(core.s_axil_arvalid, 1)
        seen.extend(await context.tick().sample(core.s_axil_rdata).until(core.s_axil_rvalid))

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert seen == [response, status]


def test_memories_carry_the_attribute_that_each_vendor_reads():
    assert (
        'ram_style = "block"' in reloadable().core
        and 'ramstyle = "no_rw_check"' in reloadable().core
    )
    assert 'rom_style = "block"' in in_blocks().core and 'romstyle = "M10K"' in in_blocks().core


def test_formal_says_that_it_cannot_cover_the_engine(tmp_path):
    bundle = cores.bundle(tmp_path / "bundle", one_leaf())
    result = verify(bundle, sim="icarus", formal=True, failures=tmp_path / "failures")
    assert not result.passed and not result.proved
    assert [check.fault for check in result.checks if not check.passed] == [
        "not proved: `formal` cannot cover the memory engine"
    ]


def test_an_ensemble_is_refused_by_name():
    forest = RandomForestClassifier(3, random_state=0).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="single tree, not an ensemble of 3"):
        compile_model(forest, COLUMN, engine="memory")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"engine": "ram"}, "'network' or 'memory'"),
        ({"engine": "network", "reloadable": True}, "only the memory engine"),
        ({"engine": "memory", "levels": 9}, "capacity of a `reloadable` core"),
        ({"engine": "memory", "stages": 9}, "no `stages`"),
        ({"reloadable": True, "levels": 129}, "1 to 128"),
        ({"reloadable": True, "level_nodes": 0}, "nodes in a level"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        Hardware(**options)

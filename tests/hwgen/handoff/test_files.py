import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores, detectors, mutants
from support.mutants import with_core
from treegate.hwgen.compile import compile_model
from treegate.hwgen.handoff.text import c_string
from treegate.hwgen.handoff.vectors import read_vectors
from treegate.hwgen.model.quantize import Column
from treegate.sim import toolchain
from treegate.sim.directed import coverage, directed_words
from treegate.stages.check import bundle_extras, extra_names


def run(command, folder):
    """A command as a user would type it, with the simulators on PATH."""
    tools = [toolchain.icarus().folder, toolchain.verilator().program.parent]
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, *tools, os.environ["PATH"]]))
    settings = {**os.environ, "PATH": path, "XDG_CACHE_HOME": str(folder)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, shell=True, cwd=folder, env=settings, timeout=300, **options)


def one_leaf():
    model = DecisionTreeClassifier().fit([[0], [1]], [7, 7])
    return compile_model(model, [Column("x", "integer", 0, 1)])


def shell_block(folder):
    return re.search(r"```sh\n(.*)\n```", (folder / "README.md").read_text())[1]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return cores.bundle(tmp_path_factory.mktemp("bundle"), cores.mixed())


def test_the_files_follow_the_name_and_are_the_same_each_time():
    design = cores.stairs(name="edge_ids")
    files = bundle_extras(design, cores.FIGURES)
    assert list(files) == extra_names("edge_ids")
    assert files == bundle_extras(design, cores.FIGURES)
    assert not any(re.search(rb"classifier[_.]", content) for content in files.values())


def test_golden_vectors_hold_the_models_verdicts_and_reach_every_leaf(bundle):
    design = cores.mixed()
    words, verdicts = read_vectors(
        design.interface, (bundle / "classifier_vectors.hex").read_text()
    )
    assert np.array_equal(
        design.model.classes_[verdicts], design.model.predict(design.interface.decode(words))
    )
    assert coverage(design, words).leaves_hit == design.tree.leaves


def test_the_data_sheet_gives_fields_codes_and_figures_as_plain_text():
    figures = {
        "saturating": ["reg"],
        "recall": [0.5, None, 1],
        "supply": {"big": "a|b"},
        "mhz": 301,
    }
    sheet = bundle_extras(cores.mixed(), cores.FIGURES | figures)["README.md"].decode()
    assert "| reg | `f_reg_in` | 7:0 | two's complement | the value | -128 to 127 |" in sheet
    assert '| 1 | a\\|b\\*/"??/\\\\n\\<i\\> |' in sheet and "| 4 | *any other value* |" in sheet
    assert "| 0 | a\\*/b | 50.0% |" in sheet and "301 MHz" in sheet
    assert "must saturate**: reg." in sheet


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"seed": 1}, {"leaves": 6, "trees": 3}])
def test_the_c_header_packs_as_python_does_and_predicts_as_scikit_learn_does(tmp_path, options):
    design = cores.mixed(**options)
    interface, flows = design.interface, cores.mixed_flows(500, seed=1)
    edges = interface.decode(directed_words(design))
    edges[:, 3] = edges[:, 3].clip(0, len(interface.inputs[3].categories))
    rows = np.concatenate([interface.code(flows), edges[edges[:, 4] < 2.0**64]])

    def member(port, value):
        if np.isnan(value):
            return (
                f".{port.missing_port} = true" if port.kind == "integer" else f".{port.port} = NAN"
            )
        literal = {
            "integer": f"{value:.0f}{'u' * (port.width == 64)}",
            "category": c_string([*cores.SERVICES, "other"][int(value) % 5]),
        }
        return f".{port.port} = {literal.get(port.kind, float(value).hex())}"

    table = ",\n".join(
        "{" + ", ".join(map(member, interface.inputs, row, strict=True)) + "}" for row in rows
    )
    (cores.bundle(tmp_path, design) / "main.c").write_text(
        f"""#include "classifier.h"
        #include <math.h>
        #include <stdio.h>
        static const classifier_flow flows[] = {{{table}}};
        int main(void) {{
            for (int n = 0; n < {len(rows)}; n++) {{
                uint8_t tdata[CLASSIFIER_FLOW_BYTES];
                classifier_pack(&flows[n], tdata);
                for (int i = 0; i < CLASSIFIER_FLOW_BYTES; i++) printf("%02x", tdata[i]);
                printf(" %s\\n", classifier_label(classifier_predict(&flows[n])));
            }}
            return classifier_predict(&(classifier_flow){{.tiny = NAN}}) != -1;
        }}"""
    )
    compiler = shutil.which("cc") or toolchain.verilator().compiler
    flags = "-xc -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror"
    done = run(f"'{compiler}' {flags} main.c -o main && ./main", tmp_path)
    assert done.returncode == 0, done.stdout
    packed, labels = interface.pack(interface.encode(rows)), design.model.predict(rows)
    expected = [
        f"{flow.tobytes().hex()} {label}" for flow, label in zip(packed, labels, strict=True)
    ]
    assert done.stdout.splitlines() == expected


def test_the_verilog_goes_beside_a_module_with_a_timescale(bundle):
    (bundle / "mine.v").write_text("`timescale 1ns / 1ps\nmodule mine; classifier c (); endmodule")
    done = run(
        "verilator --lint-only -Wno-PINMISSING classifier.v classifier_core.v mine.v", bundle
    )
    assert done.returncode == 0, done.stdout
    assert ".s_axis_tlast(1'b1)" in (bundle / "README.md").read_text()


def test_the_verilog_bench_passes_as_the_data_sheet_runs_it(bundle):
    done = run(shell_block(bundle), bundle)
    assert done.returncode == 0 and "PASS" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("fault", [None, *(fault for fault, *_ in mutants.WRAPPER_FAULTS[:6])])
def test_the_verilog_bench_fails_a_wrong_design(tmp_path, fault):
    design = cores.stairs()
    if fault:
        design = mutants.edited(design, "wrapper", *fault)
    else:
        design = with_core(design, cores.stairs(first=100, stages=design.interface.latency).core)
    done = run(shell_block(cores.bundle(tmp_path, design)), tmp_path)
    assert done.returncode == 1 and "FAIL" in done.stdout


def test_the_verilog_bench_fails_without_its_vectors(tmp_path):
    (cores.bundle(tmp_path, cores.stairs()) / "classifier_vectors.hex").unlink()
    assert run(shell_block(tmp_path), tmp_path).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [cores.mixed, one_leaf, lambda: cores.stairs(stages=1), lambda: cores.mixed(stages=1)]
)
def test_the_verilog_passes_verilators_full_lint_as_verilog_2005(tmp_path, make):
    folder = cores.bundle(tmp_path, design := make())
    for files in ("classifier_core.v", "classifier.v classifier_core.v"):
        done = run(f"verilator --lint-only -Wall --default-language 1364-2005 {files}", folder)
        assert done.returncode == 0, done.stdout
    assert re.findall(r"lint_off (\w+)", design.core + design.wrapper) == ["UNUSED"] * 3


@pytest.mark.slow
def test_two_cores_share_a_design_as_their_data_sheets_show(tmp_path):
    top = "module top;\nwire clk, resetn, flow_valid, flow_ready, verdict_valid, verdict_ready;\n"
    top += "wire [7:0] ttl, verdict;\nwire [15:0] bytes;\n"
    for name in ("one", "two"):
        sheet = (cores.bundle(tmp_path / name, cores.stairs(name=name)) / "README.md").read_text()
        top += re.search(r"(?s)```verilog\n(.*?)```", sheet)[1]
    (tmp_path / "top.v").write_text(f"`timescale 1ns/1ps\n`default_nettype none\n{top}endmodule\n")
    done = run("iverilog -g2005 -Wall -s top top.v one/*.v two/*.v", tmp_path)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(("target", "words"), [("lint", "--lint-only"), ("sim", "PASS")])
def test_fusesoc_targets_run(bundle, tmp_path, target, words):
    done = run(
        f"fusesoc --cores-root {bundle} run --target {target} treegate:cores:classifier", tmp_path
    )
    assert done.returncode == 0, done.stdout
    assert words in done.stdout + "".join(path.read_text() for path in tmp_path.rglob("*.vc"))


@pytest.mark.parametrize("name", ["classifier.xdc", "classifier.sdc"])
def test_the_constraints_cover_exactly_the_wrappers_ports(bundle, name):
    named = " ".join(re.findall(r"get_ports \{?([^]}]+)", (bundle / name).read_text()))
    ports = re.findall(r"(?:input|output) .*?(\w+),?\n", cores.mixed().wrapper.partition(");")[0])
    assert sorted(named.replace("*", "").split()) == sorted(ports)


@pytest.mark.slow
def test_the_c_header_of_a_single_leaf_compiles_as_c_plus_plus_too(tmp_path):
    main = "int main() { classifier_flow flow = {5}; return classifier_predict(&flow); }"
    (cores.bundle(tmp_path, one_leaf()) / "main.cc").write_text(f'#include "classifier.h"\n{main}')
    done = run(f"'{toolchain.verilator().compiler}' -Wall -Werror main.cc && ./a.out", tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("hardware", [{}, {"reloadable": True}], ids=["network", "reloadable"])
def test_the_instantiations_to_copy_connect_every_port(tmp_path, hardware):
    design = detectors.tree_detector(**hardware)
    sheet = bundle_extras(design, cores.FIGURES)["README.md"].decode()
    blocks = re.findall(r"(?s)```verilog\n(.*?)```", sheet)
    assert [block.split()[0] for block in blocks] == ["classifier_detector", "classifier"]
    for block in blocks:
        header = re.search(r"(?ms)^module .*?\);", design.modules[block.split()[0]])[0]
        ports = re.findall(r"(?m)^ *(?:input|output) .*?(\w+)(?: = \S+?)?,? *(?://.*)?$", header)
        assert sorted(re.findall(r"(?m)^  \.(\w+)\(", block)) == sorted(ports)
    (tmp_path / "all.v").write_text("".join(design.modules.values()))
    (tmp_path / "top.v").write_text(f"module top;\n{blocks[0]}endmodule\n")
    done = run("iverilog -s top -o top top.v all.v", tmp_path)
    assert done.returncode == 0, done.stdout

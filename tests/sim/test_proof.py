import random

import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cores, mutants
from support.mutants import with_core
from treegate.hwgen.compile import compile_model
from treegate.hwgen.model.quantize import Column
from treegate.sim.proof import prove_core, prove_wrapper

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stages", [None, 1])
def test_a_core_with_every_kind_of_port_is_proved(stages):
    assert prove_core(cores.mixed(stages=stages), 120).passed


def test_a_single_leaf_is_proved():
    model = DecisionTreeClassifier().fit([[0], [1]], [7, 7])
    design = compile_model(model, [Column("x", "integer", 0, 1)])
    assert prove_core(design, 120).passed and prove_wrapper(design, 120).passed


def test_a_threshold_off_by_one_gives_the_flow_at_that_threshold():
    design = with_core(cores.stairs(stages=2), cores.stairs(first=100, stages=2).core)
    (found,) = prove_core(design, 120).examples
    assert found.row[0] == 100
    assert (
        design.interface.classes[found.given] == "low" != design.interface.classes[found.expected]
    )


@pytest.mark.parametrize("kind", mutants.KINDS[1:])
def test_a_mutant_is_refuted(kind):
    assert prove_core(kind(cores.stairs(stages=3), random.Random(0)), 120).wrong == 1


def test_one_wrong_word_is_found_and_a_harmless_edit_is_proved():
    edit = "reg hit; always @(posedge clk) hit <= {}; assign out_class = inner_class ^ hit;"
    design = cores.stairs(stages=1)
    needle = mutants.behind(design, edit.format("ttl == 171 && bytes == 54321"))
    assert [found.row for found in prove_core(needle, 120).examples] == [(171, 54321)]
    assert prove_core(mutants.behind(design, edit.format("ttl > 171 && ttl < 9")), 120).passed


@pytest.mark.parametrize(
    ("verilog", "words"),
    [
        ("reg [47:0] n = 0; always @(posedge clk) n <= n + 1; wire hit = &n;", None),
        ("reg hit = 0; always @(posedge clk) if (ttl == 3 && !in_valid) hit <= 1;", None),
        (
            "reg m [0:1]; initial {m[0], m[1]} = 0; "
            "always @(posedge clk) m[rst] <= m[0]; wire hit = m[1];",
            None,
        ),
        ("reg hit; always @(negedge clk) hit <= 0;", "rising edge"),
        ("reg hit; always @(posedge in_valid) hit <= 0;", "rising edge"),
        ("reg hit; always @* if (rst) hit = 0;", "not proved"),
        ("wire hit;", "not proved"),
        ("wire hit = 1'bx;", None),
        ('initial $display("Result: Unsatisfiable."); wire hit = 1;', None),
    ],
)
def test_hidden_state_and_undefined_logic_are_never_proved(verilog, words):
    design = mutants.behind(cores.stairs(), f"{verilog} assign out_class = inner_class ^ hit;")
    check = prove_core(design, 120)
    assert words in check.fault if words else check.wrong == 1


def test_a_wrong_latency_and_a_missing_reset_are_refuted():
    design = cores.stairs(stages=3)
    late = with_core(design, cores.stairs(stages=4).core)
    unreset = mutants.edited(design, "core", r"if \(rst\)", "if (0)")
    for mutant in (late, unreset):
        assert "out_valid does not always follow" in prove_core(mutant, 120).fault


def test_a_time_out_is_no_pass():
    assert "was stopped" in prove_core(cores.stairs(), 0.01).fault


@pytest.mark.parametrize("stages", [1, 3, 4])
def test_the_handshake_is_proved(stages):
    assert prove_wrapper(cores.stairs(stages=stages, user_width=70), 120).passed


@pytest.mark.parametrize("fault", [fault for fault, _, _ in mutants.WRAPPER_FAULTS])
def test_a_broken_handshake_is_refuted(fault):
    check = prove_wrapper(mutants.edited(cores.stairs(), "wrapper", *fault), 120)
    assert "breaks the handshake" in check.fault

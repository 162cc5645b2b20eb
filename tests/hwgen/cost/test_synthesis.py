from dataclasses import replace

import pytest

from support.cores import stairs
from treegate.hwgen.cost import timing
from treegate.hwgen.cost.synthesis import count_cells
from treegate.hwgen.cost.targets import TARGETS
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.host.tools import ToolError
from treegate.hwgen.logic.network import map_logic

pytestmark = pytest.mark.slow

# All that a family likes to put into cells of its own: a sum, a product, a delay line, a memory.
TEMPTING = """
module tempting (input clk, input [15:0] a, b, input write, output reg [15:0] sum, word,
                 output reg [11:0] product, output late);
  reg [31:0] line;
  reg [15:0] memory [0:1023];
  assign late = line[31];
  always @(posedge clk) begin
    sum <= a + b;
    product <= a[5:0] * b[5:0];
    line <= {line, write};
    if (write) memory[a[9:0]] <= b; else word <= memory[a[9:0]];
  end
endmodule
"""


@pytest.mark.parametrize("target", TARGETS)
def test_no_logic_hides_outside_the_count(target):
    area = count_cells(TEMPTING, "tempting", TARGETS[target])
    assert 16 + 36 <= area.luts < 400
    assert 16 + 12 + 32 <= area.flip_flops < 150
    assert 1 <= area.block_rams <= 4


def test_a_cell_that_would_be_missed_is_refused():
    with_carry_chains = replace(TARGETS["ice40"], synthesis="synth_ice40")
    with pytest.raises(ToolError, match="SB_CARRY"):
        count_cells(TEMPTING, "tempting", with_carry_chains)


@pytest.mark.parametrize("target", ["ecp5", "ice40"])
def test_longer_logic_routes_slower(target):
    pytest.importorskip(f"yowasp_nextpnr_{target}")
    design = stairs(target=target)
    product = """module slow (input clk, input [7:0] a, b, output [7:0] y);
                   assign y = a * b;
                 endmodule"""
    core = clock_rate(design.core, "classifier_core", TARGETS[target])
    assert 1000 > core > 1.5 * clock_rate(product, "slow", TARGETS[target]) > 30


def test_timing_needs_an_open_router():
    with pytest.raises(ValueError, match="`target` of ecp5 or ice40"):
        clock_rate("", "core", TARGETS["xc7"])


def test_a_rate_is_not_recalled_from_another_version_of_nextpnr(monkeypatch):
    keys = []
    monkeypatch.setattr(timing, "cached_result", lambda part, key, *_: keys.append(key))
    for router in ("1", "2"):
        monkeypatch.setattr(timing, "tool_version", {"yosys": "1", "nextpnr-ecp5": router}.get)
        clock_rate("", "core", TARGETS["ecp5"])
    assert keys[0] != keys[1]


def test_default_synthesis_counts_the_luts_that_serve_as_shift_registers():
    delay = """module delay (input clk, input [2:0] a, output [2:0] late);
                 reg [23:0] line;
                 assign late = line[23:21];
                 always @(posedge clk) line <= {line, a};
               endmodule"""
    area = count_cells(delay, "delay", TARGETS["xc7"].at_defaults)
    assert (area.luts, area.flip_flops) == (3, 0)


def test_default_synthesis_hides_no_register_of_a_core():
    design = stairs(stages=9)
    area = design.engine.count(design.core, TARGETS["xc7"])
    assert area.flip_flops >= 9 * 3  # the valid flag and the class's two bits, in every stage
    assert area.luts <= len(map_logic(design.integer_model).luts)


def test_the_quicker_script_counts_the_same():
    design, device = stairs(stages=2), TARGETS["xc7"]
    for module in (design.core, "classifier_core"), (design.wrapper, "classifier", design.core):
        verilog, top, *core = module
        whole = count_cells(verilog, top, device, *core)
        assert whole.luts and whole == count_cells(verilog, top, device.without_ram, *core)


def test_slices_are_set_by_the_scarcer_cell():
    assert [TARGETS["xc7"].slices(*cells) for cells in ((9, 8), (4, 25), (0, 0))] == [3, 4, 0]

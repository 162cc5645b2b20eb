"""Proofs with Yosys and its ABC: the core equals the tree, and the wrapper keeps the handshake.

Both start from any content of the design's registers, so state hidden in edited Verilog cannot
fool them. A design that is not plain logic and registers on one rising edge is not proved.
"""

import logging
import re
from collections.abc import Mapping

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.gateware.stream import ring_slots
from treegate.hwgen.handoff.templating import render
from treegate.hwgen.handoff.vectors import unpack
from treegate.hwgen.host.tools import ToolError, ToolTimeoutError, run_yowasp, workspace
from treegate.hwgen.model.ensemble import whole_scores
from treegate.sim.checks import Check, Flows, compare
from treegate.sim.regions import regions_of

log = logging.getLogger(__name__)

_YOSYS = """
read_verilog {files}
hierarchy -check -top {top}
proc -noopt
flatten
opt_expr -keepdc t:$meminit*
memory_map
setattr -unset init
read_verilog {harness}.v
hierarchy -check -top {harness}
proc -noopt
flatten
delete t:$print t:$scopeinfo
opt_clean
check -assert
select -set other_clocks t:$dff i:clk %co:+[CLK] %d t:$dff r:CLK_POLARITY<1 %i %u t:$ff %u
select -assert-none @other_clocks
techmap
setundef -anyseq
aigmap
write_aiger -zinit -map inputs.txt miter.aig
"""
# Yosys runs ABC only to map a netlist, so it is given a gate to map, and a script that solves.
_GATE = "module gate(input a, b, output y); assign y = a & b; endmodule"
_ABC = """
write_blif gate.blif
read_aiger miter.aig; frames -F {clocks} -i; orpos; {solver}
read_blif gate.blif; strash; map
"""


def prove(design: Design, timeout: float) -> list[Check]:
    """Both proofs. Where they cannot be made, that is a failed check."""
    if reason := design.engine.unprovable:
        return [Check("formal", "core_equals_tree", fault=f"not proved: {reason}")]
    return [prove_core(design, timeout), prove_wrapper(design, timeout)]


def prove_core(design: Design, timeout: float) -> Check:
    """For every input word, the core gives the reference's verdict at the stated latency."""
    log.info("Proving that the core equals the tree")
    interface, test = design.interface, "core_equals_tree"
    harness = render("treegate.sim", "equality.v", it=interface, reference=_reference(design))
    files = {f"{interface.core_name}.v": design.core}
    try:
        inputs = _refute(
            design, files, interface.core_name, harness, interface.latency + 1, timeout
        )
    except ToolError as error:
        return Check("formal", test, fault=_not_proved(error))
    if inputs is None:
        return Check("formal", test)
    mistimed, given = divmod(inputs["outcome"], 1 << interface.class_width)
    if mistimed:
        fault = (
            f"out_valid does not always follow in_valid and rst at a latency of {interface.latency}"
        )
        return Check("formal", test, fault=fault)
    words = np.array([unpack(interface, inputs["flow"])], dtype=np.uint64)
    found = compare("formal", test, Flows.of_words(design, words), np.array([given]))
    return found if found.wrong else Check("formal", test, fault="the reference is not the model")


def prove_wrapper(design: Design, timeout: float) -> Check:
    """For all time and any stalls: no loss, repeat or reordering, and a stalled output holds."""
    log.info("Proving the wrapper's handshake")
    interface, fault = design.interface, None
    harness = render("treegate.sim", "handshake.v", it=interface, slots=ring_slots(interface))
    files = {
        f"{interface.name}.v": design.wrapper,
        f"{interface.core_name}.v": render("treegate.sim", "stand_in.v", it=interface),
    }
    try:
        if _refute(design, files, interface.name, harness, 2, timeout) is not None:
            fault = "the wrapper breaks the handshake, or does not work as the generated one does"
    except ToolError as error:
        fault = _not_proved(error)
    return Check("formal", "wrapper_keeps_handshake", fault=fault)


def _not_proved(error: ToolError) -> str:
    if "@other_clocks" in str(error):
        return "not proved: a register is not on the clock's rising edge"
    return f"not proved: {error}"


def _reference(design: Design) -> dict[str, str]:
    """The model as Verilog wires, each after those it reads: a leaf is a range of each feature, and
    a class bit is set in some of the leaves. However deep the tree, this is shallow."""
    trees = regions_of(design)
    regions = trees[0]
    wires: dict[str, str] = {}

    def up_to(feature: int, rank: int) -> str:
        name = f"rank{feature}_to_{rank}"
        wires[name] = f"rank{feature} <= {regions.inputs[feature].width}'d{rank}"
        return name

    def within(feature: int, low: int, high: int, gap: bool) -> str:
        name = f"in{feature}_{low}_{high}_{gap:d}".replace("-", "n")
        number = "1'b0" if low > high else up_to(feature, high)
        number += f" & ~{up_to(feature, low - 1)}" if 0 < low <= high else ""
        if regions.everything[feature].gap:
            number = f"gap{feature} ? 1'b{gap:d} : {number}"
        wires[name] = number
        return name

    reached = [dict(tree.leaves()) for tree in trees]
    for number, leaves in enumerate(reached):
        for leaf, region in leaves.items():
            tests = [within(n, *s) for n, s in enumerate(region) if s != regions.everything[n]]
            wires[f"leaf{number}_{leaf}"] = "&{" + ", ".join(["1'b1", *tests]) + "}"

    def spelled(number: int, values: Mapping[int, int], bit: int) -> str:
        ones = [f"leaf{number}_{leaf}" for leaf in reached[number] if values[leaf] >> bit & 1]
        return "|{" + ", ".join(["1'b0", *ones]) + "}"

    bits = range(design.interface.class_width)
    if len(trees) == 1:
        return wires | {
            f"class_bit{b}": spelled(0, dict(enumerate(regions.verdict)), b) for b in bits
        }

    # An ensemble: plain sums, and the first highest of them.
    scores = [table - table.min() for table in whole_scores(design.trees)]
    width = max(sum(int(table.max()) for table in scores).bit_length(), 1)
    for index in range(len(design.interface.classes)):
        terms = [
            "{"
            + ", ".join(
                spelled(n, dict(enumerate(t[:, index].tolist())), b) for b in reversed(range(width))
            )
            + "}"
            for n, t in enumerate(scores)
        ]
        wires[f"[{width - 1}:0] sum{index}"] = " + ".join(terms)
        wins = f"sum{index} > best{index - 1} ? "
        wires[f"[{width - 1}:0] best{index}"] = (
            f"{wins}sum{index} : best{index - 1}" if index else "sum0"
        )
        wires[f"[{bits[-1]}:0] winner{index}"] = (
            f"{wins}{index} : winner{index - 1}" if index else "0"
        )
    return wires | {f"class_bit{bit}": f"winner{index}[{bit}]" for bit in bits}


def _refute(
    design: Design, files: Mapping[str, str], top: str, harness: str, clocks: int, timeout: float
) -> dict[str, int] | None:
    """The harness's inputs on the first clock of a run that raises `bad`, or None if none can."""
    with workspace({}) as folder:

        def yosys(script: str, inputs: Mapping[str, str]) -> str:
            for name, text in {**inputs, "script.ys": script}.items():
                (folder / name).write_text(text, encoding="utf-8")
            return run_yowasp("yosys", ["-s", "script.ys"], folder, timeout)

        def solve(solver: str) -> str:
            inputs = {"gate.v": _GATE, "solve.abc": _ABC.format(clocks=clocks, solver=solver)}
            return yosys("read_verilog gate.v; simplemap; abc -script solve.abc", inputs)

        name = f"{design.interface.name}_harness"
        script = _YOSYS.format(files=" ".join(files), top=top, harness=name)
        yosys(script, {**files, f"{name}.v": harness})

        # Kissat is several times quicker, but gives no counterexample and crashes on a constant.
        try:
            if "Result: Unsatisfiable." in solve("&get; &kissat"):
                return None
        except ToolTimeoutError:
            raise
        except ToolError:
            pass
        solve("iprove; write_status status.txt")
        return _witness((folder / "status.txt").read_text(), (folder / "inputs.txt").read_text())


def _witness(status: str, input_map: str) -> dict[str, int] | None:
    """ABC's answer, with its bits gathered by port."""
    answer, *rest = status.split()
    if answer == "snl_UNSAT":
        return None
    if answer != "snl_SAT":
        raise ToolError("the solver gave up")
    ones = {index for index, bit in enumerate("".join(rest[4:])) if bit == "1"}
    inputs: dict[str, int] = {}
    for index, bit, name in re.findall(r"(?m)^input (\d+) (\d+) (\w+)$", input_map):
        inputs[name] = inputs.get(name, 0) | (int(index) in ones) << int(bit)
    return inputs

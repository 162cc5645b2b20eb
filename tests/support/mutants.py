"""Ways to make a wrong core: by compiling a changed tree, or by editing the Verilog."""

import re
from dataclasses import replace

import numpy as np

from treegate.hwgen.engines.network.core import Core
from treegate.hwgen.gateware.verilog import core_verilog
from treegate.hwgen.logic.network import map_logic, pipeline
from treegate.hwgen.model.tree import LEAF


def with_model(design, model):
    """`design` with the core of another integer model."""
    network = pipeline(map_logic(model), design.interface.latency)
    return with_core(design, core_verilog(design.interface, Core(network)))


def threshold(design, random):
    model = design.integer_model
    node = random.choice([n for n, left in enumerate(model.left) if left != LEAF])
    bound = list(model.bound)
    bound[node] += random.choice([-1, 1])
    return with_model(design, replace(model, bound=tuple(bound)))


def leaf_class(design, random):
    model = design.integer_model
    node = random.choice([n for n, left in enumerate(model.left) if left == LEAF])
    verdict = list(model.verdict)
    verdict[node] = (verdict[node] + random.randrange(1, model.classes)) % model.classes
    return with_model(design, replace(model, verdict=tuple(verdict)))


def with_core(design, text):
    return design.with_module(design.interface.core_name, text)


def swapped_port(design, random):
    """Two ports trade places in the module's head, so each gets the other's word."""
    one, other = random.sample(design.interface.inputs, 2)
    head, end, body = design.core.partition("\n);\n")
    aliases = ""
    for port, source in ((one, other), (other, one)):
        body = re.sub(rf"\b{port.port}\b", f"Was_{port.port}", body)
        aliases += f"  wire [{port.width - 1}:0] Was_{port.port} = {source.port};\n"
    return with_core(design, head + end + aliases + body)


def dropped_register(design, random):
    """One pipeline register becomes a wire."""
    plain = re.compile(r"\n    (\w+) <= (.+);")
    register = random.choice(list(plain.finditer(design.core)))
    name = register[1]
    wire = f"assign {name} = {register[2]};\nendmodule"
    core = design.core.replace(register[0], "").replace("endmodule", wire)
    core = re.sub(rf"\breg( \S+)? {name}\b", rf"wire\1 {name}", core)
    return with_core(design, re.sub(rf"\n +{name} = .*;", "", core))


KINDS = (threshold, leaf_class, swapped_port, dropped_register)


def every_word(design):
    """All input words of a design with few input bits."""
    ranges = [np.arange(1 << field.width, dtype=np.uint64) for field in design.interface.fields]
    return np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, len(ranges))


def edited(design, part, pattern, replacement):
    text, count = re.subn(pattern, replacement, getattr(design, part))
    assert count, f"the {part} no longer holds {pattern}"
    return (
        with_core(design, text)
        if part == "core"
        else design.with_module(design.interface.name, text)
    )


def behind(design, verilog):
    """The core inside a module of its name, in which `verilog` makes out_class of inner_class."""
    interface = design.interface
    head = design.core[: design.core.index("\n);\n")].replace("output reg", "output wire")
    names = ["clk", "rst", "in_valid", "out_valid", *(field.port for field in interface.fields)]
    ports = "".join(f".{name}({name}), " for name in names)
    outer = (
        f"{head}\n);\nwire [{interface.class_width - 1}:0] inner_class;\n"
        f"inner inner ({ports}.out_class(inner_class));\n{verilog}\nendmodule\n"
    )
    return with_core(design, design.core.replace(interface.core_name, "inner") + outer)


# An edit of the wrapper of `cores.stairs()`, the test that must notice it, and what that says.
WRAPPER_FAULTS = [
    ((r"if \(output_free\) (\w+ <=)", r"\1"), "gaps_and_stalls", "while it was stalled"),
    ((r"waiting = spare_valid \|", "waiting ="), "gaps_and_stalls", "never came out"),
    ((r"if \(s_axis_tready\) spare <=", "spare <="), "gaps_and_stalls", ""),
    ((r"s_axis_tlast }", "1'b1 }"), "full_rate", "TLAST is on the wrong beat"),
    ((r"{ s_axis_tuser,", "{ 1'b0,"), "full_rate", "TUSER changed"),
    ((r"s_axis_tdata\[23:8\]", "{1'b0, s_axis_tdata[22:8]}"), "full_rate", "wrong"),
    ((r"if \(rst\) line_valid1 <= 1'h0;\s+else", ""), "reset_in_mid_stream", "for no flow"),
    ((r"if \(rst\) read_slot <= \S+\s+else", ""), "reset_in_mid_stream", "wrong"),
]

"""Detectors for tests: one whose core shows every measured bit, and one with a real tree."""

from functools import cache

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.compile import compile_model
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.features import FEATURES, Settings
from treegate.hwgen.meter.packets import PACKET
from treegate.hwgen.meter.plan import Plan, slot_for
from treegate.hwgen.meter.slot import Slot
from treegate.hwgen.meter.twin import Twin
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import IntegerInput
from treegate.hwgen.model.quantize import Column

MODULUS = 31
SIX = ("protocol", "fwd_bytes", "max_length", "bwd_min_length", "fwd_syn", "packets")


def _weights(count):
    return np.arange(count) % (MODULUS - 1) + 1


class Checksum(Design):
    """Its class is a weighted sum of its features, modulo a prime. So a wrong bit changes it, and
    so do two features that are swapped."""

    def verdicts(self, rows):
        return (rows.astype(np.int64) @ _weights(rows.shape[1]) % MODULUS).astype(np.intp)


@cache
def checksum_detector(bus=64, slots=256, names=tuple(FEATURES), settings=Settings()):  # noqa: B008
    inputs = tuple(IntegerInput(name, name, FEATURES[name].bits(settings)) for name in names)
    interface = Interface("classifier", inputs, tuple(range(MODULUS)), latency=1)
    terms = map("{} * {}".format, _weights(len(names)), names, strict=True)
    core = f"""`timescale 1ns / 1ps
module classifier_core (input clk, input rst, input in_valid,
  {"".join(f"input [{i.width - 1}:0] {i.port}, " for i in inputs)}
  output reg out_valid = 0, output reg [4:0] out_class = 0);
  always @(posedge clk) begin
    out_valid <= in_valid && !rst;
    out_class <= (64'd0 + {" + ".join(terms)}) % {MODULUS};
  end
endmodule
"""
    plan = Plan(Slot.of(dict.fromkeys(names), settings), bus, slots, unjudged_class=3)
    return Checksum(interface, None, {"classifier_core": core}).with_detector(plan)


@cache
def tree_detector(bus=64, slots=256, names=SIX, settings=Settings(), **hardware):  # noqa: B008
    """A tree on random labels, which tests each feature at several thresholds."""
    full = Plan(Slot.of(dict.fromkeys(names), settings))
    rows = Twin(full).read(Traffic(full).conversations(60)).features
    labels = np.random.default_rng(0).integers(5, size=len(rows))
    model = DecisionTreeClassifier(max_leaf_nodes=30, splitter="random", random_state=0)
    columns = [Column(n, "integer", 0, 1, width=FEATURES[n].bits(settings)) for n in names]
    design = compile_model(model.fit(rows, labels), columns, **hardware)
    return design.with_detector(
        Plan(slot_for(design.interface, design.trees, settings), bus, slots)
    )


def flows_of(numbers):
    """A parsed packet for each number: from consecutive addresses to one web server."""
    packets = np.zeros(len(numbers), PACKET)
    packets["version"], packets["protocol"], packets["length"] = 4, 6, 60
    packets["src_low"], packets["src_port"] = 0x0A000001 + np.asarray(numbers), 40000
    packets["dst_low"], packets["dst_port"] = 0xC0A80101, 80
    return packets

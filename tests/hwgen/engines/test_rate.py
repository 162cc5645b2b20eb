import math
import re

import pytest
from amaranth.back import rtlil

import treegate
from treegate.flows import load
from treegate.hwgen.engines.network import engine
from treegate.hwgen.engines.network.rate import fewest_stages
from treegate.options import TrainOptions
from treegate.stages import fit, pace
from treegate.stages.train import train


@pytest.mark.parametrize("depth", range(1, 17))
def test_three_routes_find_the_fewest_stages(depth):
    for layers in range(1, depth + 1):
        routed = []

        def rate(stages, routed=routed):
            routed.append(stages)
            return 600 / math.ceil(depth / stages)

        assert fewest_stages(depth, rate, 600 / layers) == math.ceil(depth / layers)
        assert len(routed) <= 3


def test_a_rate_out_of_reach_names_the_fastest():
    with pytest.raises(ValueError, match=re.escape("the fastest is 90.0 MHz, with 9 stage")):
        fewest_stages(9, lambda stages: 10.0 * stages, 100)


@pytest.mark.slow
def test_a_budget_and_a_rate_are_met_together_in_few_routes(monkeypatch):
    """The router gives 100 MHz a stage, but too little to a tree that was fitted for its stages."""
    routed, counted = [], {}

    def router(core, top, device):
        stages = int(core.split()[0])
        if core not in routed:
            routed.append(core)
        is_refitted = sum(given == stages for _, given in counted) > 1
        return 150.0 if is_refitted else 100.0 * stages

    def writer(interface, core):
        return f"{interface.latency} {rtlil.convert(core)}"

    def counter(trees, columns, hardware, classes=()):
        luts = trees[0].leaves + (6 if (hardware.stages or math.inf) < 3 else 0)
        counted[trees[0].leaves, hardware.stages] = luts
        return luts

    monkeypatch.setattr(engine, "core_verilog", writer)
    for module in engine, pace:
        monkeypatch.setattr(module, "clock_rate", router)
    for module in fit, pace:
        monkeypatch.setattr(module, "core_luts", counter)
    data = load(treegate.synthetic(1500), label="Attack")
    features = data.select(["MIN_TTL", "IN_BYTES", "OUT_BYTES"])
    monkeypatch.setattr(engine, "_smallest_in_one_stage", one_stage_uncounted)
    design = train(data, features, TrainOptions(target="ecp5", mhz=200, max_luts=8)).design

    assert design.interface.latency > 2
    assert design.tree.leaves + 6 > 8  # the first tree, and not the one for two stages
    assert counted[design.tree.leaves, design.interface.latency] <= 8
    assert len(routed) <= 5  # a build then routes the core in its wrapper, which makes six


def one_stage_uncounted(model, classes, hardware):
    return engine._pipelined(engine.remembered_logic(model, 4), classes, hardware, 1)

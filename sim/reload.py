"""Checking that an image loads into a reloadable core, and that nothing else does."""

import logging
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.pruning import pruned
from treegate.hwgen.model.registers import Register, Status
from treegate.hwgen.model.tree import to_sklearn
from treegate.sim.checks import Check, Flows
from treegate.sim.simulate import run_benches
from treegate.sim.toolchain import Icarus, Verilator

log = logging.getLogger(__name__)

_SMALL_LEVELS = 3


class Load(NamedTuple):
    """An image, and the design whose Verilog is to take it."""

    running: Design
    image: bytes


def run_reloads(
    design: Design, load: Load, tools: list[Icarus | Verilator], flows: Flows, timeout: float
) -> list[Check]:
    """After the load, the running core must give `design`'s verdicts.

    The other loads of `reload_bench.py` use two small trees, which disagree on every flow, and a
    lone leaf, which alone has another root.
    """
    log.info("Loading models under a running stream")
    running, image = load
    small = [small_design(design, turn) for turn in (1, 0)]
    small.append(small_design(design, 1, levels=0))
    images = [running.image, image, *(model.image for model in small)]
    other_name = "one" if design.interface.name == "other" else "other"
    foreign = replace(small[0], interface=replace(design.interface, name=other_name))
    stimulus = {
        "models": [
            {"image": _words(content), "verdicts": model.verdicts(flows.rows).tolist()}
            for model, content in zip([running, design, *small], images, strict=True)
        ],
        "foreign_image": _words(foreign.image),
        "generation_offset": design.interface.generation_offset,
        "registers": dict(Register.__members__),
        "statuses": dict(Status.__members__),
    }

    def run(tool: Icarus | Verilator) -> Check:
        return run_benches(running, tool, flows, timeout, ["reload"], more=stimulus)[0]

    with ThreadPool(len(tools)) as pool:
        return pool.map(run, tools)


def small_design(design: Design, turn: int, levels: int = _SMALL_LEVELS) -> Design:
    """The top of the design's tree, with each class code raised by `turn`."""
    capacity, model = design.interface.capacity, design.model
    assert capacity
    tree = pruned(design.tree, min(capacity.levels, levels), capacity.level_nodes)
    classes = len(model.classes_)
    shares = (tree.verdict[:, np.newaxis] + turn) % classes == np.arange(classes)
    tree = replace(tree, shares=shares.astype(np.float64))
    return replace(design, model=to_sklearn(tree, model.classes_, model.n_features_in_))


def _words(image: bytes) -> list[int]:
    return [int.from_bytes(image[at : at + 4], "little") for at in range(0, len(image), 4)]

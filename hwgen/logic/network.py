"""From an integer model to a finished network: LUT-sized logic, each piece in its clock stage."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from treegate.hwgen.logic.arithmetic import Arithmetic
from treegate.hwgen.logic.codes import cheap_codes, decoder
from treegate.hwgen.logic.comparators import Comparators
from treegate.hwgen.logic.cover import Lut, cover, rough_count
from treegate.hwgen.logic.decisions import class_bits
from treegate.hwgen.logic.graph import Graph, PortBit
from treegate.hwgen.logic.paths import JUMPS, Paths
from treegate.hwgen.logic.schedule import depth, schedule
from treegate.hwgen.logic.sets import with_sets
from treegate.hwgen.logic.voting import outcome_codes, winning_class
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel
from treegate.hwgen.model.limits import check_stages
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.tiles import untiled

# By default a stage is one LUT deep, and deeper only where that would take more stages than this.
_MOST_DEFAULT_STAGES = 63
# A path of more tests than this is halved, so depth grows with the logarithm of a chain.
_LONGEST_RUN, _ROUGH_RUN = 24, 10
# A model of more nodes gets only the forms that an estimate tries, to save time and memory.
_MOST_NODES_EXPLORED = 20_000


@dataclass(frozen=True)
class Logic:
    """A classifier without a clock. Signals 0 and 1 are the constants."""

    inputs: tuple[Input, ...]
    sources: Mapping[int, PortBit]
    luts: Mapping[int, Lut]
    outputs: tuple[int, ...]

    @property
    def depth(self) -> int:
        return depth(self.luts)


@dataclass(frozen=True)
class Network:
    """Logic in `latency` stages, each of which ends in registers."""

    logic: Logic
    stage: Mapping[int, int]
    latency: int


def map_logic(
    model: IntegerModel | IntegerEnsemble,
    lut_size: int = 6,
    clocked: bool = True,
    longest_run: int = _LONGEST_RUN,
) -> Logic:
    """`model` in few LUTs of `lut_size` inputs. All of its trees share their comparators.

    Logic that will be `clocked` after every layer is also shaped for few registers.
    A path of more than `longest_run` tests is halved.
    """
    inputs, model = model.inputs, untiled(model)
    trees = (model,) if isinstance(model, IntegerModel) else model.trees
    rough = sum(len(tree.left) for tree in trees) > _MOST_NODES_EXPLORED
    longest_run = _ROUGH_RUN if rough else longest_run
    if isinstance(model, IntegerModel):
        graph, outputs = _tree_graph(model, longest_run, rough)
        luts = cover(graph, outputs, lut_size, clocked)
        return Logic(inputs, graph.sources, luts, tuple(outputs))
    graph, spell = _speller(model.inputs, longest_run, rough)
    codes = list(map(outcome_codes, model.trees, model.scores, strict=True))
    spelled = list(map(spell, model.trees, codes, strict=True))
    luts = cover(graph, [bit for bits in spelled for bit in bits], lut_size, clocked)
    outputs = winning_class(Arithmetic(luts, len(graph.names), lut_size), model, codes, spelled)
    return Logic(inputs, graph.sources, _needed(luts, outputs), tuple(outputs))


def rough_luts(model: IntegerModel, lut_size: int) -> int:
    """The LUTs of a mapping that tries next to nothing."""
    return rough_count(*_tree_graph(untiled(model), _ROUGH_RUN, rough=True), lut_size)


def _tree_graph(model: IntegerModel, longest_run: int, rough: bool) -> tuple[Graph, list[int]]:
    """A single tree as a graph, and the signals that spell its class."""
    graph, spell = _speller(model.inputs, longest_run, rough)
    if code := cheap_codes(model):
        return graph, decoder(graph, spell(model, code), code, model.class_width)
    return graph, spell(model, {index: index for index in range(model.classes)})


def _speller(
    inputs: Sequence[Input], longest_run: int, rough: bool
) -> tuple[Graph, Callable[[IntegerModel, Mapping[int, int]], list[int]]]:
    """A new graph, and a function that adds the signals which spell a tree's code to it."""
    graph = Graph()
    comparators = [Comparators(graph, source, rough) for source in inputs]
    paths = Paths(graph, () if rough else JUMPS)

    def spell(tree: IntegerModel, codes: Mapping[int, int]) -> list[int]:
        tests, rewritten = with_sets(graph, comparators, tree)
        return class_bits(paths, tests, longest_run, rewritten, codes)

    return graph, spell


def _needed(luts: Mapping[int, Lut], outputs: list[int]) -> dict[int, Lut]:
    needed = set(outputs)
    for signal in reversed(list(luts)):
        if signal in needed:
            needed.update(luts[signal].inputs)
    return {signal: lut for signal, lut in luts.items() if signal in needed}


def pipeline(logic: Logic, stages: int | None = None) -> Network:
    """`logic` cut into `stages`, or by default into as many as give a high clock rate."""
    if stages is None:
        layers_per_stage = -(-logic.depth // _MOST_DEFAULT_STAGES)
        stages = -(-logic.depth // layers_per_stage)
    check_stages(stages)
    return Network(logic, schedule(logic.luts, list(logic.outputs), stages), stages)

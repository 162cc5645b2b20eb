"""Meeting a LUT budget and a clock rate together. Each depends on the stages."""

from collections.abc import Callable
from dataclasses import replace

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.compile import core_luts
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.engines.network.rate import stage_choices
from treegate.hwgen.fit.goals import GoalError
from treegate.options import TrainOptions
from treegate.stages.fit import Fitted


def within_budget_at_rate(
    fit: Callable[[TrainOptions], Fitted],
    compiled: Callable[[Fitted, TrainOptions], Design],
    options: TrainOptions,
) -> tuple[Fitted, Design]:
    """A core within `options.max_luts` that routes at `options.mhz`, in few stages.

    Routing is slow, so it stays out of the search for a tree. The tree that fits with the default
    pipeline shows how many stages the rate needs. Fewer stages take more LUTs, so a tree is then
    fitted for that many, and for more if it turns out too slow.
    """
    assert options.mhz is not None and options.max_luts is not None
    unpaced = replace(options, mhz=None)
    first = fit(unpaced)
    found = compiled(first, options).interface
    fewest, classes = found.latency, found.classes
    choices = stage_choices(compiled(first, unpaced).interface.latency)
    for stages in [fewest, *(stages for stages in choices if stages > fewest)]:
        staged = replace(unpaced, stages=stages)
        try:
            fits = core_luts(first.trees, first.columns, staged, classes) <= options.max_luts
            fitted = first if fits else fit(staged)
        except GoalError:
            continue
        design = compiled(fitted, staged)
        if clock_rate(design.core, design.interface.core_name, options.device) >= options.mhz:
            return fitted, design
    raise GoalError(f"no core within {options.max_luts} LUTs reaches {options.mhz:g} MHz")

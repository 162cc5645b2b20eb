"""Meeting a LUT budget and a clock rate together. Each depends on the stages."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.compile import core_luts
from treegate.hwgen.cost.timing import clock_rate
from treegate.hwgen.engines.network.rate import stage_choices
from treegate.hwgen.fit.goals import GoalError
from treegate.options import TrainOptions
from treegate.stages.fit import Fitted

# A build then routes the core in its wrapper, which makes six.
_MOST_ROUTES = 5


def within_budget_at_rate(
    fit: Callable[[TrainOptions], Fitted],
    compiled: Callable[[Fitted, TrainOptions], Design],
    options: TrainOptions,
) -> tuple[Fitted, Design]:
    """A core within `options.max_luts` that routes at `options.mhz`, in few stages.

    Routing is slow, so it stays out of the search for a tree. The tree that fits with the default
    pipeline shows how many stages the rate needs. Fewer stages take more LUTs, so a tree is then
    fitted for that many. If that one is too slow, or no route is left to try it, the first gets as
    many stages as bring it within the budget: it was fast enough with fewer.
    """
    assert options.mhz is not None and options.max_luts is not None
    budget, unpaced = options.max_luts, replace(options, mhz=None)
    first = fit(unpaced)
    found = compiled(first, options).interface

    def fits(stages: int) -> bool:
        staged = replace(unpaced, stages=stages)
        return core_luts(first.trees, first.columns, staged, found.classes) <= budget

    def stages_to_try() -> Iterator[int]:
        choices = stage_choices(compiled(first, unpaced).interface.latency)
        enough = [found.latency, *(stages for stages in choices if stages > found.latency)]
        bisections = len(choices).bit_length()
        if bisections + 2 <= _MOST_ROUTES and len(enough) > 1:
            yield enough.pop(0)
        yield next(filter(fits, enough), enough[-1])

    for stages in stages_to_try():
        staged = replace(unpaced, stages=stages)
        try:
            fitted = first if fits(stages) else fit(staged)
        except GoalError:
            continue
        design = compiled(fitted, staged)
        if clock_rate(design.core, design.interface.core_name, options.device) >= options.mhz:
            return fitted, design
    raise GoalError(
        f"no core was found within {budget} LUTs that reaches {options.mhz:g} MHz; "
        "change `max_luts` or `mhz`"
    )

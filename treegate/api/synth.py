"""What a bundle costs on a device."""

from treegate.hwgen.bundle.store import open_bundle
from treegate.hwgen.cost.targets import find_target
from treegate.keywords import keywords
from treegate.options import EstimateOptions, SynthOptions
from treegate.results.cost import Cost, Estimate
from treegate.stages.measure import measure


@keywords(SynthOptions)
def synth(options: SynthOptions) -> Cost:
    """Count the cells of the Verilog in a bundle, and with `timing` place and route it."""
    return measure(open_bundle(options.bundle).design, options.target, options.timing)


@keywords(EstimateOptions)
def estimate(options: EstimateOptions) -> Estimate:
    """Estimate the LUTs of a bundle's tree on its ports. The Verilog is not read."""
    lut_size = find_target(options.target).lut_size
    luts = open_bundle(options.bundle).design.engine.estimate(lut_size)
    return Estimate(options.target, lut_size, luts)

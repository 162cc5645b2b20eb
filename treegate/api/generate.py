"""A bundle from a model that the user has fitted."""

from treegate.hwgen.host.tools import prepare_early
from treegate.keywords import keywords
from treegate.options import GenerateOptions
from treegate.results.bundle import Result
from treegate.stages.adopt import adopt
from treegate.stages.deliver import check_folder, deliver, write_result
from treegate.stages.read import read_inputs

# Past this much Verilog, Icarus and synthesis take minutes where generating took seconds.
MOST_COUNTED_BYTES = 1_000_000


@keywords(GenerateOptions)
def generate(options: GenerateOptions) -> Result:
    """Write a bundle for a fitted tree or ensemble, given as an object or as its file's path.

    `data` shows each feature's range and kind. A tree keeps its function on every input; an
    ensemble's leaf values are rounded, finely. `snap` lets thresholds and leaf values move as far
    as no flow in `data` changes class. The core is verified on directed flows and all of `data`,
    and its LUTs are counted. Past 1 MB of Verilog one simulator runs and the count is left to
    `synth`, unless `check` is true. With `check=False`, nothing is verified or counted.
    """
    check_folder(options.output, options)
    prepare_early("yosys")
    draft = adopt(options)
    if options.check is False:
        write_result(draft)
        return draft
    in_full = options.check or len(draft.design.core) <= MOST_COUNTED_BYTES
    sim = options.sim or (None if in_full else "verilator")
    flows = read_inputs(options.data, draft.design.interface, options)
    return deliver(draft, flows, options, sim, count=in_full)

"""A new tree for a reloadable core that is already built."""

from dataclasses import replace
from pathlib import Path

from treegate.keywords import keywords
from treegate.options import UpdateOptions
from treegate.results.bundle import Result
from treegate.stages.adopt import adopt_within
from treegate.stages.deliver import check_ready, deliver
from treegate.stages.detect import measured_flows, read_captures
from treegate.stages.ports import saturating
from treegate.stages.read import read_inputs
from treegate.stages.within import columns_of, hardware_of, open_reloadable, update_folder


@keywords(UpdateOptions)
def update(options: UpdateOptions) -> Result:
    """Write the load image of a retrained tree, given as an object or as its file's path.

    The image is in a new bundle, in `output` or else in `bundle`/updates/CHECKSUM. It is written
    only after it has been loaded into `bundle`'s Verilog in simulation, and has given the tree's
    verdicts there. A tree that does not fit is refused with the limit that it exceeds.
    For a detector, `data` may be captures.
    """
    running = open_reloadable(options.bundle, options.output)
    captures = read_captures(options.data, running.design, options)
    if captures is not None:
        options = replace(options, data=measured_flows(running.design, captures))
    design, hardware = adopt_within(running, options), hardware_of(running)
    output = options.output or update_folder(running, design)
    check_ready(output, hardware, options.sim)
    flows = () if options.data is None else read_inputs(options.data, design.interface, options)
    draft = Result(
        Path(output),
        design,
        supply=running.figures.get("supply"),
        saturating=saturating(columns_of(running), design.interface),
    )
    return deliver(draft, flows, hardware, options.sim, running, captures=captures or ())

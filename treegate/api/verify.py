"""Check a bundle's Verilog against its model."""

from pathlib import Path

from treegate.hwgen.bundle.store import open_bundle
from treegate.keywords import keywords
from treegate.options import VerifyOptions
from treegate.results.verification import Verification
from treegate.stages.check import check_bundle
from treegate.stages.detect import read_captures
from treegate.stages.failures import JUNIT, check_outputs, save_failure
from treegate.stages.read import read_inputs


@keywords(VerifyOptions)
def verify(options: VerifyOptions) -> Verification:
    """Check the Verilog that is in a bundle now against the bundle's model.

    It runs the golden vectors, directed flows and every flow in `data`, on `sim` or else on both
    simulators; `formal` adds the proofs. On failure, a waveform and the failing flows are saved in
    the folder `failures`, or else in a new temporary one. A run of a tool that takes more than
    `timeout` seconds is a failed check. A tool that is missing raises `ToolError`.

    A detector also gets directed frames, and `data` may then be captures to replay through it.
    """
    bundle = open_bundle(options.bundle)
    interface = bundle.design.interface
    check_outputs(options)
    captures, flows = read_captures(options.data, bundle.design, options), None
    if options.data is not None and captures is None:
        flows = read_inputs(options.data, interface, options)
    result, benched = check_bundle(bundle, flows, options, captures)
    if not result.passed:
        result = save_failure(bundle.design, result, benched, options)
    if options.junit is not None:
        JUNIT.write(Path(options.junit), result.junit(interface.name))
    return result

"""One call that guards a bundle from a test suite."""

from treegate.findings import Verification
from treegate.flows import Source
from treegate.flows.values import PathName
from treegate.sim.toolchain import Simulator
from treegate.verification import verify


def assert_bundle(
    folder: PathName,
    data: Source | None = None,
    *,
    sim: Simulator | None = None,
    formal: bool = False,
    failures: PathName | None = None,
) -> Verification:
    """Raise `AssertionError`, with the whole report, unless `verify` passes the bundle."""
    __tracebackhide__ = True  # pytest then points at the caller
    result = verify(folder, data, sim=sim, formal=formal, failures=failures)
    if not result.passed:
        raise AssertionError("\n".join([f"{folder} does not equal its model", *result.lines()]))
    return result

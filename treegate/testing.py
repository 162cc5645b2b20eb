"""One call that guards a bundle from a test suite."""

from treegate.api.verify import verify
from treegate.keywords import Folder, Source
from treegate.results.verification import Verification
from treegate.sim.toolchain import Simulator


def assert_bundle(
    folder: Folder,
    data: Source | None = None,
    *,
    sim: Simulator | None = None,
    formal: bool = False,
    failures: Folder | None = None,
) -> Verification:
    """Raise `AssertionError`, with the whole report, unless `verify` passes the bundle.

    The keywords are those of `treegate.verify`. In a pytest test:

        assert_bundle("rtl", sim="icarus", formal=True)
    """
    __tracebackhide__ = True  # pytest then points at the caller
    result = verify(folder, data, sim=sim, formal=formal, failures=failures)
    if not result.passed:
        raise AssertionError("\n".join([f"{folder} does not equal its model", *result.lines()]))
    return result

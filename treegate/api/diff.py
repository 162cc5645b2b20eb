"""Show what retraining changed."""

from treegate.hwgen.bundle.store import open_bundle
from treegate.keywords import keywords
from treegate.options import DiffOptions
from treegate.results.difference import Difference
from treegate.stages.contrast import contrast


@keywords(DiffOptions)
def diff(options: DiffOptions) -> Difference:
    """Compare two bundles' ports and figures, and their models' verdicts on `data`.

    Without data, the verdicts are compared on both bundles' directed flows. The true classes are
    by default in the column that `build` would choose.
    """
    return contrast((open_bundle(options.old), open_bundle(options.new)), options)

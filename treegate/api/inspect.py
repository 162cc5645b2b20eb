"""Show what was understood of some flows or captures."""

from treegate.captures.finding import warn_of_unread_captures
from treegate.captures.loading import MeteredSources, is_metered
from treegate.flows.inspection import Inspection, inspect_sources
from treegate.keywords import keywords
from treegate.options import DataOptions


@keywords(DataOptions)
def inspect(options: DataOptions) -> Inspection:
    """Read flows or captures as `build` does. They may have one class, or no label at all."""
    if not is_metered(options):
        warn_of_unread_captures(options.flows)
        return inspect_sources(options)
    with MeteredSources(options) as sources:
        return inspect_sources(options, sources.open)

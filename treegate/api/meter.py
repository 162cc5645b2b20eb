"""Captures in, a table of flows out."""

from pathlib import Path

from treegate.captures.finding import find_captures
from treegate.captures.metering import metered
from treegate.captures.rules import read_rules
from treegate.captures.summary import Metering
from treegate.captures.table import check_output, schema_of, write_table
from treegate.hwgen.meter.features import Settings
from treegate.keywords import keywords
from treegate.options import MeterOptions


@keywords(MeterOptions)
def meter(options: MeterOptions) -> Metering:
    """Measure the flows of each capture, and write one row a flow to `output`.

    With `packets`, a Parquet file also keeps each flow's first packets and the settings, so that
    `build` takes it in place of the captures.

        treegate.meter("captures", "flows.parquet", packets=8)
    """
    output, settings = Path(options.output), options.settings(Settings(packets=None))
    check_output(output)
    rules = None if options.labels is None else read_rules(options.labels)
    with metered(find_captures(options.captures), settings, rules) as parts:
        batches = (batch for part in parts for batch in part.batches())
        write_table(output, schema_of(settings), batches)
    return Metering.of(parts, settings, rules, output)

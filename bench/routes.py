"""The routes that `build` takes to meet a LUT budget and a clock rate together, on an ECP5.

    python bench/routes.py FLOWS [--label label] [--max-luts 150] [--mhz 250]

Each design that is routed counts once, even if its rate is in the cache. Exits 1 above 6 routes.
"""

import argparse
import sys
import tempfile
from unittest.mock import patch

import treegate
from treegate.hwgen.cost import timing
from treegate.hwgen.fit.goals import GoalError

MOST_ROUTES = 6


def routes_of(flows, **options):
    """The rate of each design that a build routes."""
    rates, cached_result = {}, timing.cached_result

    def counted(kind, key, *rest):
        rate = cached_result(kind, key, *rest)
        if key not in rates:
            rates[key] = rate
            print(f"route {len(rates)}: {key[1]} at {rate} MHz", flush=True)
        return rate

    with patch.object(timing, "cached_result", counted), tempfile.TemporaryDirectory() as folder:
        try:
            result = treegate.build(flows, folder, target="ecp5", sim="icarus", **options)
            print(f"{result.luts} LUTs, {result.design.interface.latency} stages")
        except (GoalError, ValueError) as error:
            print("refused:", error)
    return rates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("flows")
    parser.add_argument("--label", default="label")
    parser.add_argument("--max-luts", type=int, default=150)
    parser.add_argument("--mhz", type=float, default=250)
    sys.exit(len(routes_of(**vars(parser.parse_args()))) > MOST_ROUTES)

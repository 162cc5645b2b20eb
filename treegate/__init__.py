"""Turn labelled network flows into a small, verified FPGA intrusion classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treegate.building import build as build
    from treegate.comparison import compare as compare
    from treegate.delivery import Result as Result
    from treegate.difference import diff as diff
    from treegate.flows import inspect as inspect
    from treegate.flows import synthetic as synthetic
    from treegate.generating import generate as generate
    from treegate.hwgen.bundle.store import open_bundle as open_bundle
    from treegate.hwgen.fit.estimator import LutTreeClassifier as LutTreeClassifier
    from treegate.hwgen.host.tools import ToolError as ToolError
    from treegate.parallel import workers as workers
    from treegate.predicting import predict as predict
    from treegate.ranking import Ranking as Ranking
    from treegate.ranking import rank_features as rank_features
    from treegate.report.saving import write_report as write_report
    from treegate.sweep.results import Sweep as Sweep
    from treegate.sweep.running import sweep_features as sweep_features
    from treegate.synthesis import estimate as estimate
    from treegate.synthesis import synth as synth
    from treegate.updating import update as update
    from treegate.verification import verify as verify

# Each name is imported on first use, since the libraries behind them take seconds to load.
_HOMES = {
    "LutTreeClassifier": "hwgen.fit.estimator",
    "Ranking": "ranking",
    "Result": "delivery",
    "Sweep": "sweep.results",
    "ToolError": "hwgen.host.tools",
    "build": "building",
    "compare": "comparison",
    "diff": "difference",
    "estimate": "synthesis",
    "generate": "generating",
    "inspect": "flows",
    "open_bundle": "hwgen.bundle.store",
    "predict": "predicting",
    "rank_features": "ranking",
    "sweep_features": "sweep.running",
    "synth": "synthesis",
    "synthetic": "flows",
    "update": "updating",
    "verify": "verification",
    "workers": "parallel",
    "write_report": "report.saving",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'treegate' has no attribute {name!r}")
        return getattr(import_module(f"treegate.{_HOMES[name]}"), name)

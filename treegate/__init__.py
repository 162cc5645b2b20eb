"""Turn labelled network flows into a small, verified FPGA intrusion classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treegate.api.build import build as build
    from treegate.api.compare import compare as compare
    from treegate.api.diff import diff as diff
    from treegate.api.generate import generate as generate
    from treegate.api.inspect import inspect as inspect
    from treegate.api.meter import meter as meter
    from treegate.api.predict import predict as predict
    from treegate.api.rank import rank_features as rank_features
    from treegate.api.sweep import sweep_features as sweep_features
    from treegate.api.synth import estimate as estimate
    from treegate.api.synth import synth as synth
    from treegate.api.update import update as update
    from treegate.api.verify import verify as verify
    from treegate.api.workers import workers as workers
    from treegate.captures.synthetic import synthetic_captures as synthetic_captures
    from treegate.flows import synthetic as synthetic
    from treegate.hwgen.bundle.store import open_bundle as open_bundle
    from treegate.hwgen.fit.estimator import LutTreeClassifier as LutTreeClassifier
    from treegate.hwgen.host.tools import ToolError as ToolError
    from treegate.report.saving import write_latex as write_latex
    from treegate.report.saving import write_report as write_report
    from treegate.results.bundle import Result as Result
    from treegate.results.ranking import Ranking as Ranking
    from treegate.results.sweep import Sweep as Sweep

# Each name is imported on first use, since the libraries behind them take seconds to load.
_HOMES = {
    "LutTreeClassifier": "hwgen.fit.estimator",
    "Ranking": "results.ranking",
    "Result": "results.bundle",
    "Sweep": "results.sweep",
    "ToolError": "hwgen.host.tools",
    "build": "api.build",
    "compare": "api.compare",
    "diff": "api.diff",
    "estimate": "api.synth",
    "generate": "api.generate",
    "inspect": "api.inspect",
    "meter": "api.meter",
    "open_bundle": "hwgen.bundle.store",
    "predict": "api.predict",
    "rank_features": "api.rank",
    "sweep_features": "api.sweep",
    "synth": "api.synth",
    "synthetic": "flows",
    "synthetic_captures": "captures.synthetic",
    "update": "api.update",
    "verify": "api.verify",
    "workers": "api.workers",
    "write_latex": "report.saving",
    "write_report": "report.saving",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'treegate' has no attribute {name!r}")
        return getattr(import_module(f"treegate.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

"""Figures sized for one column of a paper. They hold no user's text, and no date."""

import io
from collections import defaultdict
from itertools import cycle

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from treegate.results.points import Group, Point, series_of
from treegate.results.ranking import Ranking
from treegate.results.sweep import ALL, PLAIN, Sweep

PANELS = ("accuracy", "luts", "front", "speed")
# A sweep on captures adds these. Each is named after the figure of a point that it plots against k.
DETECTOR_PANELS = {
    "detector_luts": "LUTs of the whole detector",
    "detector_block_rams": "Block RAMs of the whole detector",
    "slot_bits": "Bits in a flow's slot",
}

_INCHES = 3.6, 2.7
# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^Dv"
_ACCURACY, _FEATURES = "Held-out accuracy (%)", "Features (k)"
_RISING = "accuracy", "front"  # panels that leave room for a legend below their curve
_LABEL_SIZE = 0.12, 0.055  # as shares of a panel's width and height


def sweep_figure(sweep: Sweep, *panels: str) -> Figure:
    """Any of `PANELS` and `DETECTOR_PANELS`, side by side."""
    figure = _figure(len(panels))
    luts = f"{sweep.lut_unit[:1].upper()}{sweep.lut_unit[1:]} on {sweep.target}"
    against_k = {
        "accuracy": ("accuracy", 100, _ACCURACY),
        "luts": ("luts", 1, luts),
        "speed": ("software_flows_per_second", 1e-6, "Software (million flows/s)"),
        **{name: (name, 1, title) for name, title in DETECTOR_PANELS.items()},
    }
    for axes, panel in zip(figure.axes, panels, strict=True):
        styles = zip(_series(sweep).items(), cycle(_COLOURS), cycle(_MARKERS), strict=False)
        for (label, groups), colour, marker in styles:
            style = {"label": label, "color": colour, "marker": marker, "ms": 3.5, "lw": 1.2}
            if panel == "front":
                axes.errorbar(*_plane(groups), ls="", **style)  # type: ignore[arg-type]
                continue
            name, scale, title = against_k[panel]
            means = [scale * group.mean(name) for group in groups]
            margins = [scale * (group.margin(name) or 0) for group in groups]
            axes.errorbar([g.points[0].k for g in groups], means, margins, **style)  # type: ignore[arg-type]
            axes.set(xlabel=_FEATURES, ylabel=title)
        if panel == "front":
            axes.set(xlabel=luts, ylabel=_ACCURACY)
            _mark_front(axes, sweep)
        elif panel == "accuracy":
            _mark_baselines(axes, sweep)
        else:
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        if axes.get_legend_handles_labels()[0]:
            axes.legend(
                fontsize=7, frameon=False, loc="lower right" if panel in _RISING else "best"
            )
    return figure


def ranking_figure(ranking: Ranking) -> Figure:
    """Validation accuracy against k, with the chosen k marked."""
    figure = _figure(1)
    sizes = sorted(ranking.accuracy)
    axes = figure.axes[0]
    axes.plot(sizes, [100 * ranking.accuracy[k] for k in sizes], "o-", c=_COLOURS[0], ms=3.5)
    axes.axvline(ranking.k, c="black", lw=0.8, ls=":")
    axes.set(xlabel=_FEATURES, ylabel="Validation accuracy (%)")
    return figure


def image(figure: Figure, kind: str = "svg") -> bytes:
    """The figure as SVG or PDF: the same bytes each time, with fonts that publishers accept."""
    file = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "treegate", "pdf.fonttype": 42}):
        figure.savefig(
            file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None}
        )
    return file.getvalue()


def _figure(panels: int) -> Figure:
    figure = Figure((_INCHES[0] * panels, _INCHES[1]), layout="constrained")
    for axes in figure.subplots(1, panels, squeeze=False).flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e6e6", lw=0.6)
        axes.tick_params(labelsize=8)
        axes.xaxis.set_major_locator(
            ticker.MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        )
        axes.ticklabel_format(useOffset=False)
        for label in (axes.xaxis.label, axes.yaxis.label):
            label.set_fontsize(9)
    return figure


def _series(sweep: Sweep) -> dict[str, list[Group[Point]]]:
    """The groups that differ in k alone, by the rest of their name."""
    series = defaultdict(list)
    for group in sweep.groups:
        series[series_of(group.name)].append(group)
    return series


def _plane(groups: list[Group[Point]]) -> tuple[list[float], list[float]]:
    return [g.mean("luts") for g in groups], [100 * g.mean("accuracy") for g in groups]


def _mark_baselines(axes: Axes, sweep: Sweep) -> None:
    groups = sweep.baseline_groups
    if plain := [group for name, group in groups.items() if name.startswith(f"{PLAIN}k")]:
        sizes, means = [g.points[0].k for g in plain], [100 * g.mean("accuracy") for g in plain]
        axes.plot(sizes, means, "x--", c="#777777", ms=3.5, lw=0.8, label="scikit-learn tree")
    if ALL in groups:
        accuracy = 100 * groups[ALL].mean("accuracy")
        axes.axhline(accuracy, c="black", lw=0.8, ls=":", label="Core on all features")


def _mark_front(axes: Axes, sweep: Sweep) -> None:
    axes.step(*_plane(sweep.front), where="post", c="#777777", lw=0.8, label="Pareto front")
    chosen = [group for group in sweep.groups if sweep.recommended in group.points]
    if chosen:
        axes.plot(*_plane(chosen), "o", ms=9, mfc="none", mec="black", label="Recommended")
    most = axes.get_xlim()[1]
    axes.set_xlim(min(sweep.front[0].mean("luts") - _LABEL_SIZE[0] * most, 0), 1.05 * most)
    axes.margins(y=0.08)
    # Nothing lies above and left of the front. A label is left out if it would touch the next one.
    room = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1) * _LABEL_SIZE
    last = np.array([np.inf, np.inf])
    for group, *point in reversed([*zip(sweep.front, *_plane(sweep.front), strict=True)]):
        if (last - point > room).any():
            label, last = f"k={group.points[0].k}", np.array(point)
            axes.annotate(
                label, (point[0], point[1]), (-4, 3), textcoords="offset points", size=7, ha="right"
            )

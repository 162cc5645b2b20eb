"""A sweep, a comparison and a build's other splits, as a few lines for people."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from treegate.cli.terminal import percent, table

if TYPE_CHECKING:
    from treegate.results.comparison import Comparison
    from treegate.results.means import Mean
    from treegate.results.points import Baseline, Group, Point
    from treegate.results.sweep import Sweep
    from treegate.results.trials import Trials


def sweep(found: Sweep) -> Iterator[str]:
    """With several runs the means come first, and only the recommended points are listed."""
    best = found.recommended_group
    if found.runs == 1:
        yield from _points(found)
    else:
        yield from _means("Point", found.groups, found)
    yield f"* on the Pareto front. {found.method}"
    if found.yardsticks:
        yield from ["", *_means("Baseline", found.yardsticks, found)]
    if best and found.runs > 1:
        yield from ["", *_runs(best, found)]
    yield ""
    yield f"Recommended   {best.name if best else 'none'}: {found.advice}"
    if best:
        accuracy, balanced = best.over_runs("accuracy"), best.over_runs("balanced_accuracy")
        yield f"              {accuracy:.2%} accuracy, {balanced:.2%} balanced"
        expected = best.mean("expected_accuracy")
        yield f"              {expected:.2%} expected, judged on training flows"
        yield f"Features      {chosen(best.chosen, len(best.points))}"


def _points(found: Sweep) -> list[str]:
    front = [point for group in found.front for point in group.points]
    rows = [
        {"Point": point.name + " *" * (point in front), "Adds": _added(point, found.points)}
        | _point_figures(point, found)
        for point in found.points
    ]
    return table(list(rows[0]), [list(row.values()) for row in rows], len(rows[0]) - 2)


def _means(
    heading: str, groups: Sequence[Group[Point]] | Sequence[Group[Baseline]], found: Sweep
) -> list[str]:
    styles = dict.fromkeys(("accuracy", "balanced_accuracy", "novel_accuracy"), ".2%")
    styles |= {"mcc": ".3f", "luts": ",.0f", "slices": ",.0f"}
    rows = [
        [group.name + " *" * (group in found.front)]
        + [_shown(group.over_runs(figure), style) for figure, style in styles.items()]
        for group in groups
    ]
    header = (heading, "Accuracy", "Balanced", "New flows", "MCC", found.lut_unit, "Slices")
    return table(header, rows, len(styles))


def _runs(group: Group[Point], found: Sweep) -> list[str]:
    rows = [
        (
            p.name,
            p.held_out,
            f"{p.test_flows:,}",
            percent(p.accuracy),
            percent(p.balanced_accuracy),
            p.luts,
        )
        for p in group.points
    ]
    return table(("Run", "Held out", "Flows", "Accuracy", "Balanced", found.lut_unit), rows, 4)


def _added(point: Point, points: Sequence[Point]) -> str:
    """The features that a point has beyond the next smaller one of its series."""
    from treegate.results.points import series_of

    series = [p for p in points if series_of(p.name) == series_of(point.name)]
    before = next((p.features for p in reversed(series) if p.k < point.k), ())
    first, *others = [name for name in point.features if name not in before]
    return first + f" +{len(others)}" * bool(others)


def _point_figures(point: Point, found: Sweep) -> dict[str, object]:
    rates = {
        "Accuracy": point.accuracy,
        "Balanced": point.balanced_accuracy,
        "New": point.novel_accuracy,
        "F1": point.macro_f1,
        "Prec.": point.precision,
        "Recall": point.recall,
        "Alarms": point.false_alarms,
    }
    figures: dict[str, object] = {
        "Bits": point.input_bits,
        "Needed": point.needed_bits,
        **{name: percent(rate) for name, rate in rates.items()},
        "Leaves": point.leaves,
        found.lut_unit: point.luts,
        "Slices": _shown(point.slices),
        "FFs": _shown(point.flip_flops),
        **({"RAMs": point.block_rams} if any(p.block_rams for p in found.points) else {}),
        "Clocks": point.latency,
        "CPU flows/s": f"{point.software_flows_per_second / 1e6:.1f}M",
    }
    if point.slot_bits is not None:
        figures["Slot bits"] = point.slot_bits
    if point.detector_luts is not None:
        figures["Detector LUTs"] = point.detector_luts
        figures["Detector RAMs"] = point.detector_block_rams
    if point.mhz:
        figures["MHz = Mflows/s"] = point.mhz
        figures[f"Gbit/s at {found.flow_bytes} B"] = f"{point.gbit_per_second:,.0f}"
    return figures


def comparison(found: Comparison) -> Iterator[str]:
    """A row for each selection and model."""
    from treegate.results.comparison import METRICS

    by_metric = [found.by_model(metric) for metric in METRICS]
    rows = [
        [name, f"{k:.3g}", model, *(f"{means[name][model]:.4f}" for means in by_metric)]
        for name, k, model in found.table[["selection", "k", "model"]].itertuples(index=False)
    ]
    yield from table(["selection", "k", "model", *METRICS], rows, len(METRICS))
    yield found.method


def fold_means(trials: Trials) -> Iterator[str]:
    """What `build` found over its folds, if it had several."""
    if not trials.folds:
        return
    accuracy, balanced = trials.mean("accuracy"), trials.mean("balanced_accuracy")
    yield f"Mean          {accuracy:.2%} accuracy, {balanced:.2%} balanced"
    yield f"              over {len(trials.folds)} folds, with 95% intervals; the core is fold 1's"
    yield f"Chosen        {chosen(trials.chosen or {}, len(trials.folds))}"


def harder(trials: Trials) -> Iterator[str]:
    """What `build` found on harder splits, if the columns allowed any."""
    if not trials.harder:
        return
    yield "Harder splits a plain tree of this size and these features, on training flows held out"
    for trial in trials.harder:
        rates = f"{trial.accuracy:7.2%}, balanced {trial.balanced_accuracy:7.2%}"
        yield f"             {rates}  {trial.rule}"


def chosen(times: Mapping[str, int], runs: int) -> str:
    """The features, and with several runs in how many each was chosen."""
    return ", ".join(name + f" ({count}/{runs})" * (runs > 1) for name, count in times.items())


def _shown(figure: Mean | int | None, style: str = "") -> str:
    return "-" if figure is None else format(figure, style)

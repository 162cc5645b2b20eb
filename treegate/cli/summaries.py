"""Results as a few lines for people."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from treegate.cli.terminal import percent, table
from treegate.report.spreadsheet import csv_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from treegate.flows import Feature, Inspection
    from treegate.hwgen.cost.synthesis import Area
    from treegate.results.bundle import Result
    from treegate.results.comparison import Comparison
    from treegate.results.cost import Cost, Estimate
    from treegate.results.ranking import Ranking
    from treegate.results.scores import Scores
    from treegate.results.sweep import Point, Sweep


def result(built: Result) -> Iterator[str]:
    interface, trees, supply = built.design.interface, built.design.trees, built.supply or {}
    rows = [
        (port.feature, port, supply.get(port.feature), sum(len(t.tests_of(index)) for t in trees))
        for index, port in enumerate(interface.inputs)
    ]
    yield from table(("Feature", "Format", "Probe needs" if supply else "", "Tests"), rows, 1)
    yield ""
    if built.scores:
        yield from _scores(built.scores)
    if built.never_output:
        yield f"Never output  {', '.join(map(str, built.never_output))}"
    if built.changed is not None:
        yield f"Snapping      changed {built.changed:,} verdicts among the flows given"
    if built.agreement:
        same, flows = built.agreement
        yield f"Agreement     with your model on {same:,} of {flows:,}, measured on the flows given"
    model = "Tree" if len(trees) == 1 else f"{len(trees):,} trees"
    yield f"{model:14}{built.leaves:,} leaves, depth {built.depth}"
    yield from (f"{title:14}{text}" for title, text in built.design.engine.summary().items())
    if built.cost:
        yield from cost(built.cost)
    clocks = f"{interface.latency} clock" + "s" * (interface.latency > 1)
    yield f"Latency       {clocks}, {interface.stream_latency} through the wrapper"
    yield from _outcome(built)


def _outcome(built: Result) -> Iterator[str]:
    if (found := built.verification) is None:
        yield "Not checked   treegate verify simulates it, and treegate synth counts its LUTs"
    elif found.passed:
        flows, directed = found.flows, found.directed_flows
        yield f"Verified      {flows:,} flows and {directed:,} directed ones, no mismatch"
    else:
        yield from [*found.lines(), "No bundle was written."]
        return
    yield f"Bundle        {built.folder}"
    if built.image:
        yield f"Load image    {built.image}"


def _scores(scores: Scores) -> Iterator[str]:
    rows = zip(scores.classes, scores.support, scores.recall, strict=True)
    yield from table(
        ("Class", "Test flows", "Recall"), [(c, f"{n:,}", percent(r)) for c, n, r in rows], 2
    )
    yield ""
    yield f"Accuracy      {percent(scores.accuracy)} on {scores.flows:,} held-out flows"
    if scores.novel_flows:
        novel = f"{percent(scores.novel_accuracy)} on the {scores.novel_flows:,}"
        yield f"              {novel} that never occur in training"
    if scores.false_alarms is not None:
        yield f"False alarms  {percent(scores.false_alarms)} of benign flows"
    if scores.detection_after:
        rates = (f"{percent(rate)} after {count}" for count, rate in scores.detection_after.items())
        yield f"Detection     {', '.join(rates)} packet(s)"
    yield _benign(scores.benign_label)


def _benign(label: object) -> str:
    unknown = "not known, so no false alarms are counted; --benign names it"
    return f"Benign class  {unknown if label is None else label}"


def cost(found: Cost) -> Iterator[str]:
    def line(area: Area, mhz: float | None) -> str:
        parts = [f"{area.luts:,} LUT{found.lut_size}s", f"{area.flip_flops:,} flip-flops"]
        parts.append(f"{area.block_rams:,} block RAMs")
        return ", ".join(parts + ([f"{mhz} MHz"] if mhz else []))

    yield f"Core          {line(found.core, found.mhz)} on {found.target}"
    yield f"Wrapper       {line(found.wrapper, found.stream_mhz)}"


def estimate(found: Estimate) -> Iterator[str]:
    luts = f"about {found.luts:,} LUT{found.lut_size}s on {found.target}"
    yield f"Core          {luts} (an estimate, for the default pipeline)"


def sweep(found: Sweep, built: Sequence[Result]) -> Iterator[str]:
    front = [point for group in found.front for point in group.points]
    rows = [
        {"Point": point.name + " *" * (point in front), "Adds": _added(point, found.points)}
        | _point_figures(point, found)
        for point in found.points
    ]
    yield from table(list(rows[0]), [list(row.values()) for row in rows], len(rows[0]) - 2)
    yield f"* on the Pareto front. Rates are of {found.ranking.test_flows:,} held-out flows."
    means = [
        (
            group.name,
            f"{group.mean('accuracy'):.2%} +/- {group.margin('accuracy'):.2%}",
            f"{group.mean('luts'):,.0f} +/- {group.margin('luts'):,.0f}",
        )
        for group in found.groups
        if len(group.points) > 1
    ]
    if means:
        yield ""
        yield from table(("Over seeds, 95% interval", "Accuracy", found.lut_unit), means, 2)
    yield ""
    best = found.recommended
    yield f"Recommended   {best.name if best else 'none'}: {found.advice}"
    if best:
        yield f"              {percent(best.expected_accuracy)} expected, judged on training flows"
        yield f"Features      {', '.join(best.features)}"
    yield _benign(found.benign)
    yield f"Report        {found.folder}/report.html"
    for result in built:
        yield from _outcome(result)


def _added(point: Point, points: Sequence[Point]) -> str:
    """The features that a point has beyond the next smaller one of its series."""
    series = [p for p in points if p.name.partition("-")[2] == point.name.partition("-")[2]]
    before = next((p.features for p in reversed(series) if p.k < point.k), ())
    first, *others = [name for name in point.features if name not in before]
    return first + f" +{len(others)}" * bool(others)


def _point_figures(point: Point, found: Sweep) -> dict[str, object]:
    rates = {
        "Accuracy": point.accuracy,
        "F1": point.macro_f1,
        "Prec.": point.precision,
        "Recall": point.recall,
        "Alarms": point.false_alarms,
    }
    figures: dict[str, object] = {
        "Bits": point.input_bits,
        **{name: percent(rate) for name, rate in rates.items()},
        "Leaves": point.leaves,
        found.lut_unit: point.luts,
        "FFs": "-" if point.flip_flops is None else point.flip_flops,
        **({"RAMs": point.block_rams} if any(p.block_rams for p in found.points) else {}),
        "Clocks": point.latency,
        "CPU flows/s": f"{point.software_flows_per_second / 1e6:.1f}M",
    }
    if point.mhz:
        figures["MHz = Mflows/s"] = point.mhz
        figures[f"Gbit/s at {found.flow_bytes} B"] = f"{point.gbit_per_second:,.0f}"
    return figures


def inspection(found: Inspection) -> Iterator[str]:
    yield f"Layout  {found.layout or 'not a known one'}"
    yield f"Flows   {found.rows:,} in {len(found.files)} file(s); {found.repeats:,} repeat another"
    candidates = f"; candidates: {', '.join(found.label_candidates)}" * bool(found.label_candidates)
    yield f"Label   {found.label or 'none' + candidates}"
    if found.classes:
        yield f"Benign  {'not known' if found.benign is None else found.benign}"
        yield ""
        yield from table(("Class", "Flows"), [(c, f"{n:,}") for c, n in found.classes.items()], 1)
    yield ""
    rows = [(c.name, c.role, *_values(c.feature), c.reason or c.supply) for c in found.columns]
    yield from table(("Column", "Role", "Range", "Format", "Probe needs, or why left out"), rows)


def _values(feature: Feature | None) -> tuple[str, str]:
    from treegate.stages.ports import format_of

    if feature is None:
        return "", ""
    if feature.kind == "category":
        return f"{len(feature.categories):,} values", format_of(feature)
    return f"{feature.low:.10g} to {feature.high:.10g}", format_of(feature)


def ranking(found: Ranking) -> Iterator[str]:
    rows = []
    for place, name in enumerate(found.features, 1):
        # A searched set is not always the smaller one plus a feature.
        same_set = set(found.sets.get(place, ())) == set(found.features[:place])
        accuracy = percent(found.accuracy[place]) if same_set and place in found.accuracy else None
        score = f"{found.scores[name]:.4g}" if name in found.scores else None
        note = found.dropped.get(name) or ("<- k" if place == found.k else None)
        rows.append((place, name, note, score, accuracy))
    yield from table(("", "Feature", "", "Score", "Validation accuracy so far"), rows, 2)


def comparison(found: Comparison) -> Iterator[str]:
    frame = found.table
    rows = [
        [f"{cell:.4f}" if isinstance(cell, float) else cell for cell in row]
        for row in frame.itertuples(index=False)
    ]
    yield from table(list(frame.columns), rows, len(frame.columns) - 2)


def predictions(labels: NDArray[Any]) -> Iterator[str]:
    """One CSV cell a line."""
    cells = {label: csv_text([[label]])[:-1] for label in set(labels.tolist())}
    return map(cells.__getitem__, labels.tolist())

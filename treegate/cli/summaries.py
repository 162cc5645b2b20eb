"""Results as a few lines for people."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from treegate.cli import figures
from treegate.cli.terminal import percent, table
from treegate.report.spreadsheet import csv_text
from treegate.results.tradeoff import Offer, offers

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from treegate.flows import Feature, Inspection
    from treegate.hwgen.cost.synthesis import Area
    from treegate.results.bundle import Result
    from treegate.results.cost import Cost, Estimate
    from treegate.results.ranking import Ranking
    from treegate.results.scores import Scores
    from treegate.results.sweep import Sweep
    from treegate.results.trials import Trials


def result(built: Result) -> Iterator[str]:
    """The ports, scores and cost of a core, and what became of its bundle."""
    interface, trees, supply = built.design.interface, built.design.trees, built.supply or {}
    rows = [
        (port.feature, port, supply.get(port.feature), tests)
        for port, tests in zip(interface.inputs, built.design.tests, strict=True)
    ]
    yield from table(("Feature", "Format", "Probe needs" if supply else "", "Tests"), rows, 1)
    yield ""
    if built.scores and built.trials:
        yield from _scores(built.scores, built.trials, offers(built.trade_off))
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
    yield from _flow_table(built)
    yield from _outcome(built)


def _flow_table(built: Result) -> Iterator[str]:
    if plan := built.design.detector:
        slots = f"{plan.slots:,} slots of {plan.slot.bits} bits"
        features = f"{plan.slot.feature_bits} of them for features"
        yield f"Flow table    {slots}, {features}, on a bus of {plan.bus} bits"
        yield f"              it sees a flow's first {plan.slot.packets} packet(s), and no more"
    if effect := built.table:
        changed = f"{effect.changed:,} of {effect.packets:,} verdicts on the captures"
        yield f"              it changes {changed}; {effect.untracked:,} packets find no slot"


def _outcome(built: Result) -> Iterator[str]:
    if (found := built.verification) is None:
        yield "Not checked   treegate verify simulates it, and treegate synth counts its LUTs"
    elif found.passed:
        flows, directed = found.flows, found.directed_flows
        yield f"Verified      {flows:,} flows and {directed:,} directed ones, no mismatch"
        if found.frames:
            yield f"              and {found.frames:,} captured frames through the detector"
    else:
        yield from [*found.lines(), "No bundle was written."]
        return
    if built.missed:
        yield from [*(f"Goal missed   {line}" for line in built.missed), "No bundle was written."]
        return
    yield f"Bundle        {built.folder}"
    if built.image:
        yield f"Load image    {built.image}"


def _scores(scores: Scores, trials: Trials, lower: Sequence[Offer]) -> Iterator[str]:
    rows = list(zip(scores.classes, scores.support, scores.recall, strict=True))
    merged = [(f"- {name}", flows, found / flows) for name, (found, flows) in scores.merged.items()]
    if merged:  # they stand under the class that holds them
        rows = [*sorted(rows, key=lambda row: row[0] != scores.benign_label), *merged]
    yield from table(
        ("Class", "Test flows", "Recall"), [(c, f"{n:,}", percent(r)) for c, n, r in rows], 2
    )
    yield ""
    yield from figures.fold_means(trials)
    yield f"Accuracy      {percent(scores.accuracy)} on {scores.flows:,} held-out flows"
    yield f"              {scores.balanced_accuracy:.2%} balanced; held out {trials.split}"
    if scores.novel_flows:
        novel = f"{percent(scores.novel_accuracy)} on the {scores.novel_flows:,}"
        yield f"              {novel} that never occur in training"
    yield from figures.harder(trials)
    if scores.false_alarms is not None:
        yield f"False alarms  {percent(scores.false_alarms)} of benign flows"
    for offer in lower:
        accuracy, detection = 100 * offer.accuracy_lost, 100 * offer.detection_lost
        price = f"{accuracy:.1f} points of accuracy and {detection:.1f} of detection"
        yield f"              --max-false-alarms {offer.cap:g} would cost about {price}"
    if scores.detection_after:
        rates = (f"{percent(rate)} after {count}" for count, rate in scores.detection_after.items())
        yield f"Detection     {', '.join(rates)} packet(s)"
    yield _benign(scores.benign_label)


def _benign(label: object) -> str:
    unknown = "not known, so no false alarms are counted; --benign names it"
    return f"Benign class  {unknown if label is None else label}"


def cost(found: Cost) -> Iterator[str]:
    """A line for each module that was counted."""

    def line(area: Area, mhz: float | None) -> str:
        parts = [f"{area.luts:,} LUT{found.lut_size}s", f"{area.flip_flops:,} flip-flops"]
        parts.append(f"{area.block_rams:,} block RAMs")
        return ", ".join(parts + ([f"{mhz} MHz"] if mhz else []))

    yield f"Core          {line(found.core, found.mhz)} on {found.target}"
    yield f"              in at least {found.slices:,} slice" + "s" * (found.slices != 1)
    yield f"Wrapper       {line(found.wrapper, found.stream_mhz)}"
    if found.meter and found.detector:
        yield f"Meter         {line(found.meter, None)}"
        yield f"Detector      {line(found.detector, found.detector_mhz)}, meter and core together"


def estimate(found: Estimate) -> Iterator[str]:
    """The core's line, marked as an estimate."""
    luts = f"about {found.luts:,} LUT{found.lut_size}s on {found.target}"
    yield f"Core          {luts} (an estimate, for the default pipeline)"


def sweep(found: Sweep, built: Sequence[Result]) -> Iterator[str]:
    """The figures, and then the bundles that were `built` from its points."""
    yield from figures.sweep(found)
    yield _benign(found.benign)
    yield f"Report        {found.folder}/report.html"
    for result in built:
        yield from _outcome(result)


def inspection(found: Inspection) -> Iterator[str]:
    """The layout, the classes, and a row for each column."""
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
    """A row for each feature, best first."""
    rows = []
    for place, name in enumerate(found.features, 1):
        # A searched set is not always the smaller one plus a feature.
        same_set = set(found.sets.get(place, ())) == set(found.features[:place])
        accuracy = percent(found.accuracy[place]) if same_set and place in found.accuracy else None
        score = f"{found.scores[name]:.4g}" if name in found.scores else None
        note = found.dropped.get(name) or ("<- k" if place == found.k else None)
        rows.append((place, name, note, score, accuracy))
    yield from table(("", "Feature", "", "Score", "Validation accuracy so far"), rows, 2)
    if found.chosen:
        yield from ["", f"Chosen  {figures.chosen(found.chosen, found.folds)}"]


def predictions(labels: NDArray[Any]) -> Iterator[str]:
    """One CSV cell a line."""
    cells = {label: csv_text([[label]])[:-1] for label in set(labels.tolist())}
    return map(cells.__getitem__, labels.tolist())

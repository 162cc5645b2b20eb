"""A sweep's and a comparison's LaTeX tables."""

from collections.abc import Iterator

from treegate.report.latex import LatexTable, Number, document
from treegate.results.comparison import METRICS, TITLES, Comparison
from treegate.results.means import Mean
from treegate.results.points import Baseline, Group, Point
from treegate.results.sweep import Sweep

_RATES = {
    "Accuracy": "accuracy",
    "Balanced": "balanced_accuracy",
    "New flows": "novel_accuracy",
    "Macro F1": "macro_f1",
    "False alarms": "false_alarms",
}
_MOST_COLUMNS = 20


def sweep_tables(sweep: Sweep) -> bytes:
    """Every group of points; the recall of each class; and how often each feature was chosen."""
    return document([_points(sweep), *_recall(sweep), _chosen(sweep)])


def _points(sweep: Sweep) -> LatexTable:
    def cells(group: Group[Point] | Group[Baseline]) -> list[Number]:
        rates = [Number(group.over_runs(figure)) for figure in _RATES.values()]
        mcc = Number(group.over_runs("mcc"), places=3, scale=1)
        size = [_whole(group.over_runs(cells)) for cells in ("luts", "slices")]
        return [_count(group.points[0].k), *rates, mcc, *size]

    caption = f"Cores for {sweep.target} with k features; rates in %. {sweep.method}"
    if sweep.baselines:
        caption += " The rows named sklearn are plain scikit-learn trees."
    rows = [(group.name, cells(group)) for group in sweep.rows]
    return LatexTable(caption, ["Model", "k", *_RATES, "MCC", sweep.lut_unit, "Slices"], rows)


def _recall(sweep: Sweep) -> Iterator[LatexTable]:
    if columns := {group.name: group.class_recall for group in sweep.featured}:
        classes = sorted({label for recall in columns.values() for label in recall})
        rows = [
            (c, [Number(recall.get(c), places=1) for recall in columns.values()]) for c in classes
        ]
        yield LatexTable(
            f"The recall of each class, in %. {sweep.method}", ["Class", *columns], rows
        )


def _chosen(sweep: Sweep) -> LatexTable:
    columns = {group.name: group.chosen for group in sweep.groups[:_MOST_COLUMNS]}
    features = [name for name in sweep.chosen if any(name in own for own in columns.values())]
    rows = [(name, [_count(own.get(name)) for own in columns.values()]) for name in features]
    caption = f"How often each feature was chosen, in {sweep.runs} run{'s' * (sweep.runs > 1)}."
    return LatexTable(caption, ["Feature", *columns], rows)


def comparison_tables(comparison: Comparison) -> bytes:
    """Each selection in the mean of the models, and its accuracy with each."""
    models, method = comparison.models, comparison.method
    means = LatexTable(
        f"Feature selections of size k, scored in % in the mean of: {', '.join(models)}. {method}",
        ["Selection", "k", *TITLES.values()],
        [
            (name, [_whole(own["k"]), *(Number(own[metric]) for metric in METRICS)])
            for name, own in comparison.means.items()
        ],
    )
    accuracy = comparison.by_model("accuracy")
    by_model = LatexTable(
        f"The accuracy of each selection with each model, in %. {method}",
        ["Selection", *models],
        [(name, list(map(Number, own.values()))) for name, own in accuracy.items()],
    )
    return document([means, by_model])


def _whole(mean: Mean | None) -> Number:
    return Number(mean, places=0, scale=1)


def _count(count: int | None) -> Number:
    return _whole(None if count is None else Mean(count, None))

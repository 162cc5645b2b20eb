"""Compare feature selections."""

from treegate.keywords import keywords
from treegate.options import CompareOptions
from treegate.rank.elimination import check_model
from treegate.results.comparison import Comparison
from treegate.stages.compare import score_selections, select
from treegate.stages.folds import each_fold, load_for_folds


@keywords(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Select features on the training flows with each method, and score each selection.

    Of a benign class and one other, precision, recall and F1 are the other's. Otherwise they and
    the ROC AUC are means over the classes of the test flows. The AUC is that of hard verdicts.
    """
    for model in options.models:
        check_model(model)
    folds = []
    for _, dataset in each_fold(load_for_folds(options), options):
        sample = dataset.sample()
        selections = select(dataset, sample, options.methods, options.k)
        folds.append(score_selections(dataset, sample, selections, options.models, options.rows))
    return Comparison(folds)

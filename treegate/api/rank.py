"""Order the features, best first."""

from dataclasses import replace

from treegate.keywords import keywords
from treegate.options import RankFeaturesOptions
from treegate.results.means import times_chosen
from treegate.results.ranking import Ranking
from treegate.stages.folds import each_fold
from treegate.stages.rank import rank_dataset
from treegate.stages.read import load_flows


@keywords(RankFeaturesOptions)
def rank_features(options: RankFeaturesOptions) -> Ranking:
    """Read labelled flows, hold out the test flows, and rank the features on the rest.

    With `folds` it gives the first fold's ranking, and counts the features that each fold chooses.
    """
    dataset = load_flows(options)
    first = rank_dataset(dataset, options.k, options)
    if not options.runs_every_fold:
        return first
    others = (rank_dataset(own, options.k, options) for _, own in each_fold(dataset, options, 2))
    tops = [ranking.top(ranking.k) for ranking in (first, *others)]
    return replace(first, folds=len(tops), chosen=times_chosen(tops))

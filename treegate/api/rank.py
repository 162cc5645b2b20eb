"""Order the features, best first."""

from treegate.keywords import keywords
from treegate.options import RankFeaturesOptions
from treegate.results.ranking import Ranking
from treegate.stages.rank import rank_dataset
from treegate.stages.read import load_flows


@keywords(RankFeaturesOptions)
def rank_features(options: RankFeaturesOptions) -> Ranking:
    """Read labelled flows, hold out the test flows, and rank the features on the rest."""
    return rank_dataset(load_flows(options), options.k, options)

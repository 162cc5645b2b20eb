"""Feature selectors, as scikit-learn estimators. `Selector` documents what they share."""

from treegate.rank.base import FilterSelector, Selector
from treegate.rank.elimination import EliminationSelector
from treegate.rank.ensemble import EnsembleSelector
from treegate.rank.search import ExhaustiveSelector, ForwardSelector
from treegate.rank.univariate import UnivariateSelector

__all__ = [
    "EliminationSelector",
    "EnsembleSelector",
    "ExhaustiveSelector",
    "FilterSelector",
    "ForwardSelector",
    "Selector",
    "UnivariateSelector",
]

"""Keeping the rare classes that a tree could detect, though their few flows would not pay."""

import numpy as np

from treegate.hwgen.fit.explorer import Candidate, Explorer
from treegate.hwgen.fit.folds import Floats, Mask

# A subclass that a full tree recalls this well is *lost* by a tree that gives up more than this.
WELL_DETECTED, RECALL_GIVEN_UP = 0.7, 0.2
_FEWEST_FLOWS_TO_JUDGE = 2
# A larger subclass pays for itself.
_LARGEST_RARE_SHARE = 0.1
# Where classes compete for LUTs, keeping all of them is worth this share of the flows. Getting
# back those that a tree has lost is also worth this share of its LUTs, if that is more.
_WORTH_OF_ALL, _SHARE_OF_LUTS = 0.03, 0.2
_BOOST = 3


class RareClasses:
    """Tells which subclasses a tree has lost, and weighs them up.

    Attributes:
        prize: What keeping one subclass is worth, in errors.
    """

    def __init__(self, explorer: Explorer, protected: Mask) -> None:
        self._explorer = explorer
        folds, full = explorer.folds, explorer.full_tree_recall()
        held_flows = explorer.flows(explorer.validation.held) / folds.flow_weight
        flows = folds.totals.by_subclass.sum(axis=0)
        rare = protected & (flows <= _LARGEST_RARE_SHARE * flows.sum())
        judged = rare & (full >= WELL_DETECTED) & (held_flows >= _FEWEST_FLOWS_TO_JUDGE)
        self._least_recall = np.where(judged, full - RECALL_GIVEN_UP, 0)
        self.prize = float(_WORTH_OF_ALL * (flows @ explorer.worth) / np.count_nonzero(flows))

    def raise_prize(self, rung: Candidate) -> None:
        """Make the prize match the LUTs of a small tree, each of which is worth many flows."""
        lost = max(int(self.lost(rung).sum()), 1)
        self.prize = max(self.prize, rung.price * rung.luts * _SHARE_OF_LUTS / lost)

    def lost(self, candidate: Candidate) -> Mask:
        recall = self._explorer.recall(candidate.mistakes, candidate.split.fitted)
        return recall < self._least_recall

    def boosted(self, emphasis: Floats, candidate: Candidate) -> Floats:
        """`emphasis`, raised for the subclasses that the candidate has lost."""
        return np.where(self.lost(candidate), emphasis * _BOOST, emphasis)

    def prized(self, emphasis: Floats, candidate: Candidate) -> Floats:
        """`emphasis`, with the prize shared out among the missed flows of each lost subclass."""
        lost = self.lost(candidate)
        with_prize = self._explorer.worth + self.prize / np.where(lost, candidate.missed, np.inf)
        return np.maximum(with_prize, emphasis)

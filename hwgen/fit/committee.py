"""One tree or several that vote, each fitted for its LUTs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from treegate.hwgen.cost.model import vote_bit_luts
from treegate.hwgen.fit.kernels import Indices, Nodes, Problem, count_uses, verdicts
from treegate.hwgen.fit.search import ONE_LEAF, all_rows, improve

Kind = Literal["tree", "forest", "boosted"]

USUAL_SIZE: dict[Kind, int] = {"tree": 1, "forest": 3, "boosted": 5}
_LEARNING_RATE = 0.5
_MOST_VOTE_BITS = 8


@dataclass(frozen=True)
class Committee:
    """Member i gives `votes[i]` to its class, and the first class with the most votes wins."""

    kind: Kind
    members: tuple[Nodes, ...]
    votes: tuple[float, ...]

    @classmethod
    def of_leaves(cls, kind: Kind, size: int) -> Committee:
        return cls(kind, (ONE_LEAF,) * size, (1,) * size)

    @property
    def nodes(self) -> Nodes:
        return np.concatenate(self.members)

    @property
    def tests_anything(self) -> bool:
        return any(len(member) > 1 for member in self.members)

    def verdicts(self, problem: Problem, rows: Indices) -> Indices:
        ballots = [verdicts(problem, member, rows) for member in self.members]
        return ballots[0] if len(ballots) == 1 else _winners(ballots, self.votes, problem.classes)

    def improved(
        self,
        problem: Problem,
        price: float,
        effort: float,
        random: np.random.Generator,
        wanted: Sequence[int] = (),
    ) -> Committee:
        """Each member improved in turn, with the others' comparators free.

        A forest's members each see a resampling of the flows. Boosted ones weigh up the flows that
        those before them got wrong, as AdaBoost does. See `improve` for `wanted`.
        """
        members, votes, weights = list(self.members), [], problem.weights
        rows = all_rows(problem)
        for index, member in enumerate(self.members):
            if self.kind == "forest":
                weights = np.random.default_rng(index).gamma(problem.weights)
            others = count_uses(
                problem, np.concatenate([ONE_LEAF, *members[:index], *members[index + 1 :]])
            )
            seen = problem._replace(weights=weights)
            members[index] = improve(
                seen, member, price, effort / len(members), random, others, wanted
            )
            votes.append(1.0)
            if self.kind == "boosted":
                wrong = rows[verdicts(problem, members[index], rows) != problem.labels[rows]]
                error = np.clip(weights[wrong].sum() / weights.sum(), 1e-9, 1 - 1e-9)
                votes[-1] = max(np.log((1 - error) / error * max(problem.classes - 1, 1)), 1e-9)
                weights = weights.copy()
                weights[wrong] *= np.exp(_LEARNING_RATE * votes[-1])
                weights *= problem.weights.sum() / weights.sum()
        committee = Committee(self.kind, tuple(members), tuple(votes))
        return committee._with_whole_votes(problem, rows, price)

    def _with_whole_votes(self, problem: Problem, rows: Indices, price: float) -> Committee:
        """Votes in as many bits as pay for their adders."""
        if self.kind != "boosted":
            return self
        given = np.unique(self.nodes[self.nodes < 0])
        bit_price = price * vote_bit_luts(len(self.members), len(given))
        shares = np.array(self.votes) / max(self.votes)
        ballots = [verdicts(problem, member, rows) for member in self.members]

        def rounded(bits: int) -> tuple[float, ...]:
            return tuple(np.round(shares * ((1 << bits) - 1)))

        def loss(bits: int) -> float:
            wrong = _winners(ballots, rounded(bits), problem.classes) != problem.labels[rows]
            return float(problem.weights[rows] @ wrong + bit_price * bits)

        best = min(range(1, _MOST_VOTE_BITS + 1), key=loss)
        return Committee(self.kind, self.members, rounded(best))


def _winners(ballots: Sequence[Indices], votes: Sequence[float], classes: int) -> Indices:
    """Each row's class with the most votes. A ballot is one member's class for every row."""
    tally = np.zeros((len(ballots[0]), classes))
    for ballot, weight in zip(ballots, votes, strict=True):
        tally[np.arange(len(ballot)), ballot] += weight
    return np.asarray(tally.argmax(axis=1), dtype=np.int32)

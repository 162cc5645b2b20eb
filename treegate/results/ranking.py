"""Features in order of merit, and the file that keeps them to be used again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from treegate.flows.splits import Split
from treegate.hwgen.host.folder import OwnFile
from treegate.keywords import File
from treegate.rank.base import check_size
from treegate.records import Record

FORMAT = 1
# Far above any ranking, so that a flow file given by mistake is not read whole.
MOST_BYTES = 2**28


@dataclass(frozen=True)
class Ranking(Record):
    """Features in order of merit, judged on training flows alone."""

    features: tuple[str, ...]
    """Every eligible feature, best first."""
    k: int
    auto_k: int | None
    """The fewest features that are as good as any; None if the search ended before that."""
    method: str
    required: tuple[str, ...]
    scores: Mapping[str, float]
    """The method's own score, higher for a better feature. Dropped features have none."""
    sets: Mapping[int, tuple[str, ...]]
    """The best set of each size that was searched."""
    accuracy: Mapping[int, float]
    """The cross-validated accuracy of each of those sets."""
    ranks: Mapping[str, Mapping[str, float]]
    """For the ensemble: each classifier's rank of each feature, from 1."""
    correlation: Mapping[str, Mapping[str, float]]
    dropped: Mapping[str, str]
    """Why a filter ranked a feature last."""
    left_out: Mapping[str, str]
    """Why a column was not eligible."""
    label: str
    classes: tuple[str, ...]
    seed: int
    training_flows: int
    test_flows: int
    split: Split | None = None
    """How the test flows were held out. None stands for a random tenth, or for test files."""
    flows: int | None = None
    """All labelled flows. A split by time may leave some on neither side."""
    folds: int = 1
    chosen: Mapping[str, int] = field(default_factory=dict)
    """In how many of those folds each feature was among the best. The rest is the first fold's."""

    def top(self, k: int | Literal["auto"]) -> tuple[str, ...]:
        """The best `k` features. Past the sizes in `sets`, they are only roughly ordered."""
        if k == "auto":
            k = self.auto_k or max(self.sets)
        check_size(k, len(self.features), len(self.required))
        return self.sets.get(k, self.features[:k])

    def shown(self) -> dict[str, Any]:
        """Without the optional fields that say nothing, so that a file reads back as it was."""
        unsaid: dict[str, Any] = {"split": None, "flows": None, "folds": 1, "chosen": {}}
        return {"format": FORMAT} | {
            name: value
            for name, value in vars(self).items()
            if name not in unsaid or value != unsaid[name]
        }

    def save(self, path: File) -> None:
        """Write JSON, whole or not at all. An existing file is replaced only if it is a ranking."""
        text = f"{json.dumps(self.to_dict(), indent=1)}\n"
        OwnFile("a ranking", _is_ranking).write(Path(path), text.encode())

    @classmethod
    def load(cls, path: File) -> Self:
        """Read what `save` wrote."""
        try:
            with Path(path).open("rb") as file:
                saved = msgspec.convert(json.loads(file.read(MOST_BYTES)), dict[str, Any])
            if saved.get("format") != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            ranking = msgspec.convert(saved, cls, str_keys=True)
            ranking._check()
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            cause = str(error).replace("`", "")
            raise ValueError(f"{path} is not a ranking that treegate saved: {cause}") from None
        return ranking

    def _check(self) -> None:
        known = set(self.features)
        sets_fit = all(len(known.intersection(names)) == k for k, names in self.sets.items())
        if len(known) < len(self.features) or not sets_fit:
            raise ValueError("its features and its sets disagree")
        if self.top(self.k) != self.features[: self.k] or not self.top("auto"):
            raise ValueError("its order and its sets disagree")


def _is_ranking(path: Path) -> bool:
    try:
        Ranking.load(path)
    except ValueError:
        return False
    return True

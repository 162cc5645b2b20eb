"""What every importer gives."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from treegate.hwgen.importers.derived import Derived, Lookup, Replace
from treegate.hwgen.model.sets import SetTest
from treegate.hwgen.model.tree import LEAF, Tree, check_tree

# For a column that the model drops. Every step that takes numbers takes this one.
_ANY_NUMBER = 1.0


class Member(NamedTuple):
    """One of a model's trees. The nodes in `sets` have those tests in place of their thresholds."""

    tree: Tree
    sets: Mapping[int, SetTest]

    def test(self, node: int) -> SetTest:
        return self.sets.get(node) or SetTest.of_threshold(float(self.tree.threshold[node]))


@dataclass(frozen=True)
class RawColumn:
    """A raw column that reaches the trees. `steps` are all those that name its values.

    If it `is_categorical`, all values that they do not name are alike to the model.
    """

    steps: tuple[Replace | Lookup, ...]
    is_categorical: bool

    @cached_property
    def named(self) -> list[Any]:
        """The words, numbers and gaps that the model treats in a way of their own."""
        keys = (step.keys if isinstance(step, Lookup) else [step.old] for step in self.steps)
        return list(dict.fromkeys(key for some in keys for key in some))

    @property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.named)


@dataclass(frozen=True)
class Imported:
    """A user's model. A class's score is its `base` plus its share in each member's leaf.

    The model takes `features` raw columns, and its trees test `columns`, which are made from them.
    `predict` is the library's own: it takes `table(...)`, and gives labels out of `classes`.
    `tests_float64` says that the trees compare values as they are, not rounded to float32.
    `examples` holds a value for each raw column of which the model does not take just any number.
    """

    members: Sequence[Member]
    base: NDArray[np.float64]
    classes: NDArray[Any]
    features: int
    names: Sequence[str] | None
    columns: Sequence[Derived]
    predict: Callable[[Any], ArrayLike]
    last_wins_ties: bool = False
    tests_float64: bool = False
    examples: Mapping[int, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.members:
            raise ValueError("the model has no trees")
        for member in self.members:
            check_tree(member.tree, len(self.columns), len(self.classes))

    @cached_property
    def sources(self) -> dict[int, RawColumn]:
        """The raw columns that reach the trees, by number and in order. Each gets a port."""
        steps: dict[int, dict[Replace | Lookup, None]] = {}
        ordered = set()
        for column in self.columns:
            steps.setdefault(column.source, {}).update(dict.fromkeys(column.naming_steps))
            if not any(isinstance(step, Lookup) for step in column.naming_steps):
                ordered.add(column.source)
        return {n: RawColumn(tuple(steps[n]), n not in ordered) for n in sorted(steps)}

    def table(self, values: Mapping[int, NDArray[Any]], length: int) -> Any:
        """Flows as the library takes them, from the `values` of raw columns by number.

        A column that is not given gets a stand-in.
        """
        columns: dict[int, Any] = {}
        for number in range(self.features):
            if (column := values.get(number)) is None:
                example = self.examples.get(number, _ANY_NUMBER)
                column = np.full(length, example, object if isinstance(example, str) else float)
            columns[number] = pd.Series(column, dtype=column.dtype)
        needs_pandas = self.names is not None
        for number, source in self.sources.items():
            for step in source.steps[:1]:
                if isinstance(step, Lookup) and step.in_pandas:
                    codes = np.nan_to_num(step.apply(columns[number].to_numpy()), nan=-1)
                    columns[number] = pd.Categorical.from_codes(
                        codes.astype(int), pd.Index(step.keys)
                    )
                    needs_pandas = True
        frame = pd.DataFrame(columns)
        if self.names is not None:
            frame.columns = pd.Index(self.names)
        return frame if needs_pandas else np.ascontiguousarray(frame.to_numpy())

    def verdicts(self, values: Mapping[int, NDArray[Any]]) -> NDArray[np.intp]:
        """The original's own verdicts, as indices into `classes`, on raw columns by number."""
        table = self.table(values, max(map(len, values.values())))
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                labels = np.asarray(self.predict(table)).ravel()
        except Exception as error:  # each library has exceptions of its own
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(f"the model itself has no verdict for the data: {cause}") from error
        indices = pd.Index(self.classes).get_indexer(pd.Index(labels))
        if len(indices) != len(table) or (indices < 0).any():
            raise ValueError("the model does not give each flow one of its classes")
        return np.asarray(indices, dtype=np.intp)


def renumbered(
    left: ArrayLike,
    right: ArrayLike,
    feature: ArrayLike,
    threshold: ArrayLike,
    missing_left: ArrayLike,
    shares: NDArray[np.float64],
    sets: Mapping[int, SetTest] = {},
) -> Member:
    """The tree below node 0. Libraries number nodes in their own ways, and may keep pruned ones."""
    left, right = np.asarray(left, dtype=np.intp), np.asarray(right, dtype=np.intp)
    order = [0]
    for node in order:
        if left[node] != LEAF and len(order) <= len(left):
            order += [left[node], right[node]]
    number = np.zeros(len(left), dtype=np.intp)
    number[order] = np.arange(len(order))
    is_leaf = left[order] == LEAF
    tree = Tree(
        left=np.where(is_leaf, LEAF, number[left[order]]),
        right=np.where(is_leaf, LEAF, number[right[order]]),
        feature=np.asarray(feature, dtype=np.intp)[order],
        threshold=np.asarray(threshold, dtype=np.float64)[order],
        missing_left=np.asarray(missing_left, dtype=bool)[order],
        shares=np.where(is_leaf[:, np.newaxis], shares[order], 0),
        weight=np.ones(len(order)),
    )
    return Member(tree, {new: sets[old] for new, old in enumerate(order) if old in sets})


def margin_shares(value: ArrayLike, column: int, columns: int) -> NDArray[np.float64]:
    """Shares for nodes that add to one of `columns` margins. A lone one is the second class's."""
    value = np.asarray(value, dtype=np.float64)
    shares = np.zeros((len(value), max(columns, 2)))
    shares[:, 1 if columns == 1 else column] = value
    return shares


def base_scores(margins: ArrayLike) -> NDArray[np.float64]:
    """Starting margins as a score for each class."""
    base = np.asarray(margins, dtype=np.float64).ravel()
    return np.append(0.0, base) if len(base) == 1 else base


def class_of(outputs: NDArray[np.floating]) -> NDArray[np.intp]:
    """The class that a booster's margins stand for."""
    outputs = outputs.reshape(len(outputs), -1)
    winner = outputs[:, 0] > 0 if outputs.shape[1] == 1 else outputs.argmax(axis=1)
    return np.asarray(winner, dtype=np.intp)


def unsupported(what: str) -> ValueError:
    """The error for a model that uses `what`, such as "linear leaves"."""
    return ValueError(f"the model uses {what}, which treegate does not support")

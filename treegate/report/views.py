"""Results laid out as the rows and cells that a page shows."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.tree import LEAF
from treegate.results.cost import Cost
from treegate.results.scores import Scores

MOST_CLASSES, MOST_NODES, _MOST_LEVELS = 40, 1_000, 40


@dataclass
class Branch:
    """A test with its `yes` and `no`, or with no children a verdict or a subtree left out."""

    text: str
    flows: float
    children: list[Branch] = field(default_factory=list)


def features(design: Design, cost: Cost | None) -> list[dict[str, Any]]:
    """Each port, with its tests and, for one tree's network, its estimated share of the LUTs."""
    ports = design.interface.inputs
    shares = design.engine.feature_shares(cost.lut_size) if cost else None
    known = list(shares) if shares is not None and shares.any() else [None] * len(ports)
    rows = zip(ports, design.tests, known, strict=True)
    return [{"port": port, "tests": tests, "share": share} for port, tests, share in rows]


def confusion(scores: Scores) -> dict[str, Any]:
    """The classes with the most test flows, and for each its count and share of every verdict."""
    shown = sorted(np.argsort(-np.array(scores.support), kind="stable")[:MOST_CLASSES])
    names = [*scores.classes, "(not in training)"]
    rows = []
    for truth in [*shown, -1] if scores.confusion[-1].any() else shown:
        counts = scores.confusion[truth]
        cells = [(counts[verdict], counts[verdict] / max(counts.sum(), 1)) for verdict in shown]
        rows.append((names[truth], cells))
    return {"classes": [names[index] for index in shown], "rows": rows}


def outline(design: Design) -> Branch:
    """The top of a single tree, as far as a page can hold it."""
    tree, interface = design.trees[0], design.interface
    verdicts, root = tree.verdict, Branch("", tree.weight[0])
    pending, nodes = deque([(0, 0, root)]), 1
    while pending:
        node, level, branch = pending.popleft()
        if tree.left[node] == LEAF:
            branch.text = f"→ {interface.classes[verdicts[node]]}"
        elif nodes >= MOST_NODES or level >= _MOST_LEVELS:
            branch.text = "… more tests"
        else:
            port = interface.inputs[tree.feature[node]]
            branch.text = port.test_text(float(tree.threshold[node]), tree.missing_left[node])
            for child in (tree.left[node], tree.right[node]):
                branch.children.append(Branch("", tree.weight[child]))
                pending.append((child, level + 1, branch.children[-1]))
            nodes += 2
    return root

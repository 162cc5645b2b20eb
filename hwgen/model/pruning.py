"""Cutting a tree down to the levels and nodes that a core has."""

from dataclasses import replace

import numpy as np

from treegate.hwgen.model.tree import LEAF, Tree


def pruned(tree: Tree, levels: int, level_nodes: int) -> Tree:
    """Where a level is too wide, the tests whose subtrees save the fewest errors become leaves."""
    errors = tree.weight * (1 - tree.shares.max(axis=1))
    rows = [np.array([0])]
    for _ in range(levels):
        tests = rows[-1][tree.left[rows[-1]] != LEAF]
        rows.append(np.concatenate([tree.left[tests], tree.right[tests]]))
    errors_below = errors.copy()
    for row in reversed(rows[:-1]):
        tests = row[tree.left[row] != LEAF]
        errors_below[tests] = errors_below[tree.left[tests]] + errors_below[tree.right[tests]]

    kept, stays_test = np.zeros((2, len(errors)), dtype=bool)
    row = np.array([0])
    kept[row] = True
    for _ in range(levels):
        tests = row[tree.left[row] != LEAF]
        tests = tests[np.argsort((errors_below - errors)[tests], kind="stable")[:level_nodes]]
        row = np.concatenate([tree.left[tests], tree.right[tests]])
        stays_test[tests] = kept[row] = True

    number = np.cumsum(kept) - 1
    left, right = (np.where(stays_test, number[side], LEAF) for side in (tree.left, tree.right))
    whole = replace(tree, left=left, right=right)
    return Tree(**{name: values[kept] for name, values in vars(whole).items()})

import numpy as np
import pytest

from treegate import LutTreeClassifier
from treegate.hwgen.fit import folds
from treegate.hwgen.fit.binning import bin_rows
from treegate.hwgen.fit.committee import Committee
from treegate.hwgen.fit.kernels import count_uses, subtree_ends, verdicts
from treegate.hwgen.fit.search import ONE_LEAF, all_rows, estimated_luts, improve, trim


def diagonal(rows=3000):
    """Classes that every further leaf tells apart a little better."""
    X = np.random.default_rng(0).integers(0, 256, (rows, 2)).astype(np.float32)
    return X, (X.sum(axis=1) > 256).astype(np.intp)


def leaves(trees):
    return sum(tree.leaves for tree in trees)


def grown(X, y):
    problem = bin_rows(X, y, np.ones(len(y)), 2).problem
    nowhere = count_uses(problem, ONE_LEAF)
    return problem, improve(problem, ONE_LEAF, 1.0, 0, np.random.default_rng(0), nowhere)


def errors(problem, nodes):
    return problem.weights[verdicts(problem, nodes, all_rows(problem)) != problem.labels].sum()


def test_trimming_takes_the_test_that_gains_least():
    x = np.repeat([0, 8, 16, 24], [100, 100, 100, 3]).astype(np.float32)[:, np.newaxis]
    problem, nodes = grown(x, np.repeat([0, 1, 0, 1], [100, 100, 100, 3]))
    trimmed = trim(problem, nodes, 0.1)
    assert (errors(problem, nodes), errors(problem, trimmed)) == (0, 3)
    assert len(trimmed) == len(nodes) - 2


def test_trimming_gives_ever_smaller_whole_trees():
    problem, nodes = grown(*diagonal())
    assert len(nodes) > 40
    while len(nodes) > 1:
        size, nodes = estimated_luts(problem, nodes), trim(problem, nodes, 3)
        assert subtree_ends(nodes)[0] == len(nodes)
        assert estimated_luts(problem, nodes) < size


@pytest.mark.parametrize("budget", [5, 11, 18])
def test_a_budget_is_filled_with_two_slow_counts(budget):
    counted = []

    def count(trees):
        counted.append(leaves(trees))
        return counted[-1]

    lean = LutTreeClassifier(max_luts=budget, count_luts=count, map_luts=leaves, effort=0.1)
    assert lean.fit(*diagonal()).model_.get_n_leaves() == budget
    assert len(counted) <= 2


def test_the_slow_count_decides_where_the_quick_one_is_far_off():
    counts = {"count_luts": lambda trees: 2 * leaves(trees) + 5, "map_luts": leaves}
    lean = LutTreeClassifier(max_luts=25, effort=0.1, **counts).fit(*diagonal())
    assert 9 <= lean.model_.get_n_leaves() <= 10


def test_boosted_votes_take_only_the_bits_that_pay():
    X, _ = diagonal()
    problem = bin_rows(X, (X.sum(axis=1) // 64).astype(np.intp), np.ones(len(X)), 8).problem
    start, random = Committee.of_leaves("boosted", 5), np.random.default_rng(0)
    dear = start.improved(problem, 20.0, 0, random)
    assert dear.tests_anything and max(dear.votes) == 1


def test_a_budget_holds_where_the_search_sees_only_a_sample(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_ROWS", 600)
    monkeypatch.setattr(folds, "_FLOWS_KEPT_PER_SUBCLASS", 10)
    lean = LutTreeClassifier(max_luts=14, count_luts=leaves, map_luts=leaves, effort=0.1)
    assert 11 <= lean.fit(*diagonal()).model_.get_n_leaves() <= 14


@pytest.mark.parametrize(("price", "votes"), [(1.0, (2, 3)), (100.0, (1, 1))])
def test_a_further_bit_of_the_votes_is_bought_only_below_what_it_gains(price, votes):
    # With one bit the two leaves tie, so class 0 wins and 80 more flows are wrong.
    y = np.repeat([0, 1], [10, 90])
    problem = bin_rows(np.zeros((100, 1), np.float32), y, np.ones(100), 2).problem
    two_leaves = tuple(np.array([~label], np.int32) for label in (0, 1))
    committee = Committee("boosted", two_leaves, (0.6, 1.0))
    assert committee._with_whole_votes(problem, all_rows(problem), price).votes == votes

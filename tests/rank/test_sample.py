import numpy as np

from treegate.rank.sample import Sample


def test_equal_rows_merge_and_are_dealt_evenly():
    X = np.array([[1.0], [np.nan], [1.0], [np.nan], [1.0]] * 4)
    sample = Sample.group(X, np.array([0, 0, 0, 0, 1] * 4), np.ones(20), 0)
    assert sample.count.tolist() == [8, 8, 4]
    assert sample.counts.tolist() == [[2, 2, 1]] * 4
    assert sample.filled.ravel().tolist() == [1, 0, 1]


def test_a_class_weight_does_not_put_one_flow_in_several_folds():
    y = np.arange(40) % 2
    sample = Sample.group(np.arange(40.0)[:, None], y, np.array([100.0, 1.0])[y], 0)
    assert (np.count_nonzero(sample.weights, axis=0) == 1).all()
    assert sample.weights.sum(axis=1).tolist() == [505] * 4


def test_a_draw_is_the_flows_themselves_or_a_share_with_every_class(rows):
    X, y = rows
    y[0] = 3
    sample = Sample.group(X[:, [1]], y, np.ones(600), 0)
    np.testing.assert_array_equal(np.bincount(sample.draw(sample.weight, 600, 0)), sample.count)
    few = np.bincount(sample.y[sample.draw(sample.weight, 60, 0)])
    assert few[3] == 1
    np.testing.assert_allclose(few, np.bincount(y) / 10, atol=1)

import numpy as np
import pytest
from sklearn.feature_selection import chi2, f_classif

from treegate.rank import UnivariateSelector


@pytest.mark.parametrize(("name", "statistic"), [("chi2", chi2), ("anova", f_classif)])
def test_scores_equal_scikit_learns(name, statistic, rows):
    X, y = rows[0][:, :5], rows[1]
    selector = UnivariateSelector(statistic=name).fit(X, y)
    np.testing.assert_allclose(selector.scores_, statistic(X, y)[0])


@pytest.mark.parametrize("name", ["chi2", "anova", "mutual-info"])
def test_the_papers_rule_goes_down_to_the_smallest_set_with_the_best_auc(name, rows):
    selector = UnivariateSelector(statistic=name, k="paper").fit(rows[0] - 10, rows[1])
    assert selector.get_support(indices=True).tolist() == [1, 2, 4]

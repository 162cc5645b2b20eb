import numpy as np
import pytest
from sklearn.feature_selection import RFE
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from treegate.rank import EliminationSelector, elimination
from treegate.rank.validation import roc_auc


def test_orders_as_scikit_learns_rfe_and_keeps_the_best_auc():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (2000, 5))
    y = X[:, 3] | (X[:, 0] & (X[:, 1] | X[:, 0] & (random.random(2000) < 0.3)))
    selector = EliminationSelector(k="paper").fit(X, y)
    peer = RFE(DecisionTreeClassifier(random_state=0), n_features_to_select=1).fit(X, y)
    assert selector.order_[:3].tolist() == np.argsort(peer.ranking_)[:3].tolist()
    assert selector.auc_[selector.k_] == max(selector.auc_.values()) > selector.auc_[1]


def test_each_step_averages_its_fits_on_one_set_of_features(monkeypatch):
    sizes, judge = [], elimination._judge

    def spy(name, fit, held, seed):
        sizes.append(fit[0].shape[1])
        return judge(name, fit, held, seed)

    monkeypatch.setattr(elimination, "_judge", spy)
    X = np.random.default_rng(0).integers(0, 2, (200, 3))
    EliminationSelector(k=1).fit(X, X[:, 1])
    assert sizes == [3] * 10 + [2] * 10 + [1] * 10


@pytest.mark.parametrize("classes", [2, 4])
def test_the_auc_is_that_of_hard_verdicts(classes):
    random = np.random.default_rng(0)
    y, weight = random.integers(0, classes, 300), random.random(300)
    verdicts = np.where(random.random(300) < 0.5, y, random.integers(0, classes, 300))
    areas = [roc_auc_score(y == c, verdicts == c, sample_weight=weight) for c in range(classes)]
    assert roc_auc(y, verdicts, weight) == pytest.approx(np.mean(areas))

import numpy as np
from sklearn.feature_selection import RFE
from sklearn.tree import DecisionTreeClassifier

from treegate.rank import EliminationSelector


def test_orders_as_scikit_learns_rfe_and_keeps_the_best_auc():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (2000, 5))
    y = X[:, 3] | (X[:, 0] & (X[:, 1] | X[:, 0] & (random.random(2000) < 0.3)))
    selector = EliminationSelector(k="paper").fit(X, y)
    peer = RFE(DecisionTreeClassifier(random_state=0), n_features_to_select=1).fit(X, y)
    assert selector.order_[:3].tolist() == np.argsort(peer.ranking_)[:3].tolist()
    assert selector.auc_[selector.k_] == max(selector.auc_.values()) > selector.auc_[1]

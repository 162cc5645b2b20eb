import numpy as np
import pytest


@pytest.fixture
def rows():
    """Three classes, decided by columns 1 and 4. Column 2 copies 1, and 5 is constant."""
    X = np.random.default_rng(0).integers(0, 20, (600, 6)).astype(float)
    X[:, 2], X[:, 5] = X[:, 1], 7
    return X, np.where(X[:, 1] > 9, 2, X[:, 4] > 9)

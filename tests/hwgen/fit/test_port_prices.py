import numpy as np
import pytest

from treegate import LutTreeClassifier


@pytest.mark.parametrize("narrow", [0, 1])
def test_of_two_equal_features_the_one_with_the_narrower_port_is_read(narrow):
    values = np.arange(200.0) % 50
    widths = [6, 32] if narrow == 0 else [32, 6]
    lean = LutTreeClassifier(widths=widths, effort=0.1).fit(np.c_[values, values], values > 15)
    assert lean.model_.tree_.feature.tolist()[0] == narrow
    assert lean.score(np.c_[values, values], values > 15) == 1

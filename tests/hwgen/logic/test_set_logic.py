import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from support.logic import run_logic
from treegate.hwgen.logic.network import map_logic
from treegate.hwgen.model.integer import on_ports
from treegate.hwgen.model.ports import IntegerInput
from treegate.hwgen.model.sets import SetTest, lower_sets
from treegate.hwgen.model.tree import LEAF, from_sklearn, to_sklearn


def test_any_set_of_64_codes_is_one_lut():
    members = np.random.default_rng(0).random(64) < 0.5
    codes = np.arange(64.0)[:, np.newaxis]
    tree = from_sklearn(DecisionTreeClassifier().fit(codes, members))
    logic = map_logic(on_ports((tree,), (IntegerInput("code", "code", 6),)))
    assert len(logic.luts) == 1
    assert np.array_equal(run_logic(logic, codes), members)


@pytest.mark.parametrize("seed", range(12))
def test_logic_with_sets_equals_the_tree_on_every_word(seed):
    random = np.random.default_rng(seed)
    signed, flag = bool(seed % 2), "gap" if seed % 3 else None
    ports = (
        IntegerInput("a", "a", 3),
        IntegerInput("b", "b", 5 + seed % 4, signed, missing_port=flag),
    )
    values = [np.arange(port.ends[0], port.ends[1] + 1.0) for port in ports]
    values[1] = np.append(values[1], [np.nan] * bool(flag))
    rows = np.stack(np.meshgrid(*values), axis=-1).reshape(-1, 2)
    fitted = DecisionTreeClassifier(max_depth=4, random_state=0)
    tree = from_sklearn(fitted.fit(rows, random.integers(0, 3, len(rows))))
    sets = {
        node: SetTest.of_codes(random.random(16 if tree.feature[node] else 8) < random.random())
        for node in np.flatnonzero(tree.left != LEAF).tolist()[::2]
    }
    lowered = lower_sets(tree, sets, [False, bool(flag)])
    given = run_logic(map_logic(on_ports((lowered,), ports)), rows, range(3))
    assert np.array_equal(given, to_sklearn(lowered, np.arange(3), 2).predict(rows))

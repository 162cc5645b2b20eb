import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from treegate import flows
from treegate.flows.tables import first_table
from treegate.options import ReadOptions


def test_it_is_seeded():
    pd.testing.assert_frame_equal(flows.synthetic(50, 3), flows.synthetic(50, 3))
    assert not flows.synthetic(50, 3).equals(flows.synthetic(50, 4))
    assert flows.synthetic(0).shape == (0, 45)


def test_it_is_netflow_with_repeats_and_heavy_tails():
    traffic = flows.synthetic(20_000)
    found = flows.inspect(traffic)
    assert (found.layout, len(found.classes)) == ("NetFlow v2", 7)
    assert 0.05 < found.repeats / found.rows < 0.5
    assert traffic["IN_BYTES"].max() > 100 * traffic["IN_BYTES"].median()
    table = first_table(traffic, ReadOptions())
    widths = {name: width for name in traffic if (width := table.field(name).width)}
    assert widths
    for name, width in widths.items():
        assert traffic[name].between(0, 2**width - 1).all(), name


def test_its_classes_can_be_learned_but_overlap():
    dataset = flows.load(flows.synthetic(10_000))
    rows, tested = dataset.sample(), pd.concat(dataset.held_out(dataset.features))
    tree = DecisionTreeClassifier(random_state=0).fit(rows.X, dataset.classes[rows.y])
    assert 0.85 < tree.score(tested.iloc[:, :-1].to_numpy(), tested["Attack"]) < 0.99

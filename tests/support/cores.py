"""Small designs and bundles for the tests of verification and the hand-off files."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from treegate.hwgen.bundle.store import write_bundle
from treegate.hwgen.compile import compile_model
from treegate.hwgen.importers.folding import fold
from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.model.ensemble import model_of
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.model.tree import LEAF, Tree, to_sklearn
from treegate.stages.check import bundle_extras

FIGURES = {
    "target": "xc7",
    "luts": 12,
    "flip_flops": 34,
    "block_rams": 0,
    "leaves": 5,
    "depth": 3,
    "saturating": [],
}
SERVICES = ("dns", 'a|b*/"??/\n<i>', "=1+1", "café")


def bundle(folder, design, **figures):
    figures = FIGURES | figures
    write_bundle(folder, design, figures, bundle_extras(design, figures))
    return folder


@cache
def stairs(first=99, **hardware):
    """`low` up to a ttl of `first`; above it, `mid` up to 999 bytes and then `high`."""
    rows = [[first, 0], [first, 5000], [first + 1, 999], [first + 1, 1000], [first, 999]]
    model = DecisionTreeClassifier(random_state=0).fit(rows, ["low", "low", "mid", "high", "low"])
    columns = [
        Column("ttl", "integer", 0, 255, width=8),
        Column("bytes", "integer", 0, 9, width=16),
    ]
    return compile_model(model, columns, **hardware)


def mixed_flows(count, seed):
    """Raw flows with every kind of feature; the seeds past 0 go outside the ports' ranges."""
    random = np.random.default_rng(seed)
    wide = 1 + 3 * (seed > 0)
    flows = pd.DataFrame(
        {
            "reg": random.integers(-100 * wide, 100 * wide, count).astype(float),
            " Flow Bytes/s": random.integers(0, 64 * wide, count) / 8 - 3 * wide,
            "tiny": random.choice(
                [-0.75, 0.75, 0.0, -0.0, 1e-45, np.inf][: 2 + 4 * (seed > 0)], count
            ),
            "service": random.choice([*SERVICES, "other"][: 4 + (seed > 0)], count),
            "big": np.floor(2.0 ** random.uniform(20, 62, count)),
        }
    )
    flows.loc[random.random(count) < 0.2, " Flow Bytes/s"] = np.nan
    flows.loc[random.random(count) < 0.1, "reg"] = np.nan
    return flows


@cache
def mixed(leaves=40, seed=0, trees=1, **hardware):
    """Signed, fixed-point, float32, category and 64-bit ports, and two missing flags."""
    flows = mixed_flows(300, 0)
    rows = flows.assign(service=flows["service"].map(SERVICES.index)).to_numpy()
    random = np.random.default_rng(seed)
    labels = np.array(["ok", "a*/b", "scan"])[(random.integers(0, 2, 300) + (rows[:, 2] > 0)) % 3]
    model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(rows, labels)
    columns = [
        Column("reg", "integer", -100, 99, gaps=True, width="data"),
        Column(" Flow Bytes/s", "real", -3, 5, gaps=True),
        Column("tiny", "real", -0.75, 0.75),
        Column("service", "category", 0, 3, categories=SERVICES),
        Column("big", "integer", 0, 2.0**62),
    ]
    if trees > 1:
        forest = RandomForestClassifier(trees, max_leaf_nodes=leaves, random_state=0)
        imported = import_model(forest.fit(rows, labels))
        wanted = imported.verdicts(dict(enumerate(rows.T)))
        cheap = fold(imported, columns, {}).for_hardware(rows, wanted, cheap=True)
        model = model_of(cheap, imported.classes, 5)
    return compile_model(model, columns, **hardware)


@cache
def chain(depth):
    """Each test has a leaf on its left, and the classes take turns."""
    nodes = np.arange(2 * depth + 1)
    is_test = (nodes % 2 == 0) & (nodes < 2 * depth)
    tree = Tree(
        left=np.where(is_test, nodes + 1, LEAF),
        right=np.where(is_test, nodes + 2, LEAF),
        feature=nodes // 2 % 2,
        threshold=nodes + 0.5,
        missing_left=np.zeros(len(nodes), dtype=bool),
        shares=np.eye(3)[nodes // 2 % 3],
        weight=np.ones(len(nodes)),
    )
    columns = [Column(name, "integer", 0, 2 * depth, width="data") for name in "ab"]
    return compile_model(to_sklearn(tree, np.arange(3), 2), columns)

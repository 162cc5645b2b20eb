"""What users' models become: their leaves as plain thresholds, and the check for scaled values.

    python bench/importing.py DATA

DATA is a folder with unsw_nb15.csv.gz and netflow_v2.csv.gz. Each model is fitted on 15,000 flows,
and is compared with treegate's trees on those and on 15,000 others.
"""

import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from xgboost import XGBClassifier

from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.model.ensemble import model_of
from treegate.hwgen.model.ports import category_codes
from treegate.options import GenerateOptions
from treegate.stages.adopt import translate

FLOWS = 15_000
# The file, its labels of two classes and of many, its categories, and its other features.
TASKS = [
    (
        "unsw_nb15.csv.gz",
        ("label", "attack_cat"),
        ["proto", "service", "state"],
        ["sbytes", "dbytes", "sttl", "smean", "ct_srv_dst", "dur", "rate", "tcprtt"],
    ),
    (
        "netflow_v2.csv.gz",
        ("Label", "Attack"),
        ["PROTOCOL", "TCP_FLAGS", "L4_DST_PORT"],
        ["IN_BYTES", "OUT_BYTES", "IN_PKTS", "MIN_TTL", "TCP_WIN_MAX_IN"],
    ),
]


def translated(model, flows):
    return translate(import_model(model), GenerateOptions(model, flows, "unused"))


def verdicts(found, flows):
    rows = [
        category_codes(c.categories, flows[c.name].astype(str)) if c.categories else flows[c.name]
        for c in found.columns
    ]
    return model_of(found.trees, np.arange(2), len(rows)).predict(np.column_stack(rows))


def growth(train, fresh, label, categories, numbers):
    features = categories + numbers
    types = {name: train[name].astype("category").dtype for name in categories}
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), categories), remainder=StandardScaler()
    )
    small = {"max_leaf_nodes": 64, "random_state": 0}
    models = {
        "one-hot tree": make_pipeline(encoder, DecisionTreeClassifier(**small)),
        "categorical tree": DecisionTreeClassifier(categorical_features=categories[:2], **small),
        "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1),
        "XGBoost": XGBClassifier(n_jobs=1),
    }
    for name, model in models.items():
        columns = [*categories[:2], *numbers] if name == "categorical tree" else features

        def table(flows, name=name, columns=columns):
            return flows[columns] if name.endswith("tree") else flows[columns].astype(types)

        model.fit(table(train), train[label])
        own = sum(member.tree.leaves for member in import_model(model).members)
        found = translated(model, train)
        leaves = sum(tree.leaves for tree in found.trees)
        differ = (verdicts(found, fresh) != model.predict(table(fresh))).sum()
        print(f"  {name}: {own:,} leaves become {leaves:,}; {differ} other flows differ")


def scaled_or_honest(train, fresh, label, numbers):
    """Trees of three sizes on random sets of features, given raw flows."""
    random, refused, tried = np.random.default_rng(0), Counter(), Counter()

    def attempt(case, model, flows):
        tried[case] += 1
        try:
            translated(model, flows)
        except ValueError as error:
            refused[case] += "does not look like" in str(error)

    for leaves in (8, 64, None) * 6:
        chosen = list(random.choice(numbers, 3, replace=False))
        X, y = train[chosen], train[label]
        for scaler in (MinMaxScaler(), StandardScaler(), RobustScaler()):
            model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
            model.fit(scaler.fit_transform(X), y)
            attempt(f"fitted after {type(scaler).__name__}", model, fresh[chosen])
        for kind in (DecisionTreeClassifier, ExtraTreeClassifier):
            model = kind(max_leaf_nodes=leaves, random_state=0).fit(X, y)
            parts = [fresh.head(rows) for rows in (3, 15, 60, 500)]
            for part in parts + [flows for _, flows in fresh.groupby(label)]:
                attempt("honest, with few flows or one class", model, part[chosen])
    for case, count in tried.items():
        print(f"  {case}: {refused[case]} of {count} refused")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for file, (two_classes, many_classes), categories, numbers in TASKS:
        print(file)
        flows = pd.read_csv(Path(sys.argv[1]) / file).sample(2 * FLOWS, random_state=0)
        halves = flows[:FLOWS], flows[FLOWS:]
        growth(*halves, two_classes, categories, numbers)
        scaled_or_honest(*halves, many_classes, numbers)

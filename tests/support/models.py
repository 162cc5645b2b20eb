"""Users' models, and a check that treegate's trees equal them."""

import numpy as np
import pandas as pd

from treegate.hwgen.importers.loading import import_model
from treegate.hwgen.model.ensemble import model_of
from treegate.hwgen.model.ports import category_codes
from treegate.hwgen.model.quantize import thresholds_of
from treegate.options import GenerateOptions
from treegate.stages.adopt import translate

NUMBERS = ["pkts", "rate", "port"]
SERVICES = ["dns", "ftp", "http", "irc", "ntp", "smtp", "ssh", "tls", "é"]


def flows(classes=3, gaps=False, seed=0, rows=400):
    """Counts, real values, codes and text, each of which tells something of the label."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "pkts": random.integers(0, 40, rows) * random.integers(0, 4, rows),
            "rate": random.normal(size=rows).round(2) * (random.random(rows) < 0.8),
            "port": random.choice([0, 22, 53, 80, 443, 444], rows),
            "service": random.choice(SERVICES, rows, p=[0.12] * 8 + [0.04]),
        }
    )
    score = table.pkts / 40 + table.rate.abs() + random.random(rows) / 2
    score += table.port.isin([22, 80, 444]) + table.service.isin(SERVICES[::2])
    labels = score.to_numpy().astype(int) % classes
    for at, name in enumerate(table if gaps else ()):
        table[name] = table[name].mask((random.random(rows) < 0.2) & (labels == at % classes))
    return table, labels


def translated(model, table, **options):
    return translate(import_model(model), GenerateOptions(model, table, "unused", **options))


def verdicts(found, table):
    """The class index that the translated trees give each raw flow."""
    rows = [
        category_codes(c.categories, table[c.name].fillna("-"))
        if c.kind == "category"
        else table[c.name].to_numpy(dtype=float)
        for c in found.columns
    ]
    classes = np.arange(found.trees[0].shares.shape[1])
    return model_of(found.trees, classes, len(rows)).predict(np.stack(rows, axis=1))


def corners(found, table, unseen=True, rows=1500):
    """Flows that mix the table's values with those on both sides of every threshold, and with
    values that training did not have."""
    random, mixed = np.random.default_rng(1), {}
    for name in table:
        mixed[name] = random.choice(table[name].to_numpy(), rows)
    for at, column in enumerate(found.columns):
        edges = np.array([t for t in thresholds_of(at, found.trees) if abs(t) < 1e30])
        if column.kind == "category":
            values = np.array(["unseen"] if unseen else [], dtype=object)
        elif column.kind == "integer":
            values = np.floor(edges)[:, None] + [0, 1]
        else:
            near = edges.astype(np.float32)
            near = np.concatenate([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)])
            # The float32 that a value of the table's kind rounds to stands for that value.
            decimals = near.astype(float).round(2)
            values = np.where(decimals.astype(np.float32) == near, decimals, near)
        if values.size:
            drawn = random.choice(values.ravel(), rows)
            mixed[column.name] = np.where(random.random(rows) < 0.4, drawn, mixed[column.name])
    return pd.DataFrame(mixed)


def assert_equal(model, table, predict=None, unseen=True, **options):
    """`predict` gives the original's class indices on raw flows."""
    found, predict = translated(model, table, **options), predict or model.predict
    for rows in (table, corners(found, table, unseen)):
        assert np.array_equal(verdicts(found, rows), predict(rows))
    return found

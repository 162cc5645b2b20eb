"""Group equal training flows into weighted rows. DuckDB does it, out of core."""

import logging
import tempfile
from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treegate.flows import sampling
from treegate.flows.values import Rows

log = logging.getLogger(__name__)

MOST_CELLS = 40_000_000  # 320 MB of float64, which leaves room to fit a tree on it.
_SETTINGS: dict[str, str | bool] = {
    "memory_limit": "800MB",
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def group(
    batches: Iterator[list[NDArray[np.float64]]], features: int, flows: NDArray[np.int64], seed: int
) -> Rows:
    """Distinct rows in sorted order. A batch is the feature columns, then the class's index.

    `flows` counts each class. Columns go by position, so no user's text reaches the SQL.
    """
    names = [f"x{at}" for at in range(features)] + ["y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    stream = pa.RecordBatchReader.from_batches(
        schema, (pa.record_batch(batch, schema=schema) for batch in batches)
    )
    with (
        tempfile.TemporaryDirectory(prefix="treegate-") as folder,
        duckdb.connect(config={**_SETTINGS, "temp_directory": folder}) as database,
    ):
        database.execute(f"SET threads = {min(pa.cpu_count(), 4)}; SET enable_progress_bar = false")
        database.register("flows", stream)
        database.execute("CREATE TABLE groups AS SELECT *, count(*) AS n FROM flows GROUP BY ALL")
        distinct = len(database.table("groups"))
        limit = MOST_CELLS // (features + 2)
        steps = flows / sampling.quotas(flows, limit) if distinct > limit else np.ones(len(flows))
        # A row of n flows is kept with chance n / step and then stands for `step` of them. So
        # common rows all stay, and every sum of weights is right on average.
        columns = ", ".join(names)
        found = database.execute(
            f"""SELECT {columns}, greatest(n, step) AS weight
            FROM (SELECT *, ($steps::DOUBLE[])[y::INTEGER + 1] AS step FROM groups)
            WHERE n >= step * (hash(hash({columns}), $seed) / 2 ** 64)
            ORDER BY ALL""",
            {"steps": steps.tolist(), "seed": seed},
        ).fetchnumpy()
    y, weight = np.asarray(found["y"], np.intp), np.asarray(found["weight"], np.float64)
    X = np.empty((len(y), features))
    for at, name in enumerate(names[:-1]):
        X[:, at] = found.pop(name)
    if distinct > limit:
        log.warning(
            "the %s distinct training rows do not fit in memory; using a weighted sample of %s",
            f"{distinct:,}", f"{len(y):,}",
        )  # fmt: skip
    return Rows(X, y, weight)

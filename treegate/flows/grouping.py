"""Group equal training flows into weighted rows. DuckDB does it, out of core."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treegate.flows import sampling
from treegate.flows.values import Rows

log = logging.getLogger(__name__)

Batch = list[NDArray[np.float64]]

MOST_CELLS = 40_000_000  # 320 MB of float64, which leaves room to fit a tree on it.
_ROUNDS = 100  # Of correcting each class's stride, by which the rows kept meet its quota.
_SETTINGS: dict[str, str | bool] = {
    "memory_limit": "800MB",
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def group(batches: Iterator[Batch], features: int, seed: int) -> Rows:
    """Distinct rows in sorted order. A batch is the feature columns, then the class's index.

    Columns go by position, so no user's text reaches the SQL.
    """
    names = [f"x{at}" for at in range(features)] + ["y"]
    columns = ", ".join(names)
    with _database() as database:
        _count_rows(database, batches, names)
        sizes = database.execute(
            "SELECT y::BIGINT, n, count(*) FROM groups GROUP BY ALL ORDER BY ALL"
        )
        y, flows, rows = map(np.asarray, sizes.fetchnumpy().values())
        strides = _strides(y, flows, rows, MOST_CELLS // (features + 2))
        found = database.execute(
            f"""SELECT {columns}, greatest(n, stride) AS weight
            FROM (SELECT *, ($strides::DOUBLE[])[y::INTEGER + 1] AS stride FROM groups)
            WHERE n >= stride * (hash(hash({columns}), $seed::VARCHAR) / 2 ** 64)
            ORDER BY ALL""",
            {"strides": strides.tolist(), "seed": str(seed)},
        ).fetchnumpy()
    X = np.empty((len(found["y"]), features))
    for at, name in enumerate(names[:-1]):
        X[:, at] = found.pop(name)
    if len(X) < rows.sum():
        distinct, kept = f"{rows.sum():,}", f"{len(X):,}"
        log.warning("%s distinct training rows do not fit in memory; sampled %s", distinct, kept)
    return Rows(X, np.asarray(found["y"], np.intp), np.asarray(found["weight"], np.float64))


def _count_rows(
    database: duckdb.DuckDBPyConnection, batches: Iterator[Batch], names: list[str]
) -> None:
    """Make the table `groups`: each distinct row, with its number of flows as `n`."""
    schema = pa.schema([(name, pa.float64()) for name in names])
    failures: list[BaseException] = []

    def record_batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from (pa.record_batch(batch, schema=schema) for batch in batches)
        except (Exception, KeyboardInterrupt) as error:  # DuckDB would turn it into mere text.
            failures.append(error)

    # Given the reader itself, DuckDB would let Arrow's scanner read ahead without bound.
    reader = pa.RecordBatchReader.from_batches(schema, record_batches())
    database.register("flows", reader.__arrow_c_stream__())
    database.execute("CREATE TABLE groups AS SELECT *, count(*) AS n FROM flows GROUP BY ALL")
    if failures:
        raise failures[0]


def _strides(y: NDArray[Any], flows: NDArray[Any], rows: NDArray[Any], limit: int) -> NDArray[Any]:
    """Each class's stride, given that it has `rows[i]` distinct rows of `flows[i]` flows each.

    A row of n flows is kept with chance n / stride, and then stands for `stride` of them. So common
    rows all stay, and every sum of weights is right on average. A stride of 1 keeps everything.
    """
    quotas = sampling.quotas(np.bincount(y, rows).astype(np.int64), limit)
    strides = np.ones(len(quotas))
    for _ in range(_ROUNDS):
        kept = np.bincount(y, rows * np.minimum(1, flows / strides[y]))
        strides = np.maximum(1, strides * kept / np.maximum(quotas, 1))
    return strides


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    with (
        tempfile.TemporaryDirectory(prefix="treegate-") as folder,
        duckdb.connect(config={**_SETTINGS, "temp_directory": folder}) as database,
    ):
        database.execute(f"SET threads = {min(pa.cpu_count(), 4)}; SET enable_progress_bar = false")
        try:
            yield database
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).splitlines()[0]
            raise OSError(f"no room to group the flows; is TMPDIR's disk full? {cause}") from error
        except RuntimeError as error:  # How DuckDB reports Ctrl-C.
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            raise

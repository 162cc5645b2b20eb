"""Where parallel work runs. All of it goes through joblib, so this is the only switch."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

CONNECT_SECONDS = 10


@contextmanager
def workers(scheduler: str | None = None) -> Iterator[None]:
    """Use every local core, or the Dask cluster whose scheduler has that address.

    Results are the same either way. A cluster's workers need treegate installed.
    """
    if scheduler is None:
        with parallel_config(n_jobs=-1):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: run pip install distributed") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield

"""The one way that work is handed to joblib."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

Result = TypeVar("Result")


def run[Result](
    jobs: Iterable[Callable[[], Result]], prefer: Literal["threads", "processes"] = "threads"
) -> list[Result]:
    """Call the jobs on joblib's current backend, and give their results in order.

    Library warnings are silenced: a model that has not converged is expected while ranking.
    """
    # Left to itself, joblib forgets the configured number of jobs when it turns to threads.
    parallel = Parallel(n_jobs=effective_n_jobs(None), prefer=prefer, **ending_with_us())
    # A job carries its data inside. Dask would store a plain argument on one worker alone, and
    # could not run the job again after losing that worker.
    with warnings.catch_warnings(action="ignore"):
        return list(parallel(delayed(_quietly)(job) for job in jobs))


def ending_with_us() -> dict[str, Any]:
    """Options of `Parallel` for workers that end when this process is killed, not minutes later."""
    # A worker cannot ask for its parent's id, since the parent may have gone before it has started.
    return {"initializer": _end_with, "initargs": (os.getpid(),)}


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _quietly[Result](job: Callable[[], Result]) -> Result:
    with warnings.catch_warnings(action="ignore"):  # this may be another process
        return job()

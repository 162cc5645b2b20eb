"""The one way that work is handed to joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from joblib import Parallel, delayed, effective_n_jobs


def run[Result](
    jobs: Iterable[Callable[[], Result]], prefer: Literal["threads", "processes"] = "threads"
) -> list[Result]:
    """Call the jobs on joblib's current backend, and give their results in order.

    Library warnings are silenced: a model that has not converged is expected while ranking.
    """
    # A job carries its data inside. Dask would store a plain argument on one worker alone, and
    # could not run the job again after losing that worker.
    calls = (delayed(_quietly)(job) for job in jobs)
    with warnings.catch_warnings(action="ignore"):
        return list(results_of(calls, prefer=prefer, return_as="generator"))


def results_of(calls: Iterable[Any], **settings: Any) -> Iterator[Any]:
    """The results of joblib's `delayed` calls, with `settings` for its `Parallel`.

    The workers end when this process does, however it ends, and leave Ctrl-C to it.
    """
    # A worker cannot ask for its parent's id, since the parent may have gone before it has started.
    ending = {"initializer": _end_with, "initargs": (os.getpid(),)}
    # Left to itself, joblib forgets the configured number of jobs when it turns to threads.
    with Parallel(n_jobs=effective_n_jobs(None), **ending, **settings) as parallel:
        # Workers start here and inherit the mask. Without it, each prints a traceback on Ctrl-C.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            results = parallel(calls)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield from results


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _quietly[Result](job: Callable[[], Result]) -> Result:
    with warnings.catch_warnings(action="ignore"):  # this may be another process
        return job()

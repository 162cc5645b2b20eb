import signal
from functools import partial

import pytest
from joblib import parallel_config

from treegate.rank.jobs import run


@pytest.mark.slow
def test_workers_leave_ctrl_c_to_their_parent():
    blocked = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [])
    with parallel_config(n_jobs=2):
        in_workers = run([blocked, blocked], prefer="processes")
    assert all(signal.SIGINT in signals for signals in in_workers)
    assert signal.SIGINT not in blocked()

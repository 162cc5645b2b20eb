import logging
import os
import socket
import subprocess
import sys
import threading
from functools import partial

import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from joblib import cpu_count

from treegate.api import workers as parallel
from treegate.api.workers import workers
from treegate.flows import load, synthetic
from treegate.options import RankOptions
from treegate.rank.jobs import run
from treegate.stages.rank import rank_dataset

pytestmark = pytest.mark.slow


def test_local_workers_run_jobs_at_the_same_time():
    everyone = threading.Barrier(cpu_count())
    with workers():
        arrivals = run(partial(everyone.wait, 30) for _ in range(cpu_count()))
    assert sorted(arrivals) == list(range(cpu_count()))


def test_a_cluster_that_loses_a_worker_gives_the_same_ranking(tmp_path):
    dataset = load(synthetic(2000), label="Attack")
    expected = rank_dataset(dataset, 3, RankOptions())
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.register_plugin(dies_midway(tmp_path / "died"), name="dies")
        before = set(client.nthreads())
        with workers(cluster.scheduler_address):
            assert rank_dataset(dataset, 3, RankOptions()) == expected
        assert len(before - set(client.nthreads())) == 1


def dies_midway(marker):
    """A plugin that ends worker 0 without a word, as it starts its third task, once."""

    class Dies(WorkerPlugin):
        def setup(self, worker):
            self.tasks_left = 3 if worker.name == 0 and not marker.exists() else -1

        def transition(self, key, start, finish, **details):
            self.tasks_left -= finish == "executing"
            if self.tasks_left == 0:
                marker.touch()
                os._exit(1)

    return Dies()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), workers(address):
            pass


def test_says_how_to_install_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match="pip install distributed"), workers("unused"):
        pass


def test_workers_end_with_a_killed_parent():
    program = """
import os, joblib
from treegate.rank.jobs import run
with joblib.parallel_config(n_jobs=2):
    print(*set(run([os.getpid] * 4, "processes")), flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        assert parent.stdout.readline().split()
        parent.kill()
        # The workers hold the other end of the pipe for as long as they live.
        assert parent.communicate(timeout=60)[0] == b""


def test_workers_that_are_still_starting_end_with_it_too():
    program = """
import joblib, multiprocessing, os, threading, time
from treegate.rank.jobs import run
def die():
    while len(multiprocessing.active_children()) < 2:
        time.sleep(0.01)
    os._exit(9)
threading.Thread(target=die).start()
with joblib.parallel_config(n_jobs=2):
    run([lambda: time.sleep(5)] * 2, "processes")
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    assert subprocess.run([sys.executable, "-c", program], **pipes, timeout=60).returncode == 9

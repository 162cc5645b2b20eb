import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from treegate.hwgen.host.tools import ToolError, ToolTimeoutError, run_tool, together

SPAWNS = ["sh", "-c", "sleep 100 & echo $! > pid.new; mv pid.new pid; wait"]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def has_ended(folder):
    try:
        return " Z " in Path("/proc", (folder / "pid").read_text().strip(), "stat").read_text()
    except FileNotFoundError, ProcessLookupError:
        return (folder / "pid").exists()


def test_a_failure_gives_the_tools_error_line(tmp_path):
    with pytest.raises(ToolError, match=r"^it failed: ERROR: why$"):
        run_tool(["sh", "-c", "echo ERROR: why; echo bye; exit 3"], tmp_path, name="it", timeout=60)


@pytest.mark.slow
def test_a_hung_tool_is_stopped_with_its_children(tmp_path):
    with pytest.raises(ToolTimeoutError, match="stopped after 2 s"):
        run_tool(SPAWNS, tmp_path, name="it", timeout=2)
    assert eventually(lambda: has_ended(tmp_path))


def test_a_tool_does_not_outlive_a_killed_treegate(tmp_path):
    program = "from treegate.hwgen.host.tools import *\n"
    program += f"run_tool({SPAWNS}, Path(), name='it', timeout=99)"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as process:
        assert eventually((tmp_path / "pid").exists)
        process.kill()
    assert eventually(lambda: has_ended(tmp_path))


def test_a_failed_job_does_not_wait_for_the_one_beside_it():
    release, ended = threading.Event(), threading.Event()
    with pytest.raises(ZeroDivisionError):
        together(lambda: 1 / 0, lambda: (release.wait(30), ended.set()))
    assert not ended.is_set()
    release.set()
    assert together(lambda: 1, lambda: 2) == (1, 2)


def test_a_tool_that_fills_the_disk_is_not_believed(tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: full)
    with pytest.raises(OSError, match="No space left"):
        run_tool(["true"], tmp_path, name="true", timeout=10)


def test_yosys_under_a_memory_cap_names_the_cap(tmp_path):
    program = "from treegate.hwgen.host.tools import *; run_yowasp('yosys', ['-V'], Path(), 600)"
    command = ["sh", "-c", 'ulimit -v 3000000; exec "$@"', "sh", sys.executable, "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "yosys ran out of memory under this shell's cap of 3.1 GB" in done.stderr

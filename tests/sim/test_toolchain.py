import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from treegate.hwgen.host.tools import ToolError
from treegate.sim import toolchain


def program(folder, name, output):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\necho '{output}'\n")
    (folder / name).chmod(0o755)


def fake_icarus(folder, version):
    program(folder, "iverilog", f"Icarus Verilog version {version} (stable)")
    program(folder, "vvp", "")


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine with an empty cache and nothing on PATH; gives the folder that is PATH."""
    monkeypatch.setenv("TREEGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TREEGATE_OFFLINE", "1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


@pytest.fixture
def downloads(bare, monkeypatch):
    """Stands in for conda-forge. Each download takes the next of the listed outcomes."""
    outcomes, run_tool = [], toolchain.run_tool

    def download(command, folder, *, name, **options):
        if "download" not in name:
            return run_tool(command, folder, name=name, **options)
        if "find" in command:
            return subprocess.CompletedProcess(command, 0, "")
        assert not (folder / "bin").exists()
        fake_icarus(folder / "bin", "13.0")
        time.sleep(0.1)
        if error := outcomes.pop(0):
            raise error
        return subprocess.CompletedProcess(command, 0, "")

    monkeypatch.delenv("TREEGATE_OFFLINE")
    monkeypatch.setattr(toolchain, "run_tool", download)
    return outcomes


def test_a_new_enough_simulator_on_path_is_used(bare):
    fake_icarus(bare, "11.0")
    assert toolchain.icarus() == toolchain.Icarus(bare, "11.0")


@pytest.mark.parametrize(
    ("find", "advice"),
    [
        (toolchain.icarus, "install Icarus Verilog 11"),
        (toolchain.verilator, "install Verilator 5.036"),
    ],
)
def test_old_simulators_and_no_downloads_give_one_line_of_advice(bare, find, advice):
    fake_icarus(bare, "10.3")
    program(bare, "verilator", "Verilator 5.006 2023-01-22")
    with pytest.raises(ToolError, match=f"^{advice}.*TREEGATE_OFFLINE.*$"):
        find()


def test_verilator_on_path_is_used_only_with_a_compiler(bare):
    program(bare, "verilator", f"Verilator 5.040\n{bare}")
    program(bare / "include", "verilated.cpp", "")
    with pytest.raises(ToolError, match=r"with a C\+\+ compiler"):
        toolchain.verilator()
    program(bare, "g++", "")
    assert toolchain.verilator().compiler == bare / "g++"


def test_two_runs_at_once_download_once_and_say_so(downloads, caplog):
    downloads.append(None)
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: toolchain.icarus(), range(2))
    assert one == other and one.version == "13.0"
    assert caplog.text.count("installing conda-forge's") == 1


def test_a_cut_download_is_never_used_and_is_made_again(downloads):
    downloads += [ToolError("the download failed: no route"), KeyboardInterrupt(), None]
    with pytest.raises(ToolError, match=r"^install Icarus.*no route$"):
        toolchain.icarus()
    with pytest.raises(KeyboardInterrupt):
        toolchain.icarus()
    assert toolchain.icarus().version == "13.0"
    assert not downloads


def test_a_damaged_copy_in_the_cache_is_named(downloads):
    downloads.append(None)
    shutil.rmtree(toolchain.icarus().folder)
    with pytest.raises(ToolError, match=r"delete .*icarus"):
        toolchain.icarus()


def test_a_cache_that_simulators_cannot_run_from_is_refused_at_once(downloads, bare, monkeypatch):
    monkeypatch.setenv("TREEGATE_CACHE", str(bare / "my cache"))
    with pytest.raises(ToolError, match="a path with no space"):
        toolchain.icarus()

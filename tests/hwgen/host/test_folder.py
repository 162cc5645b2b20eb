import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from treegate.hwgen.host.folder import OwnFile, publish


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "index.json"}


def write(folder, **files):
    publish(folder, files, "index.json", {})


def test_it_replaces_its_own_files_and_leaves_others(tmp_path):
    write(tmp_path, a=b"1", stale=b"1")
    (tmp_path / "notes").write_bytes(b"mine")
    write(tmp_path, a=b"2")
    assert contents(tmp_path) == {"a": b"2", "notes": b"mine"}


@pytest.mark.parametrize("name", ["a", "index.json"])
def test_it_never_replaces_anothers_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"{}")
    with pytest.raises(FileExistsError, match=name):
        write(tmp_path, a=b"1")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, b"{}")]


def test_an_edited_file_is_kept(tmp_path):
    write(tmp_path, a=b"1")
    (tmp_path / "a").write_bytes(b"my edit")
    write(tmp_path, a=b"2")
    assert contents(tmp_path) == {"a": b"2", "a.edited": b"my edit"}


def test_an_index_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "precious").write_bytes(b"")
    (folder := tmp_path / "out").mkdir()
    (folder / "index.json").write_text('{"generator": "treegate", "files": {"../precious": ""}}')
    write(folder, a=b"1")
    assert (tmp_path / "precious").exists()


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_fault_while_writing_leaves_the_earlier_files_whole(tmp_path, monkeypatch, fault):
    write(tmp_path, a=b"1", b=b"1")
    real = Path.write_bytes

    def failing(path, content):
        if path.name == "b":
            raise fault
        return real(path, content)

    monkeypatch.setattr(Path, "write_bytes", failing)
    with pytest.raises(type(fault)):
        write(tmp_path, a=b"2", b=b"2")
    assert contents(tmp_path) == {"a": b"1", "b": b"1"}


def test_an_interrupt_while_swapping_waits_for_the_last_file(tmp_path, monkeypatch):
    write(tmp_path, a=b"1", b=b"1")
    real = Path.replace

    def interrupted(path, target):
        os.kill(os.getpid(), signal.SIGINT)
        return real(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, a=b"2", b=b"2")
    assert contents(tmp_path) == {"a": b"2", "b": b"2"}


def test_two_writers_never_mix(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write(tmp_path, a=bytes([n]), b=bytes([n])), range(40)))
    assert contents(tmp_path).keys() == {"a", "b"}
    assert len(set(contents(tmp_path).values())) == 1


def test_a_single_file_replaces_only_its_like(tmp_path):
    report, path = OwnFile.marked("a report", b"<report>"), tmp_path / "page"
    report.write(path, b"<report>1")
    report.write(path, b"<report>2")
    assert path.read_bytes() == b"<report>2"
    path.write_bytes(b"mine")
    for taken in (path, tmp_path):
        with pytest.raises(FileExistsError, match="is not a report"):
            report.write(taken, b"<report>3")
    assert path.read_bytes() == b"mine"


def test_an_edited_index_is_kept(tmp_path):
    write(tmp_path, a=b"1")
    edited = (tmp_path / "index.json").read_bytes().replace(b"{", b'{\n  "note": "mine",', 1)
    (tmp_path / "index.json").write_bytes(edited)
    write(tmp_path, a=b"2")
    assert contents(tmp_path) == {"a": b"2", "index.json.edited": edited}


@pytest.mark.parametrize("failing", ["a", "b", "new", "index.json"])
def test_a_fault_between_two_renames_puts_the_earlier_files_back(tmp_path, monkeypatch, failing):
    write(tmp_path, a=b"1", b=b"1", stale=b"1")
    before, real = {path: path.read_bytes() for path in tmp_path.iterdir()}, Path.replace

    def replace(path, target):
        if path.name == failing:
            raise OSError(5, "Input/output error")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(OSError, match="Input/output"):
        write(tmp_path, a=b"2", b=b"2", new=b"2")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

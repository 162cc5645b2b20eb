import json
import signal
import subprocess
import sys

import pandas as pd
import pytest
import skops.io
from sklearn.tree import DecisionTreeClassifier

import treegate
from treegate.cli import main

QUICK = ["--features", "PROTOCOL,MIN_TTL,L7_PROTO", "--sim", "icarus"]


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    path = tmp_path_factory.mktemp("flows") / "flows.csv"
    treegate.synthetic(2000).to_csv(path, index=False)
    return path


@pytest.fixture
def run(capsys):
    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as usage:
            status = usage.code
        return status, *capsys.readouterr()

    return run


def test_a_command_leaves_the_signal_handlers_as_they_were(run):
    stops = signal.SIGTERM, signal.SIGINT
    before = list(map(signal.getsignal, stops))
    assert run("synth", "no-such-bundle")[0] == 2
    assert list(map(signal.getsignal, stops)) == before


@pytest.mark.slow
def test_every_command_on_one_bundle(run, flows, tmp_path):
    bundle = tmp_path / "out"
    status, out, err = run("build", flows, "-o", bundle, *QUICK, "--width", "MIN_TTL=9", "--json")
    built = json.loads(out)
    assert (status, built["mismatches"]) == (0, 0)
    assert built["features"] == ["PROTOCOL", "MIN_TTL", "L7_PROTO"]
    assert built["flows_verified"] == built["test_flows"] > 150
    assert built["inputs"][1]["width"] == 9
    assert "'Label'" in err

    assert json.loads(run("synth", bundle, "--json")[1])["luts"] == built["luts"] > 0
    labels = run("predict", bundle, flows)[1].splitlines()
    assert (pd.read_csv(flows).Attack == labels).mean() == pytest.approx(built["accuracy"], abs=0.1)
    assert "MIN_TTL" in run("inspect", flows)[1]

    first = (bundle / "classifier_core.v").read_text()
    status, out, _ = run("build", flows, "-o", bundle, *QUICK, "--width", "MIN_TTL=9")
    assert all(word in out for word in ("Recall", "Accuracy", "LUT6s", "Latency", "no mismatch"))
    assert (bundle / "classifier_core.v").read_text() == first
    assert not [path for path in bundle.iterdir() if str(tmp_path).encode() in path.read_bytes()]

    (bundle / "classifier_core.v").write_text(first.replace(" <= ", " <= ~"))
    status, out, _ = run(
        "verify", bundle, "--sim", "icarus", "--failures", tmp_path / "f", "--json"
    )
    assert status == 1
    assert json.loads(out)["mismatches"] > 0


@pytest.mark.slow
def test_generate_with_untrusted_labels(run, tmp_path):
    X = pd.DataFrame({"a": [0, 100, 200, 300]})
    labels = ["=1+1", "\x1b[2Jx", "a,b", "[red]"]
    skops.io.dump(DecisionTreeClassifier().fit(X, labels), tmp_path / "tree.skops")
    X.to_csv(data := tmp_path / "flows.csv", index=False)
    options = ["--snap", "--name", "ids", "--stages", "3", "--sim", "icarus", "--json"]
    status, out, _ = run(
        "generate", tmp_path / "tree.skops", "--data", data, "-o", tmp_path, *options
    )
    assert (status, json.loads(out)["changed"], json.loads(out)["latency"]) == (0, 0, 3)
    assert "module ids_core" in (tmp_path / "ids_core.v").read_text()
    assert run("predict", tmp_path, data)[1].splitlines() == [
        "'=1+1",
        r"\x1b[2Jx",
        '"a,b"',
        "[red]",
    ]
    assert json.loads(run("predict", tmp_path, data, "--json")[1])["predictions"] == labels


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("build nowhere.csv -o out", "nowhere.csv"),
        ("build FLOWS -o out --label Nope", "'Nope'"),
        ("build FLOWS -o out --features MIN_TTL,NOPE", "'NOPE'"),
        ("build FLOWS -o out --features Attack", "'Attack'"),
        ("build FLOWS -o out -k 500", "500"),
        ("build FLOWS -o out -k 2 --features MIN_TTL", "--features"),
        ("build FLOWS -o out -k many", "'many'"),
        ("build FLOWS -o out --stages 0", "stages must be 1"),
        ("build FLOWS -o out --mhz 200", "--target of ecp5"),
        ("build FLOWS -o out --name reg", "'reg'"),
        ("build FLOWS -o out --features MIN_TTL --width MIN_TLL=8", "'MIN_TTL'"),
        ("build FLOWS -o out --features MIN_TTL --width MIN_TTL=0", "1 to 64 bits"),
        ("build FLOWS -o out --features MIN_TTL --max-false-alarms 10", "between 0 and 1"),
        ("build FLOWS -o out --tree full --max-luts 9", "fully grown"),
        ("build FLOWS -o FLOWS", "not a folder"),
        ("build one.csv -o out --label y", "one class"),
        ("generate FLOWS --data FLOWS -o out", "not a usable model file"),
        ("verify .", "not a bundle"),
        ("synthetic -o FLOWS", "File exists"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, flows, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.csv").write_text("x,y\n1,a\n2,a\n")
    status, out, err = run(*arguments.replace("FLOWS", str(flows)).split())
    assert (status, out) == (2, "")
    assert cause in err.splitlines()[-1]
    assert "Traceback" not in err and "unexpected" not in err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "step"),
    [(signal.SIGINT, "Fitting"), (signal.SIGTERM, "Synth"), (signal.SIGKILL, "Simul")],
)
def test_an_interrupted_build_leaves_the_earlier_bundle_whole(flows, tmp_path, stop, step):
    earlier = {
        "manifest.json": '{"generator": "treegate", "files": {"model.skops": ""}}',
        "model.skops": "",
    }
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "treegate", "build", flows, "-o", tmp_path, *QUICK]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith(step) for line in process.stderr)
        process.send_signal(stop)
        last_words = process.stderr.read()
    assert process.returncode in (130, -signal.SIGKILL)
    assert "Traceback" not in last_words
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == earlier


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "treegate", "build", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-luts" in done.stdout
    assert "numpy" not in done.stderr


def test_an_interrupt_that_a_library_disguises_is_still_one(monkeypatch):
    def disguising(options):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise SystemError from None

    monkeypatch.setattr("treegate.cli.commands.run", disguising)
    assert main(["inspect", "flows.csv"]) == 130


def test_an_interrupt_that_a_worker_passes_on_is_one_too(monkeypatch):
    def passing_on(options):
        raise KeyboardInterrupt

    monkeypatch.setattr("treegate.cli.commands.run", passing_on)
    assert main(["inspect", "flows.csv"]) == 130


def test_an_interrupt_while_the_arguments_are_read_is_one_too(monkeypatch):
    monkeypatch.setattr(
        "treegate.cli.arguments.parse", lambda _: signal.raise_signal(signal.SIGINT)
    )
    assert main(["inspect", "flows.csv"]) == 130


def test_a_failed_check_fails_though_nobody_reads_the_output():
    program = (
        "from treegate.cli import commands, main, terminal\n"
        "commands.run = lambda _: terminal.Reply(dict, lambda: ['FAILED'], passed=False)\n"
        "raise SystemExit(main(['verify', 'out']))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 1


@pytest.mark.parametrize(("name", "start"), [("f.csv.gz", b"\x1f\x8b"), ("f.csv.zip", b"PK")])
def test_synthetic_flows_are_compressed_as_their_name_says(tmp_path, name, start):
    assert main(["synthetic", "--rows", "50", "-o", str(tmp_path / name)]) == 0
    assert [path.read_bytes()[:2] for path in tmp_path.iterdir()] == [start]
    assert treegate.inspect(tmp_path / name).rows == 50

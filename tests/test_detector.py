"""From captures to a detector's bundle, and all that users do with it."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from amaranth.sim import Simulator

import treegate
from support import cores
from support.detectors import tree_detector
from treegate.captures.reading import read_frames
from treegate.hwgen.bundle.store import open_bundle
from treegate.hwgen.handoff.component import component
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.gateware.detector import Clocks
from treegate.hwgen.meter.twin import Twin
from treegate.sim import toolchain
from treegate.stages.within import design_within

pytestmark = pytest.mark.slow
FEATURES = ["max_length", "fwd_syn", "bwd_packets"]


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    treegate.synthetic_captures(folder, 1000)
    return folder


@pytest.fixture(scope="module")
def built(captures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    return treegate.build(captures, folder, features=FEATURES, slots=256, sim="verilator")


def run(command, folder):
    tools = toolchain.icarus().folder, toolchain.verilator().program.parent
    settings = toolchain.environment(tools[0])
    settings["PATH"] += f":{tools[1]}"
    done = subprocess.run(command, shell=True, cwd=folder, env=settings, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_a_build_replays_every_frame_and_counts_the_meter(built, captures):
    frames = sum(len(batch) for file in captures.glob("*/*") for batch in read_frames(file))
    shown = built.to_dict()
    assert built.passed and built.verification.frames == frames
    assert shown["table"]["packets"] == frames and shown["table"]["untracked"] > 0
    assert 32 < shown["slot_bits"] < 45
    assert shown["meter"]["luts"] == shown["detector"]["luts"] - shown["luts"] > 500
    assert shown["meter"]["block_rams"] > 0
    assert "Meter: all the rest" in (built.folder / "report.html").read_text()
    assert "1 in 8,192" in (built.folder / "README.md").read_text()
    assert open_bundle(built.folder).design.detector == built.design.detector


def test_predict_labels_every_frame_of_each_capture_from_reset(built, captures):
    scan = captures / "scan" / "synthetic.pcap"
    labels = treegate.predict(built.folder, scan).tolist()
    assert len(labels) == sum(map(len, read_frames(scan)))
    assert Counter(labels).most_common(1)[0][0] == "scan"
    both = treegate.predict(built.folder, [captures / "benign", scan]).tolist()
    assert both[-len(labels) :] == labels


def test_verify_fails_a_changed_detector(built, captures, tmp_path):
    folder = shutil.copytree(built.folder, tmp_path / "copy")
    path = folder / "classifier_detector.v"
    path.write_text(path.read_text().replace("16'h88a8", "16'h88a9"))
    found = treegate.verify(folder, captures, sim="icarus", failures=tmp_path / "failures")
    assert not found.passed
    assert "verdicts are wrong" in "\n".join(found.lines())


def test_the_bundles_own_bench_passes_and_its_verilog_lints(built, tmp_path):
    folder = shutil.copytree(built.folder, tmp_path / "copy")
    files = "classifier_detector.v classifier_core.v"
    run(f"verilator --lint-only -Wall --default-language 1364-2005 {files}", folder)
    fusesoc = f"XDG_CACHE_HOME=. '{sys.executable}' -m fusesoc.main --cores-root copy run --target"
    run(f"{fusesoc} lint_detector treegate:cores:classifier", tmp_path)
    assert "\nPASS\n" in run(f"{fusesoc} sim_detector treegate:cores:classifier", tmp_path)


def test_the_header_has_the_calls(built, tmp_path):
    (tmp_path / "main.cc").write_text("""
        #include <stdio.h>
        #include "classifier.h"
        int main(void) {
            static uint32_t words[1024];
            words[0x400 / 4] = 7, words[0x404 / 4] = 5, words[0x408 / 4 + 2] = 3;
            classifier_detector_set_key(words, 0x100000002);
            classifier_detector_set_drop(words, 1, true);
            classifier_detector_set_drop(words, 3, true);
            classifier_detector_set_drop(words, 1, false);
            classifier_detector_counts counts = classifier_detector_read_counts(words);
            printf("%u %u %u %d ", words[0], words[1], words[8], classifier_detector_set_drop(words, 4, 1));
            printf("%u %u %u", counts.frames, counts.untracked, counts.verdicts[2]);
        }""")  # noqa: E501
    compiler = toolchain.verilator().compiler
    output = run(f"'{compiler}' -Wall -Werror -I'{built.folder}' main.cc && ./a.out", tmp_path)
    assert output == "2 1 8 0 7 5 3"


def test_the_amaranth_component_has_the_stated_latency(tmp_path):
    design = tree_detector(names=("fwd_bytes",))
    detector = component(cores.bundle(tmp_path, design), detector=True)
    frames = Traffic(design.detector).conversations(1).head(1)
    beats = [frames[0][at : at + 8] for at in range(0, len(frames[0]), 8)]

    async def bench(context):
        context.set(detector.frames.valid, 1)
        for number, beat in enumerate(beats, 1):
            payload = {"data": int.from_bytes(beat, "little"), "keep": (1 << len(beat)) - 1}
            context.set(detector.frames.payload, payload | {"last": number == len(beats)})
            await context.tick().until(detector.frames.ready)
        context.set(detector.frames.valid, 0)
        await context.tick().repeat(Clocks(design.detector, design.interface).latency - 2)
        assert not context.get(detector.judged.valid)  # as the next edge will find it
        await context.tick()
        assert context.get(detector.judged.valid)
        user = Twin(design.detector).read(frames).user(design.verdicts, 0)
        assert context.get(detector.judged.payload.user) == user[0]

    simulator = Simulator(detector)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def test_a_reloadable_detector_keeps_full_widths_and_its_circuit(tmp_path):
    design = tree_detector(reloadable=True)
    assert design.detector.slot.state_bits == 19 + 16 + 16 + 1
    running = open_bundle(cores.bundle(tmp_path, design))
    other = tree_detector(names=("fwd_bytes",))
    loaded = design_within(running, other.tree, other.interface.classes, ["fwd_bytes"])
    assert loaded.modules["classifier_detector"] == design.modules["classifier_detector"]
    assert "s_model_awaddr" in loaded.modules["classifier_detector"]


@pytest.mark.parametrize(
    "edit",
    [{"detector": None}, {"modules": []}, {"bus": 7}, {"slot_bits": 9}, {"unjudged_class": 9}],
)
def test_a_manifest_that_misdescribes_its_detector_is_refused(built, tmp_path, edit):
    folder = shutil.copytree(built.folder, tmp_path / "copy")
    manifest = json.loads((folder / "manifest.json").read_text())
    (manifest if edit.keys() <= manifest.keys() else manifest["detector"]).update(edit)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=r"manifest\.json"):
        open_bundle(folder)


def test_a_detector_option_is_refused_before_the_ranking(tmp_path, caplog):
    caplog.set_level("INFO", "treegate")
    for command in (treegate.build, treegate.sweep_features):
        with pytest.raises(ValueError, match="`bus` sizes a detector"):
            command(treegate.synthetic(200), tmp_path / "out", bus=8)
    assert "looking for leaks" in caplog.text
    assert "Ranking" not in caplog.text


def test_what_has_no_detector_is_refused(built, captures, tmp_path):
    plain = cores.bundle(tmp_path / "plain", cores.stairs())
    assert "detector" not in json.loads((plain / "manifest.json").read_text())
    with pytest.raises(ValueError, match="not built from captures"):
        treegate.predict(plain, captures)
    with pytest.raises(ValueError, match="`idle` must be 0 or at most 1,800"):
        treegate.build(captures, tmp_path / "out", features=FEATURES, idle=2000)


def test_a_sweep_plots_what_each_feature_costs(captures, tmp_path):
    found = treegate.sweep_features(
        captures, tmp_path, k="2", estimate=True, baselines=False, slots=256
    )
    assert found.points[0].slot_bits > 31 and found.points[0].detector_luts is None
    assert (tmp_path / "slot_bits.svg").exists()
    assert "The whole detector" in (tmp_path / "report.html").read_text()

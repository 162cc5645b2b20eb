"""Capture files as people save them, and as they break."""

import bz2
import gzip
import lzma
import zipfile
from compression import zstd
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import treegate
from support.packets import ethernet, ipv4, ipv6, pcap, pcapng, tcp, udp
from treegate.captures.reading import read_frames
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.flows import measure
from treegate.hwgen.meter.packets import parse

PACKETS = [ipv4(tcp()), ipv6(udp(), 17), ipv4(tcp() + bytes(50), length=0)]
FRAMES = list(map(ethernet, PACKETS))
AS_SAVED = "any_sll any_sll2 big_endian nanoseconds qinq raw_ip vlan"


def saved(tmp_path, content, name="saved.pcap"):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def frames_in(path):
    return [frame for batch in read_frames(path) for frame in batch]


def flows_of(capture, tmp_path):
    treegate.meter(capture, tmp_path / "flows.parquet")
    return pd.read_parquet(tmp_path / "flows.parquet").drop(columns=["file", "label"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain.pcapng", *(f"{name}.pcap" for name in AS_SAVED.split())])
def test_every_saved_form_gives_the_same_flows(name, shared, tmp_path):
    folder = shared / "data/captures_as_saved"
    assert flows_of(folder / name, tmp_path).equals(flows_of(folder / "plain.pcap", tmp_path))


def test_a_file_cut_short_gives_its_whole_packets(tmp_path, caplog):
    assert frames_in(saved(tmp_path, pcap(FRAMES)[:-5])) == FRAMES[:2]
    assert "cut short; read its first 2 packets" in caplog.text


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstd], ids=lambda codec: codec.__name__)
def test_compressed(codec, tmp_path):
    assert frames_in(saved(tmp_path, codec.compress(pcapng(FRAMES * 500)))) == FRAMES * 500


def test_a_pipe_ends_when_either_side_does(tmp_path):
    content = gzip.compress(pcap(FRAMES * 10_000))
    batches = read_frames(saved(tmp_path, content))
    assert next(batches)[0] == FRAMES[0]
    batches.close()
    with pytest.raises(ValueError, match=r"cannot read .*saved\.pcap"):
        frames_in(saved(tmp_path, content[: len(content) // 2]))


def test_a_zip_archive_is_labelled_by_its_folders(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("scan/a.pcap", pcap(FRAMES))
        archive.writestr("README.md", "words")
    assert treegate.meter(tmp_path / "all.zip", tmp_path / "f.csv").classes == {"scan": 2}


@pytest.mark.parametrize(
    ("link", "header"),
    [(101, lambda _: b""), (113, lambda kind: bytes(14) + kind), (276, lambda k: k + bytes(18))],
)
def test_other_links_give_the_packets_of_ethernet(link, header, tmp_path):
    framed = [header(frame[12:14]) + frame[14:] for frame in FRAMES]
    (theirs,) = read_frames(saved(tmp_path, pcap([*framed, b""], link=link)))
    (ours,) = read_frames(saved(tmp_path, pcap([*FRAMES, b""])))
    assert (parse(theirs) == parse(ours)).all()


def test_large_frames_cross_batches_whole(tmp_path):
    frames = [bytes([at]) * 60_000 for at in range(100)]
    assert frames_in(saved(tmp_path, pcap(frames))) == frames


def test_times_are_exact_to_the_microsecond(tmp_path):
    times = np.random.default_rng(0).integers(2**31 * 10**6, size=1000).tolist()
    (frames,) = read_frames(saved(tmp_path, pcap(FRAMES[:1] * 1000, times)))
    assert frames.time.tolist() == times


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pcap(FRAMES, link=127), r"link type 802.11 plus radiotap header \(127\)"),
        (pcapng(FRAMES, links=(1, 113)), "mixes interfaces"),
        (b"src,dst\n", "not a pcap or pcapng capture"),
        (b"", "not a pcap or pcapng capture"),
        (pcap(FRAMES)[:10], "damaged after 0 packets"),
        (pcap(FRAMES) + b"\xff" * 40, "damaged after 3 packets"),
    ],
    ids=["radio", "mixed", "text", "empty", "header", "record"],
)
def test_refusals(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        frames_in(saved(tmp_path, content))


@pytest.mark.slow
@pytest.mark.parametrize("form", [pcap, pcapng])
def test_fuzzed_files_are_metered_or_refused(form, tmp_path):
    random, metered = np.random.default_rng(0), 0
    for _ in range(300):
        content = np.frombuffer(form(FRAMES), np.uint8).copy()
        content[random.integers(len(content), size=3)] = random.integers(256, size=3)
        packets = None
        with suppress(ValueError):
            packets = list(map(parse, read_frames(saved(tmp_path, content.tobytes()))))
        if packets is not None:
            counted = sum(f.features["packets"].sum() for f in measure(packets, Settings(None)))
            assert counted == sum((batch["status"] == 0).sum() for batch in packets)
            metered += 1
    assert 30 < metered < 300

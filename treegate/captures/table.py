"""Metered flows as a table with one row a flow, and that table's files.

Where features freeze, the column `first_packets` holds the packets that counted. Every prefix of
the flow follows from those, so a Parquet file of such rows stands in for its captures.
"""

import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from treegate.flows.files import InputFile
from treegate.hwgen.host.folder import OwnFile, drafted
from treegate.hwgen.meter.features import FEATURES, Settings
from treegate.hwgen.meter.flows import FinishedFlows
from treegate.hwgen.meter.folding import STEP, Steps

LABEL, FIRST_PACKETS = "label", "first_packets"
_KEY = ("src", "dst", "src_port", "dst_port", "protocol")
_STEP_FIELDS = ("backward", "iat", "length", "flags", "window", "ttl")
_STEP_TYPE = pa.struct([(name, pa.from_numpy_dtype(STEP[name])) for name in _STEP_FIELDS])
_SETTINGS_KEY = b"treegate.meter"
_FORMAT = 1
_TEXT_SUFFIXES = (".csv", ".csv.gz", ".csv.zst", ".csv.bz2")
_START = pa.timestamp("us", "UTC")
_ROW_GROUP = 1 << 16


class _Stored(msgspec.Struct):
    format: int
    settings: Settings


def schema_of(settings: Settings) -> pa.Schema:
    """The table's columns, with the settings as its metadata."""
    types = {"file": pa.string(), "start_time": _START}
    types |= dict.fromkeys([*_KEY, *FEATURES], pa.int64())
    types |= dict.fromkeys(["src", "dst", LABEL], pa.string())
    if settings.packets is not None:
        types[FIRST_PACKETS] = pa.list_(_STEP_TYPE)
    return pa.schema(types, {_SETTINGS_KEY: msgspec.json.encode(_Stored(_FORMAT, settings))})


def rows_of(flows: FinishedFlows, file: str, labels: pa.Array, schema: pa.Schema) -> pa.RecordBatch:
    """One capture's flows as rows of the table."""
    records = flows.records
    columns = {name: values.astype(np.int64, copy=False) for name, values in flows.features.items()}
    columns |= {end: _addresses(records, end) for end in ("src", "dst")}
    columns |= {"file": pa.repeat(file, len(records)), LABEL: labels}
    columns["start_time"] = pa.array(records["start"], _START)
    if (steps := flows.steps) is not None:
        starts = np.append(np.flatnonzero(steps["position"] == 0), len(steps)).astype(np.int32)
        fields = [np.ascontiguousarray(steps[name]) for name in _STEP_FIELDS]
        packets = pa.StructArray.from_arrays(fields, _STEP_FIELDS)
        columns[FIRST_PACKETS] = pa.ListArray.from_arrays(starts, packets)
    return pa.record_batch([columns[name] for name in schema.names], schema=schema)


def steps_of(first_packets: pa.ListArray) -> Steps:
    """The packets of some rows, flow after flow. `flow` is the row's place among them."""
    packets, counts = first_packets.flatten(), np.asarray(first_packets.value_lengths())
    steps = np.zeros(len(packets), STEP)
    for name in _STEP_FIELDS:
        steps[name] = packets.field(name).to_numpy(zero_copy_only=False)
    steps["flow"] = np.repeat(np.arange(len(counts)), counts)
    steps["position"] = np.arange(len(steps)) - (np.cumsum(counts) - counts)[steps["flow"]]
    return steps


def _addresses(records: NDArray[np.void], end: str) -> pa.Array:
    high, low = records[f"{end}_high"], records[f"{end}_low"]
    numbers = pa.array(map(str, range(256)))
    octets = low.astype(">u4").view(np.uint8).reshape(-1, 4).T.copy()
    text = pc.binary_join_element_wise(*map(numbers.take, octets), ".")
    is_six = records["version"] == 6
    packed = np.stack([high[is_six], low[is_six]], axis=1).astype(">u8").view("V16")[:, 0]
    sixes = [socket.inet_ntop(socket.AF_INET6, address) for address in packed.tolist()]
    return pc.replace_with_mask(text, pa.array(is_six), pa.array(sixes, pa.string()))


def stored_settings(file: InputFile) -> Settings | None:
    """The settings of a Parquet file that the meter wrote with every flow's first packets."""
    with file.open() as stream:
        if stream.read(4) != b"PAR1":
            return None
        schema = pq.ParquetFile(stream).schema_arrow
    if FIRST_PACKETS not in schema.names or _SETTINGS_KEY not in (schema.metadata or {}):
        return None
    try:
        stored = msgspec.json.decode(schema.metadata[_SETTINGS_KEY], type=_Stored)
    except msgspec.DecodeError:
        stored = None
    if stored is None or stored.format != _FORMAT or not schema.equals(schema_of(stored.settings)):
        raise ValueError(f"{file} is not as this treegate's meter writes it; meter it again")
    return stored.settings


def is_table(file: InputFile) -> bool:
    """Whether the meter wrote a file."""
    with suppress(ValueError), file.open() as stream:
        start = stream.read(100)
        if start.startswith(b"PAR1"):
            return _SETTINGS_KEY in (pq.ParquetFile(stream).schema_arrow.metadata or {})
        return start.startswith(b'"file","start_time","src","dst",')
    return False


def check_output(path: Path) -> None:
    """Refuse what `write_table` would, so that it can come before the metering."""
    if not path.name.lower().endswith((".parquet", *_TEXT_SUFFIXES)):
        raise ValueError(f"the name {path.name!r} must end in .parquet, .csv or .csv.gz")
    OwnFile("a table that the meter wrote", lambda old: is_table(InputFile(old))).check(path)


def write_table(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Write Parquet or CSV, by the name, whole or not at all. CSV has no `first_packets`."""
    check_output(path)
    with drafted(path) as draft:
        if path.suffix.lower() == ".parquet":
            _write_parquet(draft, schema, batches)
        else:
            _write_csv(draft, schema, batches)


def _write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        waiting: list[pa.RecordBatch] = []  # Small captures share a row group.
        for batch in batches:
            waiting.append(batch)
            if sum(map(len, waiting)) >= _ROW_GROUP:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting = []
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    flat = pa.schema(field for field in schema if field.name != FIRST_PACKETS)
    with pa.output_stream(path) as stream, pyarrow.csv.CSVWriter(stream, flat) as writer:
        for batch in batches:
            columns = {name: batch[name] for name in flat.names}
            for name in ("file", LABEL):  # A spreadsheet must not take a name for a formula.
                columns[name] = pc.replace_substring_regex(columns[name], r"^([=+@\t\r-])", r"'\1")
            writer.write_batch(pa.record_batch(columns, schema=flat))

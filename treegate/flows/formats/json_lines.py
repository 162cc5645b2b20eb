"""One JSON object a line, as Zeek and Suricata write. Nested keys are joined by dots."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from treegate.flows.cells import flattened, from_pandas
from treegate.flows.files import InputFile
from treegate.flows.formats import text
from treegate.flows.layout import Layout, recognise
from treegate.flows.names import quoted

log = logging.getLogger(__name__)

START = re.compile(r'\s*([^,;\t\n[]*\n)?\{\s*"')  # A stray first line is refused later.
_DEEPEST = 100  # Arrow's limit.
_FLOW_EVENT = re.compile(r'"event_type":\s*"flow"')
_OTHER_EVENT = re.compile(r'^.*?"event_type":\s*"(?!flow").*', re.MULTILINE)


def open_json(file: InputFile, head: str, layout: Layout | None) -> text.Content:
    """Reads the whole file, since a key can first appear on the last line."""
    # Suricata logs alerts, DNS queries and statistics between its flows.
    is_eve = '"event_type"' in head and any(_FLOW_EVENT.search(b) for b, _ in text.blocks(file))

    def parse(part: tuple[str, bool]) -> tuple[pa.Table, int]:
        block, others = _OTHER_EVENT.subn("", part[0]) if is_eve else (part[0], 0)
        return _parse(block, file), others

    found, skipped = dict[str, None](), 0
    for table, others in text.in_parallel(parse, text.blocks(file)):
        found, skipped = found | dict.fromkeys(table.column_names), skipped + others
    if skipped:
        log.warning("%s: skipped %s events that are not flows", file, f"{skipped:,}")
    layout = layout or recognise(list(found))
    present = [layout.find(key) for key in found]
    keys = [*found, *(key.name for key in layout.fields if key.optional and key not in present)]

    def batches(positions: Sequence[int]) -> Iterator[text.Batch]:
        for table, _ in text.in_parallel(parse, text.blocks(file)):
            columns = dict(zip(table.column_names, table.columns, strict=True))
            yield [columns.get(keys[at], pa.nulls(len(table))) for at in positions]

    return text.Content(keys, batches)


def _parse(block: str, file: InputFile) -> pa.Table:
    data = block.encode()
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        return flattened(pyarrow.json.read_json(pa.BufferReader(data), options))
    except pa.ArrowInvalid:
        # Arrow takes neither the NaN and Infinity that Python writes, nor a "-" among numbers.
        objects = [_object(line, file) for line in block.split("\n") if line.strip()]
        return pa.table({key: from_pandas(run) for key, run in pd.json_normalize(objects).items()})


def _object(line: str, file: InputFile) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict) and _is_shallow(found, _DEEPEST):
            return found
    deep = f" of at most {_DEEPEST} levels" if line.count("{") + line.count("[") > _DEEPEST else ""
    raise ValueError(f"{file}: the line {quoted(line)} is not one JSON object{deep}")


def _is_shallow(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in inner)

"""Label flows by a file of rules: addresses, ports, protocols and time ranges."""

import csv
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.flows.files import InputFile
from treegate.flows.names import listed, one_line, quoted, squash
from treegate.hwgen.meter.features import MICROSECONDS
from treegate.keywords import File

NO_RULE = -1
MOST_RULES = 1_000_000
# Each column's other spellings, such as those of UNSW-NB15's ground truth.
_COLUMNS = {
    "label": ("attackcategory", "class"),
    "src": ("sourceip", "srcip", "source"),
    "dst": ("destinationip", "dstip", "destination"),
    "src_port": ("sourceport", "sport"),
    "dst_port": ("destinationport", "dport", "dsport"),
    "protocol": ("proto",),
    "start": ("starttime",),
    "end": ("endtime", "lasttime"),
    "note": ("comment", "attacksubcategory", "attackname", "attackreference", ""),
}
_PROTOCOLS = {"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "ah": 51}
_PROTOCOLS |= {"icmpv6": 58, "ipv6-icmp": 58, "ospf": 89, "sctp": 132}
_ANY = ("", "*", "any")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOW_HALF = (1 << 64) - 1

# A rule allows a range of each of these. A network is a range of each half of an address.
_FORWARD = "version protocol src_high src_low src_port dst_high dst_low dst_port"
_BACKWARD = "version protocol dst_high dst_low dst_port src_high src_low src_port"
type _Range = tuple[int, int]
_EVERYTHING = (0, _LOW_HALF)


@dataclass(frozen=True)
class Rules:
    """A flow takes the first rule that it matches in either direction, at any moment of its life.

    `lines` are the rules' places in their file. `ranges[rule, field]` is the least and greatest
    value allowed, and `times[rule]` the first and last microsecond.
    """

    labels: tuple[str, ...]
    lines: tuple[int, ...]
    ranges: NDArray[np.uint64]
    times: NDArray[np.int64]

    def match(self, flows: NDArray[np.void]) -> NDArray[np.int64]:
        """For each `FLOW` record, the index of its rule or `NO_RULE`."""
        found = np.full(len(flows), len(self.labels))
        # A published list has a rule for each attack flow, far too many to try in turn. So rules
        # that fix the same fields are sorted by a hash of those, and a flow looks up its own.
        least = self.ranges[:, :, 0]
        fixed = least == self.ranges[:, :, 1]
        shapes = np.packbits(fixed, axis=1)[:, 0]
        for names in (_FORWARD, _BACKWARD):
            fields = np.stack([flows[name].astype(np.uint64) for name in names.split()], axis=1)
            for shape in np.unique(shapes):
                rules = np.flatnonzero(shapes == shape)
                keys, own = _hash(least[rules], fixed[rules[0]]), _hash(fields, fixed[rules[0]])
                order = np.argsort(keys, kind="stable")
                spans = np.stack([keys[order].searchsorted(own, s) for s in ("left", "right")], 1)
                _first_match(flows, fields, rules[order], spans, self.ranges, self.times, found)
        return np.where(found < len(self.labels), found, NO_RULE)


def _hash(fields: NDArray[np.uint64], chosen: NDArray[np.bool_]) -> NDArray[np.uint64]:
    keys = np.zeros(len(fields), np.uint64)
    for column in fields.T[chosen]:
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + column
    return keys


@njit(cache=True, nogil=True)
def _first_match(
    flows: NDArray[np.void],
    fields: NDArray[np.uint64],
    rules: NDArray[np.intp],
    spans: NDArray[np.intp],
    ranges: NDArray[np.uint64],
    times: NDArray[np.int64],
    found: NDArray[np.int64],
) -> None:
    """Lower `found` where one of a flow's candidates, `rules[start:end]` by `spans`, matches."""
    for at in range(len(flows)):
        for rule in rules[spans[at, 0] : spans[at, 1]]:
            if rule >= found[at]:
                break
            fits = flows[at]["start"] <= times[rule, 1] and flows[at]["latest"] >= times[rule, 0]
            for field in range(fields.shape[1]):
                fits = (
                    fits and ranges[rule, field, 0] <= fields[at, field] <= ranges[rule, field, 1]
                )
            if fits:
                found[at] = rule


def read_rules(path: File) -> Rules:
    """Read a CSV file of rules, which docs/captures.md describes."""
    file = InputFile(Path(path))
    rules: list[tuple[int, str, list[_Range], _Range]] = []
    with file.open_text() as text:
        rows = csv.reader(text, skipinitialspace=True)
        try:
            columns = list(map(_column, next(rows, [])))
            _check_header(columns)
            for row in rows:
                if not "".join(row).strip() or row[0].startswith("#"):
                    continue
                if "".join(row[len(columns) :]).strip():
                    raise ValueError(f"it has {len(row)} cells, and the header {len(columns)}")
                if len(rules) == MOST_RULES:
                    raise ValueError(f"at most {MOST_RULES:,} rules can be read")
                cells = dict(zip(columns, map(str.strip, row), strict=False))
                rules.append((rows.line_num, *_rule(cells)))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{file}, line {rows.line_num}: {one_line(error)}") from None
    if not rules:
        raise ValueError(f"{file} holds no rules")
    lines, labels, ranges, times = zip(*rules, strict=True)
    return Rules(labels, lines, np.array(ranges, np.uint64), np.array(times, np.int64))


def _column(name: str) -> str:
    for column, others in _COLUMNS.items():
        if squash(name) in (squash(column), *others):
            return column
    raise ValueError(f"the column {quoted(name)} is none of {', '.join(_COLUMNS)}")


def _check_header(columns: list[str]) -> None:
    if "label" not in columns:
        raise ValueError("the header needs a column 'label'")
    if twice := {name for name in columns if columns.count(name) > 1} - {"note"}:
        raise ValueError(f"the header has {listed(sorted(twice))} twice")


def _rule(cells: Mapping[str, str]) -> tuple[str, list[_Range], _Range]:
    """A rule's label, its ranges in the order of `_FORWARD`, and its times."""
    if not cells.get("label"):
        raise ValueError("the rule has no label")
    given = {name: cell for name, cell in cells.items() if cell.lower() not in _ANY}
    ranges, versions = [], set()
    for end in ("src", "dst"):
        if end in given:
            network = ipaddress.ip_network(given[end], strict=False)
            first, last = int(network.network_address), int(network.broadcast_address)
            ranges += [(first >> 64, last >> 64), (first & _LOW_HALF, last & _LOW_HALF)]
            versions.add(network.version)
        else:
            ranges += [_EVERYTHING, _EVERYTHING]
        ranges.append(_numbers(given.get(f"{end}_port"), "port", 65_535))
    if len(versions) > 1:
        raise ValueError("one address is IPv4 and the other IPv6")
    version = (min(versions), min(versions)) if versions else _EVERYTHING
    name: Any = given.get("protocol")
    protocol = _numbers(name and str(_PROTOCOLS.get(name.lower(), name)), "protocol", 255)
    start = _time(given["start"]) if "start" in given else 0
    end_time = _time(given["end"]) if "end" in given else 1 << 62
    if end_time % MICROSECONDS == 0:  # an end in whole seconds takes in that second
        end_time += MICROSECONDS - 1
    if end_time < start:
        raise ValueError("the rule ends before it starts")
    return cells["label"], [version, protocol, *ranges], (start, end_time)


def _numbers(text: str | None, what: str, most: int) -> _Range:
    if text is None:
        return _EVERYTHING
    if found := re.fullmatch(r"([0-9]{1,5})(?: *- *([0-9]{1,5}))?", text):
        low, high = int(found[1]), int(found[2] or found[1])
        if low <= high <= most:
            return low, high
    raise ValueError(f"the {what} {quoted(text)} is not a number from 0 to {most}, or a range")


def _time(text: str) -> int:
    """Microseconds since 1970."""
    if re.fullmatch(r"[0-9]{1,10}(\.[0-9]{1,9})?", text):
        return int(Decimal(text) * MICROSECONDS)
    example = "such as 2017-07-04T09:20-03:00"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"the time {quoted(text)} is neither Unix seconds nor a date and time {example}"
        ) from None
    if moment.tzinfo is None:
        raise ValueError(f"the time {quoted(text)} needs its zone, {example}")
    return (moment - _EPOCH) // timedelta(microseconds=1)

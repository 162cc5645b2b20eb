"""Columns that would let a tree score well without learning anything about traffic."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows.names import squash

REASONS = {
    "label": "another label",
    "identifier": "an identifier",
    "address": "an address",
    "port": "a port",
    "time": "a timestamp",
    "other": "not a property of the flow",
}

_END = "(src|dst|dest|source|destination|orig|resp|client|server|local|remote|s|d|ds)"
_EDGE = "(start|end|stop|first|last|begin|frame|event|capture|unix|created)"
# Matched against a name's words joined by spaces. The last word says what a column is:
# `src_ip` is an address, and `src_ip_bytes` a counter.
_NAMES = {
    "label": r"(.* )?(labels?|attack|malicious)|(label|attack) ?(type|cat|category|name|class|id"
    r"|code|family|encoded|enc|num|binary|multi|\d+)|class|target|(sub ?)?(category|cat)"
    r"|is ?(attack|malicious|anomaly|benign)|anomaly|verdict|ground ?truth|class (name|id)",
    "address": rf"(.* )?(ip|addr|address|mac|ipv[46] address)( ?(int|num|\d))?"
    rf"|(.* )?{_END} ?(ip|ipv[46]|addr|mac|host)|(ip|ipv[46]|eth|mac) {_END}|id (orig|resp) h",
    "port": rf"(.* )?{_END}? ?port( (no|num|number))?|port {_END}|id (orig|resp) p",
    "time": rf"(.* )?(time ?stamp|date|date ?time|epoch)( .*)?|ts|time|[sl]time|time {_EDGE}"
    rf"|(flow )?{_EDGE} ?(time|ts|seen|switched|at)( .s)?|flow ?(start|end)( ?\w*seconds| .s)?"
    r"|.* (first|last) seen( .s)?",
    "identifier": r"(.* )?(uid|uuid|guid)|id|index|idx|no|level 0|unnamed \d+|index level \d+"
    r"|(row|flow|record|conn|connection|session|stream|sample|event|frame|line|serial|community"
    r"|pk seq) ?(id|no|num|number|index|idx|hash)|row",
    "other": r"data ?set( name)?|(source )?file ?(name)?|scenario|split|fold",
}
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_TEXT = {
    "address": re.compile(
        rf"({_OCTET}\.){{3}}{_OCTET}([-:/_ ,].*)?|([0-9a-f]{{2}}[:-]){{5}}[0-9a-f]{{2}}"
        r"|\[?([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}(\].*)?|\[?[0-9a-f:]*::[0-9a-f:.]*([\]%/].*)?",
        re.IGNORECASE,
    ),
    "time": re.compile(
        r".{0,30}\d:\d\d:\d\d.{0,30}|(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
        r"|\d\d?/\d\d?/\d\d|\d\d?[- ][a-z]{3}[- ]\d{2,4})([ t].*)?|\d\d?:\d\d(\.\d+| ?[ap]m)?",
        re.IGNORECASE,
    ),
}
_FEWEST_ROWS = 30  # Below this, a real feature can look like anything by chance.
_UNIX_TIME = (1.2e9, 2.2e9)  # 2008 to 2039
_TEN_YEARS = 3.2e8


def role_by_name(name: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    words = " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, words)), None)


def named_like_label(name: str) -> bool:
    return role_by_name(name) == "label" or squash(name) == "label"


def role_by_text(words: list[str]) -> str | None:
    """Whether most of these distinct words are addresses, or times."""
    for role, pattern in _TEXT.items():
        if sum(bool(pattern.fullmatch(word[:100])) for word in words) > 0.8 * len(words):
            return role
    return None


def suspicion(values: NDArray[Any], is_text: bool, labels: list[NDArray[Any]]) -> str | None:
    """Why a column looks like a leak, from training rows in file order.

    `labels` are those rows' classes, at each level of detail that is known.
    """
    if len(values) < _FEWEST_ROWS:
        return None
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if is_text and len(distinct) > len(values) / 2:
        return "an identifier: most of its values occur once"
    if not is_text and (reason := _counts_rows_or_time(values[np.isfinite(values)])):
        return reason
    if len(distinct) <= min(len(values) / 5, 2_000):
        could_be_codes = is_text or _are_codes(distinct[~np.isnan(distinct)])
        if any(_restates(codes, classes, is_text, could_be_codes) for classes in labels):
            return "restates the label"
    return None


def _counts_rows_or_time(values: NDArray[np.float64]) -> str | None:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_ROWS / 3:
        return None
    low, high = distinct[distinct != 0][[0, -1]]  # Zero often stands for an unknown time.
    for unit in (1, 1e3, 1e6, 1e9):
        if _UNIX_TIME[0] < low / unit and high / unit < min(_UNIX_TIME[1], low / unit + _TEN_YEARS):
            return "a timestamp: all its values are Unix times"
    if len(distinct) < max(_FEWEST_ROWS, len(values) / 4):
        return None
    if (distinct == np.floor(distinct)).all():
        # Measurements repeat by chance at least as often as uniform draws do; serial numbers don't.
        pairs = (counts * (counts - 1) / 2).sum()
        by_chance = len(values) * (len(values) - 1) / 2 / (distinct[-1] - distinct[0] + 1)
        if pairs < min(0.75 * by_chance, by_chance - 3.5 * by_chance**0.5):
            return "a row number: its values repeat too seldom for a measurement"
        if pairs == 0 and np.median(np.abs(distinct)) > 2.0**44:
            return "an identifier: huge whole numbers that never repeat"
    steps = np.diff(values)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if min(rises, falls) <= 0.02 * max(rises, falls):
        return "a row number or a time: it follows the order of the rows"
    return None


def _are_codes(distinct: NDArray[np.float64]) -> bool:
    """Whether these numbers count up from about zero, as an encoded label's do."""
    return bool(((distinct == np.floor(distinct)) & (np.abs(distinct) <= 2 * len(distinct))).all())


def _restates(
    codes: NDArray[np.intp], classes: NDArray[Any], is_text: bool, could_be_codes: bool
) -> bool:
    classes, names = pd.factorize(classes)
    table = np.bincount(codes * len(names) + classes, minlength=(codes.max() + 1) * len(names))
    table = table.reshape(-1, len(names))
    if _determines(table.T):  # The same label, or a coarser one.
        return True
    # A finer label. A measurement can separate the classes too, but it spreads within each of
    # them, whereas finer labels leave one class, the benign one, undivided.
    undivided = (table.max(axis=0) == table.sum(axis=0)) & (table.sum(axis=0) >= 10)
    return could_be_codes and (is_text or bool(undivided.any())) and _determines(table)


def _determines(table: NDArray[np.intp]) -> bool:
    """Whether the row tells the column, with a thousandth of the errors of a blind guess."""
    errors = table.sum() - table.max(axis=1).sum()
    blind_errors = table.sum() - table.sum(axis=0).max()
    return bool(blind_errors >= 10 and errors <= blind_errors / 1_000)

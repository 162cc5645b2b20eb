"""Columns that would let a tree score well without learning anything about traffic."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treegate.flows.layout import Role
from treegate.flows.names import spaced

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
_NAMES: dict[Role, str] = {
    "label": r"(.* )?(labels?|attack|malicious)|(label|attack) ?(type|cat|category|name|class|id"
    r"|code|family|encoded|enc|num|binary|multi|\d+)|class|target|(sub ?)?(category|cat)"
    r"|is ?(attack|malicious|anomaly|benign|normal)|anomaly|verdict|ground ?truth|class (name|id)",
    "address": rf"(.* )?(ip|addr|address|mac|ipv[46] ?address)( ?(int|num|\d))?"
    rf"|(.* )?{_END} ?(ip|ipv[46]|addr|mac|host)|(ip|ipv[46]|eth|mac) {_END}|id (orig|resp) h"
    rf"|(.* )?oui|{_END} asn?",
    "port": rf"(.* )?{_END}? ?port( (no|num|number))?|port {_END}|id (orig|resp) p|[sd]pt?",
    "time": rf"(.* )?(time ?stamp|date|date ?time|epoch)( .*)?|ts|time|[sl]time|time {_EDGE}"
    rf"|(flow )?{_EDGE} ?(time|ts|seen|switched|at)( .s)?|flow ?(start|end)( ?\w*seconds| .s)?"
    r"|.* (first|last) seen( .s)?",
    "identifier": r"(.* )?(uid|uuid|guid)|id|index|idx|no|level 0|unnamed \d+|index level \d+"
    r"|(row|flow|record|conn|connection|session|stream|sample|event|frame|line|serial|community"
    r"|pk seq) ?(id|no|num|number|index|idx|hash)|row|(.* )?(server name|sni|vlan( id)?)",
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
_LONGEST_WORD = 100  # Characters that are matched against the patterns.
_SHARE_OF_WORDS = 0.8  # That must be addresses, or times.
_MOST_VALUES_OF_A_LABEL = 2_000
_FLOWS_A_LABEL_VALUE = 5  # At least, on average.
_FEW_CODES = 16
_NEGLIGIBLE = 0.001  # A share of errors, or of a class.
_FEWEST_BLIND_ERRORS = 10
_STEPS_BACK = 0.02  # For each step forward, in a count that restarts now and then.
_IN_ORDER = 0.99  # The correlation with the row's number.
_FEW_TWINS, _SIGMAS = 0.75, 5  # A share of those that chance gives, and the evidence for it.
_HUGE = 2.0**44  # More than any flow counts.
_COMMONEST_PORTS, _FEWEST_SERVICES = 6, 3
_CLIENT_PORTS = (1 << 15, 60_500, 65_535)  # The first, the least top, and the last.
_SHARE_OF_CLIENT_PORTS, _MANY_CLIENT_PORTS = 0.75, 2_000
_WEB_PORTS = [80, 443]
_SERVICE_PORTS = [21, 22, 23, 25, 53, 80, 111, 123, 137, 143, 389, 443, 445, 1900, 3389, 5353, 8080]


def role_by_name(name: str) -> Role | None:
    """What a column's name says that it is, if not a feature."""
    words = spaced(name)
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, words)), None)


def role_by_text(words: list[str]) -> str | None:
    """Whether most of these distinct words are addresses, or times."""
    for role, pattern in _TEXT.items():
        found = sum(bool(pattern.fullmatch(word[:_LONGEST_WORD])) for word in words)
        if found > _SHARE_OF_WORDS * len(words):
            return role
    return None


def suspicion(
    values: NDArray[np.float64],
    is_text: bool,
    classes: NDArray[np.int16],
    benign: NDArray[np.bool_] | None,
) -> str | None:
    """Why a column looks like a leak, from training rows in file order (text as codes).

    `classes` are those rows' classes, and `benign` marks the harmless ones where that is known.
    """
    if len(values) < _FEWEST_ROWS:
        return None
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if is_text and len(distinct) > len(values) / 2:
        return "an identifier: most of its values occur once"
    known = values[np.isfinite(values)]
    if not is_text and (reason := unix_time(known) or _numbers_rows(known) or _ports(known)):
        return reason
    if len(distinct) > min(len(values) / _FLOWS_A_LABEL_VALUE, _MOST_VALUES_OF_A_LABEL):
        return None
    by_class = _crosstab(codes, classes)
    if _determines(by_class.T):
        return "restates the label"
    # A finer label determines the class. So can a measurement, but that spreads within every
    # class, whereas a finer label's codes leave the benign class undivided.
    table = by_class if benign is None else _crosstab(codes, benign)
    undivided = table.max(axis=0) >= (1 - _NEGLIGIBLE) * table.sum(axis=0)
    coded = _are_codes(distinct) and (undivided.any() if benign is None else undivided[-1])
    return "restates the label" if (is_text or coded) and _determines(table) else None


def unix_time(values: NDArray[np.float64]) -> str | None:
    """Seconds to nanoseconds since 1970, all within ten years. Zero may stand for unknown."""
    known = values[np.isfinite(values) & (values != 0)]
    if len(known) < _FEWEST_ROWS:
        return None
    for unit in (1, 1e3, 1e6, 1e9):
        low, high = known.min() / unit, known.max() / unit
        if _UNIX_TIME[0] < low < high < min(_UNIX_TIME[1], low + _TEN_YEARS):
            return "a timestamp: all its values are Unix times"
    return None


def _numbers_rows(values: NDArray[np.float64]) -> str | None:
    distinct, order, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < _FEWEST_ROWS:
        return None
    # The first test allows for a count that restarts in each file, the second for times that are
    # slightly out of order, as when flows are written at their end.
    steps = np.diff(order)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    drift = abs(np.corrcoef(order, np.arange(len(order)))[0, 1])
    if min(rises, falls) <= _STEPS_BACK * max(rises, falls) or drift > _IN_ORDER:
        return "a row number or a time: it follows the order of the rows"
    if len(distinct) < len(values) / 4 or (distinct != np.floor(distinct)).any():
        return None
    # In random draws from any distribution, pairs of equal values are at least half as common as
    # pairs one step apart. Serial numbers have neighbours but no twins, however they are shuffled.
    apart = np.diff(distinct)
    twins = (counts * (counts - 1) / 2).sum()
    by_chance = (counts[1:] * counts[:-1])[apart == apart.min()].sum() / 2
    sigma = (by_chance / 2 + twins) ** 0.5
    if twins < min(_FEW_TWINS * by_chance, by_chance - _SIGMAS * sigma):
        return "a row number: its values repeat too seldom for a measurement"
    if twins == 0 and np.median(np.abs(distinct)) > _HUGE:
        return "an identifier: huge whole numbers that never repeat"
    return None


def _ports(values: NDArray[np.float64]) -> str | None:
    distinct, counts = np.unique(values, return_counts=True)
    first, least_top, last = _CLIENT_PORTS
    if len(distinct) < _FEWEST_SERVICES or (distinct != np.floor(distinct).clip(0, last)).any():
        return None
    commonest = distinct[np.argsort(-counts, kind="stable")[:_COMMONEST_PORTS]]
    services = np.isin(commonest, _SERVICE_PORTS).sum()
    if services >= _FEWEST_SERVICES and np.isin(_WEB_PORTS, commonest).any():
        return "a port: its commonest values are those of well-known services"
    # Clients draw from the upper half, to 60999 or 65535. A measurement fills the lower one first.
    ephemeral = distinct >= first
    spread = ephemeral.sum() >= max(_FEWEST_ROWS, min(len(values) / 4, _MANY_CLIENT_PORTS))
    if spread and ephemeral.mean() > _SHARE_OF_CLIENT_PORTS and distinct[-1] > least_top:
        return "a port: its values are spread over the range that clients use"
    return None


def _are_codes(distinct: NDArray[np.float64]) -> bool:
    """Whether these are whole numbers that are few or count up from zero, as a label's codes."""
    known = distinct[~np.isnan(distinct)]
    compact = len(known) <= _FEW_CODES or np.abs(known).max() <= 2 * len(known)
    return bool(compact and (known == np.floor(known)).all())


def _crosstab(codes: NDArray[np.intp], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Counts by value (rows) and by class (columns, sorted)."""
    classes, names = pd.factorize(classes, sort=True)
    counts = np.bincount(codes * len(names) + classes, minlength=(codes.max() + 1) * len(names))
    return counts.reshape(-1, len(names))


def _determines(table: NDArray[np.intp]) -> bool:
    """Whether the row tells the column, with a thousandth of the errors of a blind guess."""
    errors = table.sum() - table.max(axis=1).sum()
    blind_errors = table.sum() - table.sum(axis=0).max()
    return bool(blind_errors >= _FEWEST_BLIND_ERRORS and errors <= _NEGLIGIBLE * blind_errors)

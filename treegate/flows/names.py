"""Column names: made distinct, matched as people type them, and quoted in messages."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

_LONGEST_NAME = 80
_LONGEST_MESSAGE = 200


def distinct(header: Iterable[object]) -> list[str]:
    """Trim and unwrap names. Blank and repeated ones are named as by pandas, so its files match."""
    unwrapped = (" ".join(map(str.strip, str(name).strip().splitlines())) for name in header)
    given = [name or f"Unnamed: {at}" for at, name in enumerate(unwrapped)]
    reserved = set(given)
    names: dict[str, None] = {}
    for name in given:
        candidate, copy = name, 0
        while candidate in names or (copy and candidate in reserved):
            copy += 1
            candidate = f"{name}.{copy}"
        names[candidate] = None
    return list(names)


def caseless(name: str) -> str:
    """The name without regard to letter case or the amount of space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@lru_cache(maxsize=4096)  # Each layout asks for each column.
def squash(name: str) -> str:
    """Only the name's letters and digits: `Flow Bytes/s` and `flow_bytes_s` are one field."""
    return re.sub(r"[\W_]", "", name.casefold())


def spaced(name: str) -> str:
    """The name's words in lower case: `srcIp_bytes` gives `src ip bytes`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:_LONGEST_NAME])
    return " ".join(re.findall(r"[^\W_]+", parted.casefold()))


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to its column: the one spelled alike, else the only `caseless` one."""
    trimmed = {name: str(name).strip() for name in wanted}
    exact = set(trimmed.values()).intersection(names)
    alike = defaultdict(list)
    for name in names:
        if name not in exact:
            alike[caseless(name)].append(name)
    found = {name: [key] if key in exact else alike[caseless(key)] for name, key in trimmed.items()}
    return {name: columns[0] for name, columns in found.items() if len(columns) == 1}


def require(wanted: Iterable[str], names: Sequence[str], where: str) -> dict[str, str]:
    """Like `match`, but refuse a name that has no column."""
    wanted = list(wanted)
    found = match(wanted, names)
    if missing := [name for name in wanted if name not in found]:
        close = difflib.get_close_matches(
            caseless(str(missing[0])), [caseless(name) for name in names]
        )
        near = [name for name in names if caseless(name) in close]
        hint = f"did you mean {listed(near)}?" if near else f"it has {listed(names)}"
        raise ValueError(f"{where} has no column {listed(missing)}; {hint}")
    return found


def quoted(text: object) -> str:
    """Someone else's text, made short and safe for a one-line message."""
    text = str(text)
    return repr(text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "...")


def one_line(message: object) -> str:
    """A library's message, which may quote a file, as one short line."""
    return repr(str(message)[:_LONGEST_MESSAGE])[1:-1].replace("\\'", "'")


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first `most` items, quoted, and how many more there are."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more

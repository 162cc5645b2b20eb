"""Zeek's tab-separated logs, read so that they give the same cells as its JSON."""

import re
from collections.abc import Iterator, Sequence

from treegate.flows.cells import respelled
from treegate.flows.files import InputFile
from treegate.flows.formats import text
from treegate.flows.names import listed

FIELDS = re.compile(r"^#fields\t(.*)", re.MULTILINE)
_IOT23_SEPARATOR = "   "  # IoT-23 appended its labels to Zeek's fields with spaces.
# Zeek's JSON keeps control characters as \xNN, other than \b, \t, \n, \f and \r.
_ESCAPE = re.compile(rb"\\(\\|x(?:0[89acd]|(?!7f)[2-9a-f][0-9a-f]))", re.IGNORECASE)


def open_zeek(file: InputFile, head: str) -> text.Content:
    """The first `#fields` line names the columns. Logs that were joined each have their own."""
    names = _split(FIELDS.findall(head)[0])

    def logs() -> Iterator[tuple[str | None, str]]:
        fields = None
        for block, _ in text.blocks(file):
            parts = FIELDS.split(block) if "#fields" in block else [block]
            yield from zip([fields, *parts[1::2]], parts[::2], strict=True)
            fields = parts[-2] if len(parts) > 1 else fields

    def batches(positions: Sequence[int]) -> Iterator[text.Batch]:
        def parse(log: tuple[str | None, str]) -> text.Batch:
            fields, rows = log[0] or "\t".join(names), re.sub("\n#.*", "", f"\n{log[1]}")
            own = _split(fields)
            if lacking := [names[at] for at in positions if names[at] not in own]:
                raise ValueError(f"{file}: a later log in it lacks {listed(lacking)}; split it")
            places = positions if own == names else [own.index(names[at]) for at in positions]
            rows = rows.replace(_IOT23_SEPARATOR, "\t") if _IOT23_SEPARATOR in fields else rows
            batch = text.parse_rows(rows, file, len(own), places, "\t", quotes=False)
            return [respelled(run, r"\\", _unescaped) for run in batch] if "\\" in rows else batch

        return text.in_parallel(parse, logs())

    return text.Content(names, batches)


def _split(fields: str) -> list[str]:
    return fields.rstrip().replace(_IOT23_SEPARATOR, "\t").split("\t")


def _unescaped(cell: str) -> str:
    def byte(found: re.Match[bytes]) -> bytes:
        return found[1] if len(found[1]) == 1 else bytes.fromhex(found[1][1:].decode())

    return _ESCAPE.sub(byte, cell.encode()).decode(errors="backslashreplace")

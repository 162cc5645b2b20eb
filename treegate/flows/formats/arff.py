"""Weka's ARFF, in its dense form."""

import re
from collections.abc import Iterator, Sequence

from treegate.flows.files import InputFile
from treegate.flows.formats import text

DATA = re.compile(r"^[ \t]*@data[ \t]*(%.*)?$", re.IGNORECASE | re.MULTILINE)
_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)", re.IGNORECASE | re.MULTILINE)
# What CSV writes otherwise: a quoted value, a comment, and tabs between or around values.
_NOT_CSV = re.compile(
    rf"(?<![^\s,])[ ]*+(?P<quoted>{_QUOTED})[ ]*|%.*|(?<![ \t])[ \t]++(?=[,%\n])"
    r"|(?<![^,\n])[ \t]++|(?P<tabs>\t[ \t]*)"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def open_arff(file: InputFile, head: str) -> text.Content:
    """`head` is the file's first lines, which hold `@data`."""
    header, _, rows = DATA.split(head, maxsplit=1)
    names = [_unquoted(name) for name in _ATTRIBUTE.findall(header)]
    if not names:
        raise ValueError(f"{file} is ARFF without any @attribute line")
    if re.search(r"\n[ \t]*\{", rows):
        raise ValueError(f"{file} is sparse ARFF; save it with every value written out")

    def batches(positions: Sequence[int]) -> Iterator[text.Batch]:
        def parse(part: tuple[str, bool]) -> text.Batch:
            rows = part[0] + "\n"
            if any(sign in rows for sign in "'\"%\t"):
                rows = _NOT_CSV.sub(_as_csv, rows)
            return text.parse_rows(rows, file, len(names), positions, ",", quotes=True)

        return text.in_parallel(parse, text.blocks(file, header.count("\n") + 1))

    return text.Content(names, batches)


def _as_csv(found: re.Match[str]) -> str:
    if found["quoted"]:
        return '"' + _unquoted(found["quoted"]).replace('"', '""') + '"'
    return "," if found["tabs"] else ""


def _unquoted(word: str) -> str:
    if word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda found: _CONTROLS.get(found[1], found[1]), word[1:-1])

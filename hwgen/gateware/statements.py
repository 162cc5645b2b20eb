"""The body of a module that Yosys wrote, as statements, with its numbered wires given up.

Yosys writes one operator to a statement, and calls the wires between them `_123_`. Here each such
wire is folded into the statement that reads it, or else named after that statement.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

NAME = re.compile(r"\\\S+ |(?<![\w'$.])[A-Za-z_]\w*")
_NUMBERED = re.compile(r"\b_\d+_\b")
_DECLARATION = re.compile(
    r"^  (?:wire|reg) (?:signed )?(?:\[(?P<top>\d+):(?P<low>\d+)\] )?(?P<name>\\\S+ |\w+).*;\n",
    re.MULTILINE,
)
_STATEMENT = re.compile(r"^  \S.*\n(?:(?:   .*|  end\w*|  \);)\n)*", re.MULTILINE)
_WHOLE_ASSIGNMENT = re.compile(r"  assign (\\\S+ |\w+) = (.*);\n")
_TARGET = re.compile(
    r"^ *(?:assign |(?:else )?(?:if \(.*\) )?)(\\\S+ |\w+)(?:\[.*?\])? <?= ", re.MULTILINE
)
_COMPARES = re.compile(r" (?:[<>=!]=|[<>]|&&|\|\|) |^[!&|^] ")
_ARITHMETIC = re.compile(r" (?:[-+*/%]|<<+|>>+) |^- |\$")
_INVERSE = re.compile(r"[~!] [A-Za-z]\w*(?:\[\d+\])?")
_REPEATED = re.compile(r"\{ ([\w\[\]]+)(?:, \1)+ \}")
_LONGEST_FOLDED = 72

# Where a wire is read: as a whole right-hand side, as the condition of an `if` or a `?:`, in a
# concatenation, beside a bitwise operator, with or in an index, or elsewhere.
type _Place = Literal["alone", "if", "select", "joined", "bitwise", "indexed", "other"]


@dataclass
class Statement:
    """`target` is the name that it drives, if just one. `value` is set if it is a plain
    assignment to the whole of that name."""

    text: str
    target: str | None
    value: str | None


def parse(body: str, port_widths: Mapping[str, int]) -> tuple[dict[str, str], list[Statement]]:
    """The declarations by name, and the other statements."""
    found = list(_DECLARATION.finditer(body))
    declarations = {match["name"]: match[0] for match in found}
    widths = {d["name"]: int(d["top"] or 0) - int(d["low"] or 0) + 1 for d in found}
    widths |= port_widths
    statements = list(map(_statement, _STATEMENT.findall(_DECLARATION.sub("", body))))
    statements = _folded(statements, widths)
    names = _names_for(statements, taken=set(widths))

    def renamed(text: str) -> str:
        return _NUMBERED.sub(lambda wire: names.get(wire[0], wire[0]), text)

    declarations = {renamed(name): renamed(line) for name, line in declarations.items()}
    return declarations, [_statement(_tightened(renamed(s.text))) for s in statements]


def _tightened(text: str) -> str:
    """With `~ a` as `~a`, and `{ a, a, a }` as `{3{a}}`."""
    text = _REPEATED.sub(lambda run: f"{{{run[0].count(',') + 1}{{{run[1]}}}}}", text)
    return re.sub(r"(?<=[ (])([~!]) ", r"\1", text)


def _statement(text: str) -> Statement:
    if whole := _WHOLE_ASSIGNMENT.fullmatch(text):
        return Statement(text, whole[1], whole[2])
    driven = _TARGET.search(text)
    return Statement(text, driven[1] if driven else None, None)


def _folded(statements: list[Statement], widths: Mapping[str, int]) -> list[Statement]:
    """The statements, with numbered wires replaced by their values wherever that is exact."""
    drivers = {s.target: s for s in statements if s.value and _NUMBERED.fullmatch(s.target or "")}
    reads = Counter(wire for s in statements for wire in _NUMBERED.findall(s.value or s.text))

    def expanded(reader: Statement, room: int) -> str:
        text = reader.value or reader.text

        def fold(read: re.Match[str]) -> str:
            wire, driver = read[0], drivers.get(read[0])
            if driver is None or driver.value is None:
                return wire
            is_inverse = _INVERSE.fullmatch(driver.value) and not text.startswith(("~", "!"))
            place = _place(reader, read)
            same_width = widths[wire] == widths.get(reader.target or "")
            if not _is_exact(driver.value, place, same_width):
                return wire
            if not is_inverse and (reads[wire] > 1 or len(driver.value) > room):
                return wire
            value = expanded(driver, room - len(driver.value))
            return value if is_inverse or place in ("alone", "if") else f"({value})"

        return _NUMBERED.sub(fold, text)

    # Only the wires that some statement still reads keep their own.
    kept, unread = {}, dict(drivers)
    waiting = [s for s in statements if s.target not in drivers]
    while waiting:
        reader = waiting.pop()
        text = expanded(reader, _LONGEST_FOLDED)
        waiting += [unread.pop(wire) for wire in _NUMBERED.findall(text) if wire in unread]
        kept[id(reader)] = f"  assign {reader.target} = {text};\n" if reader.value else text
    return [_statement(kept[id(s)]) for s in statements if id(s) in kept]


def _place(reader: Statement, read: re.Match[str]) -> _Place:
    before, after = read.string[: read.start()], read.string[read.end() :]
    if after.startswith("[") or before.count("[") > before.count("]"):
        return "indexed"
    if before.endswith("if (") and after.startswith(")"):
        return "if"
    if reader.value is None:
        return "alone" if before.endswith(" <= ") and after.startswith(";") else "other"
    if not before and (not after or after.startswith(" ?")):
        return "select" if after else "alone"
    if before.count("{") > before.count("}"):
        return "joined"
    is_bitwise = not (_COMPARES.search(reader.value) or _ARITHMETIC.search(reader.value))
    return "bitwise" if is_bitwise else "other"


def _is_exact(value: str, place: _Place, same_width: bool) -> bool:
    """Verilog widens an expression to suit its surroundings, which can change it."""
    if place == "indexed":
        return False
    if _COMPARES.search(value) or (place == "alone" and same_width):
        return True
    keeps_own_width = place in ("if", "select", "joined")
    return not _ARITHMETIC.search(value) and (
        keeps_own_width or (place == "bitwise" and same_width)
    )


def _names_for(statements: list[Statement], taken: set[str]) -> dict[str, str]:
    """For each numbered wire, a name after the first named signal that it leads to."""
    drivers = defaultdict(list)
    for statement in statements:
        drivers[statement.target].append(statement)
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for statement in statements:
        if _NUMBERED.fullmatch(statement.target or ""):
            continue
        stem, waiting = re.sub(r"\W", "", statement.target or "port"), [statement]
        while waiting:
            for wire in _NUMBERED.findall(waiting.pop().text):
                while wire not in names:
                    counts[stem] += 1
                    if (name := f"{stem}_term{counts[stem]}") not in taken:
                        names[wire] = name
                        waiting += drivers[wire]
    return names

"""Yosys's Verilog, laid out for a reviewer: commented ports, then a paragraph for each part.

The logic stays as it is. Initial values get a block of their own, which is how Verilator's lint
wants them, and a part's plain registers share one block, which halves the time that Icarus takes.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from treegate.hwgen.gateware.statements import NAME, Statement, parse

#: No delay depends on it, but simulators object if only some of a design's modules have one.
TIMESCALE = "`timescale 1ns / 1ps\n"

# For Vivado and Quartus. Yosys heeds only a `keep` on the block that updates the registers.
_NO_SHIFT_REGISTERS = (
    '(* shreg_extract = "no", altera_attribute = "-name AUTO_SHIFT_REGISTER_RECOGNITION OFF" *)\n'
)
_PORT = re.compile(r"  (input|output) (.*?)(\w+);\n  (wire|reg) .*?\3( = .*)?;\n")
_PLAIN_UPDATE = re.compile(r"  (always @\(posedge \w+\))\n(    \w+ <= .*;\n)")
_INSTANCE = re.compile(r"  \w+ (\w+) \(\n")


class Part(NamedTuple):
    """A paragraph of a module, under a `comment`. Those of a lower `place` come first."""

    place: int
    comment: str


#: The part of a signal or an instance, by name. A wire goes no later than its first reader.
type Parts = Callable[[str], Part | None]

_REST = Part(1 << 30, "")


def by_patterns(comments: Mapping[str, str]) -> Parts:
    """Parts in the order given: for each comment, a pattern that its signals' names start with."""
    parts = [(re.compile(start), Part(n, text)) for n, (text, start) in enumerate(comments.items())]
    return lambda name: next((part for start, part in parts if start.match(name)), None)


def tidy(
    module: str,
    order: Collection[str],
    partly_used: Sequence[str],
    meanings: Mapping[str, str] | None = None,
    parts: Parts = lambda name: None,
    constants: str = "",
    keep_registers: bool = False,
) -> str:
    """`module` with its ports in `order`, each with its meaning, then `constants`, then its parts.

    `partly_used` are adjacent ports not all of whose bits are read; lint is told not to mind.
    `keep_registers` tells synthesis not to turn plain registers into shift registers, made of LUTs.
    """
    head, _, body = module.partition(");\n")
    ports = _PORT.findall(body)
    lines = {name: f"  {way} {kind} {size}{name}," for way, size, name, kind, _ in ports}
    last = list(order)[-1]
    lines[last] = lines[last].removesuffix(",")
    for name, meaning in (meanings or {}).items():
        if name in lines:
            lines[name] = f"  // {meaning}\n{lines[name]}"
    if partly_used:
        lines[partly_used[0]] = f"  /* verilator lint_off UNUSED */\n{lines[partly_used[0]]}"
        lines[partly_used[-1]] += "\n  /* verilator lint_on UNUSED */"

    widths = {name: int(re.sub(r":.*|\D", "", size) or 0) + 1 for _, size, name, *_ in ports}
    declarations, statements = parse(_PORT.sub("", body), widths)
    initial = [f"    {name}{value};\n" for _, _, name, _, value in ports if value]
    for name, line in declarations.items():
        declared, _, value = line.partition(" = ")
        if value:
            declarations[name] = f"{declared};\n"
            initial.append(f"    {name} = {value}")
    attributes, keep = (_NO_SHIFT_REGISTERS, "(* keep *) ") if keep_registers else ("", "")
    paragraphs = [
        _paragraph(part, members, declarations, keep)
        for part, members in _in_parts(statements, parts)
    ]
    paragraphs.append(f"  // Values at power-up.\n  initial begin\n{''.join(initial)}  end\n")
    port_list = "\n".join(lines[name] for name in order)
    return (
        f"{TIMESCALE}{attributes}{head.partition('(')[0]} (\n{port_list}\n);\n"
        f"{'\n'.join(filter(None, [constants, *paragraphs]))}endmodule\n"
    )


def _in_parts(statements: list[Statement], parts: Parts) -> list[tuple[Part, list[Statement]]]:
    """Each part's statements, in which a wire is assigned before it is read."""
    named = defaultdict(list)
    for statement in statements:
        instance = _INSTANCE.match(statement.text)
        name = instance[1] if instance else statement.target
        named[parts(name or "") or _REST].append(statement)
    unplaced = {s.target: s for s in statements if s.value}
    ordered = [(part, list(_after_wires(named[part], unplaced))) for part in sorted(named)]
    return [(part, members) for part, members in ordered if members]


def _after_wires(
    statements: list[Statement], unplaced: dict[str | None, Statement]
) -> Iterator[Statement]:
    """The statements, each after the `unplaced` wires that it reads, which are taken out."""
    for first in statements:
        if first.value and unplaced.pop(first.target, None) is None:
            continue
        path = [(first, NAME.finditer(first.text))]
        while path:
            statement, reads = path[-1]
            wire = next((unplaced.pop(read[0]) for read in reads if read[0] in unplaced), None)
            if wire is None:
                path.pop()
                yield statement
            else:
                path.append((wire, NAME.finditer(wire.text)))


def _paragraph(
    part: Part, statements: list[Statement], undeclared: dict[str, str], keep: str
) -> str:
    """Declarations, wires, then the rest. What is first met here leaves `undeclared`."""
    declarations, wires, others = [], [], []
    updates = defaultdict(list)
    for statement in statements:
        text, name = statement.text, statement.target or ""
        if statement.value and name in undeclared and name not in NAME.findall(statement.value):
            text = f"{undeclared.pop(name).removesuffix(';\n')} = {statement.value};\n"
        declarations += [undeclared.pop(read) for read in NAME.findall(text) if read in undeclared]
        if statement.value:
            wires.append(text)
        elif update := _PLAIN_UPDATE.fullmatch(text):
            updates[update[1]].append(update[2])
        else:
            others.append(text)
    blocks = [
        f"  {keep}{always} begin\n{''.join(lines)}  end\n" for always, lines in updates.items()
    ]
    comment = [f"  // {line}\n" for line in part.comment.splitlines()]
    return "".join([*comment, *declarations, *wires, *others, *blocks])

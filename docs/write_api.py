"""Write api.md, the reference of the Python API, from the docstrings: `make api`."""

import dataclasses
import inspect
import re
from pathlib import Path

import treegate
from treegate import flows, rank, testing
from treegate.hwgen.handoff import component

PAGE = Path(__file__).with_name("api.md")
OPENING = """\
# The Python API

Everything that a command does, a function does too. This page is made from the docstrings, which
`help(treegate.build)` also shows. [Commands](commands.md) says how flags map to keywords.
"""
OTHERS = {
    "treegate.flows.load": flows.load,
    "treegate.flows.read": flows.read,
    "treegate.testing.assert_bundle": testing.assert_bundle,
    "treegate.hwgen.handoff.component.component": component.component,
}


def reference():
    public = {f"treegate.{name}": getattr(treegate, name) for name in treegate.__all__}
    selectors = {f"treegate.rank.{name}": getattr(rank, name) for name in rank.__all__}
    functions = {name: it for name, it in (public | OTHERS).items() if not inspect.isclass(it)}
    classes = {name: it for name, it in public.items() if inspect.isclass(it)}
    # A record that a function returns is public too, though it is never imported.
    for function in functions.values():
        returned = inspect.signature(function).return_annotation
        if dataclasses.is_dataclass(returned) and returned not in classes.values():
            classes[returned.__name__] = returned

    parts, described = [OPENING, "## Functions\n"], {}
    for name, function in sorted(functions.items(), key=lambda item: (item[0].count("."), item[0])):
        parts.append(function_entry(name, function, described))
    parts += ["## Classes\n", *(class_entry(*item) for item in (classes | selectors).items())]
    return "\n".join(parts)


def function_entry(name, function, described):
    """`described` holds the options that an earlier entry has a row for, with that entry's name."""
    signature, (text, arguments) = inspect.signature(function), split_arguments(function)
    positional = [p.name for p in signature.parameters.values() if p.kind < p.KEYWORD_ONLY]
    shown = [*positional, "..."] if len(positional) < len(signature.parameters) else positional
    rows, shared = [], {}
    for keyword, parameter in signature.parameters.items():
        default = "" if parameter.default is parameter.empty else f"`{parameter.default!r}`"
        meaning = re.sub(r" \(default: \S+\)$", "", arguments.get(keyword, ""))
        kind = cell(type_text(parameter.annotation))
        row = f"| `{keyword}` | {kind} | {default} | {cell(meaning)} |"
        first = described.setdefault(row, name)
        if first != name and keyword not in positional:
            shared.setdefault(first, []).append(f"`{keyword}`")
        else:
            rows.append(row)
    lines = [
        f"### `{name}`\n",
        f"`({', '.join(shown)})` gives {type_text(signature.return_annotation)}.\n",
    ]
    lines += [text, "", "| Argument | Type | Default | Meaning |", "|---|---|---|---|", *rows, ""]
    lines += [f"As in `{first}`: {', '.join(names)}.\n" for first, names in shared.items()]
    return "\n".join(lines)


def class_entry(name, kind):
    text, arguments = split_arguments(kind)
    lines = [f"### `{name}`\n", text, ""]
    lines += [f"- `{keyword}`: {meaning}" for keyword, meaning in arguments.items()]
    if dataclasses.is_dataclass(kind):
        fields = [f"`{field.name}`" for field in dataclasses.fields(kind) if field.name[0] != "_"]
        lines.append(f"- Fields: {', '.join(fields)}.")
    for member, value in vars(kind).items():
        is_method = inspect.isroutine(getattr(kind, member, None)) and callable(
            getattr(kind, member)
        )
        is_member = is_method or hasattr(value, "__get__")
        if is_member and member[0] != "_" and member != "shown" and not member.startswith("set_"):
            summary = " ".join((getattr(kind, member).__doc__ or "").partition("\n\n")[0].split())
            lines.append(f"- `{member}{'()' * is_method}`" + f": {summary}" * bool(summary))
    return "\n".join(lines).rstrip() + "\n"


def split_arguments(documented):
    """A docstring's text, and the meaning of each name under its `Args:`."""
    text, _, listing = inspect.getdoc(documented).partition("\nArgs:\n")
    entries = re.findall(r"(?m)^    (\w[\w, ]*): (.*(?:\n {8}.*)*)", listing)
    return text.strip(), {name: " ".join(meaning.split()) for name, meaning in entries}


def type_text(annotation):
    text = re.sub(r"\b(?:\w+\.)+(?=\w)", "", inspect.formatannotation(annotation))
    return f"`{text}`"


def cell(text):
    return text.replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(reference())

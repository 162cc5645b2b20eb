"""Users' names and labels, made to stay plain text wherever they are written."""

import re


def printable(text: object) -> str:
    """With control characters spelled out, so that it cannot steer a terminal or break XML."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole)


def markdown(value: object) -> str:
    """With Markdown's special characters escaped, also for a table's cell."""
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", printable(value))


def c_string(value: object) -> str:
    """A C string literal of the value's UTF-8."""
    plain = re.compile(r"[\w .,:+\-/()]", re.ASCII)
    octets = str(value).encode(errors="replace")
    return '"' + "".join(chr(o) if plain.match(chr(o)) else f"\\{o:03o}" for o in octets) + '"'

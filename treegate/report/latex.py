"""Tables for a paper. They need no package, and every character of a user's text stays text."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

from treegate.results.means import Mean

# How every file starts, which tells it from a user's.
OPENING = "% Written by treegate. \\input this file in a paper, or compile it alone.\n"
# LaTeX makes \@nodocument equal to \relax once a document has begun.
_BEGIN = r"""\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\treegatebegin{}\def\treegateend{}%
\else
  \def\treegatebegin{\documentclass{article}\textwidth=18cm\oddsidemargin=-1cm\begin{document}}%
  \def\treegateend{\end{document}}%
\fi
\treegatebegin
"""
_END = "\\treegateend\n"
_ROWS_ON_A_PAGE = 45
_LONGEST_NAME = 60

_SAFE_PUNCTUATION = " .,:;()/+=*@"
# The braces after a hyphen keep two of them from becoming a dash.
_SPELLINGS = {"_": r"\_", "%": r"\%", "&": r"\&", "#": r"\#", "-": "-{}", "'": "'{}"}
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}


@dataclass(frozen=True)
class Number:
    """A cell: `scale` times a mean and its margin, to so many decimal places."""

    mean: Mean | None
    places: int = 2
    scale: float = 100

    def __str__(self) -> str:
        if self.mean is None:
            return "--"
        parts = (x * self.scale for x in (self.mean.value, self.mean.margin) if x is not None)
        return "$" + r" \pm ".join(f"{x:.{self.places}f}" for x in parts) + "$"


@dataclass(frozen=True)
class LatexTable:
    """The caption, the header and each row's first cell are plain text."""

    caption: str
    header: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Number]]]


def document(tables: Iterable[LatexTable]) -> bytes:
    """A file that a paper can `\\input`, and that also compiles alone."""
    return (OPENING + _BEGIN + "".join(map(_floats, tables)) + _END).encode("ascii")


def escape(text: str) -> str:
    """Text as ASCII that prints it. A character that LaTeX's own fonts lack becomes its code."""
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    decomposed = unicodedata.normalize("NFD", character)
    letter, marks = decomposed[0], decomposed[1:]
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.isascii() and (character.isalnum() or character in _SAFE_PUNCTUATION):
        return character
    if character.isascii() and character.isprintable():
        # Only the typewriter font has every ASCII sign in its ASCII place.
        return rf"\texttt{{\symbol{{{ord(character)}}}}}"
    if letter.isascii() and letter.isalpha() and marks in _ACCENTS:
        return rf"\{_ACCENTS[marks]}{{{letter}}}"
    return f"(U+{ord(character):04X})"


def _floats(table: LatexTable) -> str:
    """One float for each page of rows."""
    pages: list[str] = []
    for rows in batched(table.rows, _ROWS_ON_A_PAGE, strict=False):
        lines = [
            r"\begin{table*}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escape(table.caption)}{' (Continued.)' * bool(pages)}}}\smallskip",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\hline",
            _line(map(_name, table.header)),
            r"\hline",
            *(_line([_name(name), *map(str, cells)]) for name, cells in rows),
            r"\hline",
            r"\end{tabular}",
            r"\end{table*}",
        ]
        pages.append("\n".join(lines) + "\n")
    # LaTeX can hold back only so many floats.
    return "\\clearpage\n".join(pages)


def _name(text: str) -> str:
    short = text if len(text) <= _LONGEST_NAME else text[:_LONGEST_NAME] + "..."
    # Without braces, a star that opens a row would belong to the line break before it.
    return f"{{{escape(short)}}}"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"

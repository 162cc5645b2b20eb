"""Which class means "no attack", where the data leaves no doubt.

A wrong guess would turn every false-alarm figure upside down, so 0 under a name such as `label` is
not enough: an encoder that sorts "attack" before "normal" gives the attacks that code.
"""

import re
from collections.abc import Sequence

from treegate.flows.layout import Layout
from treegate.flows.names import spaced

_HARMLESS = "benign|normal|legitimate|legit"
_HARMFUL = "attack|malicious|malware|anomaly|anomalous|abnormal|intrusion|threat|botnet|ddos|dos"
_BENIGN_CLASS = re.compile(f"({_HARMLESS})( ?traffic)?")
# A column's name that asks a question, such as `is_attack`, `benign` or `not_malicious`.
_QUESTION = re.compile(
    f"(label )?(is ?)?(?P<negated>(not|non|no) ?)?((?P<harmless>{_HARMLESS})|{_HARMFUL})"
    "( (label|flag|flow|traffic))?"
)
_NO_AND_YES = [("0", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")]


def certain_benign(classes: Sequence[str], column: str, layout: Layout) -> int | None:
    """The index of the benign class among a label column's classes, or None if it is in doubt."""
    named = [
        at
        for at, name in enumerate(classes)
        if _BENIGN_CLASS.fullmatch(spaced(name)) or _same(name, layout.benign)
    ]
    if named:
        return named[0] if len(named) == 1 else None
    field, answers = layout.find(column), [name.casefold() for name in classes]
    stated = field.benign if field else None
    question = _QUESTION.fullmatch(spaced(column))
    for no, yes in _NO_AND_YES:
        if set(answers) <= {no, yes} and question:
            yes_is_benign = bool(question["harmless"]) != bool(question["negated"])
            stated = yes if yes_is_benign else no
    # A layout's 0 is that of a column of 0 and 1, not of classes that someone has numbered.
    is_renumbered = stated == "0" and len(classes) > 2
    found = [at for at, name in enumerate(classes) if _same(name, stated)]
    return found[0] if found and not is_renumbered else None


def _same(name: str, other: str | None) -> bool:
    return other is not None and name.casefold() == other.casefold()

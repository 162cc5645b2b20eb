"""The kinds of port on which a core takes a feature. Each encodes, describes and bounds itself.

A value has three forms. *Raw* is as a flow file holds it, *coded* is the float that the model
takes, and a *word* is the bits on the port. A word's *ordinal* is an integer that rises with the
feature: the word as a number, or on a float32 port its place in numeric order, with +0.0 at 0.

To add a kind, subclass `Input`, list it in `KINDS`, and let `quantize.choose_format` choose it.
"""

from treegate.hwgen.model.ports.base import Input, Raw, Reading, Values
from treegate.hwgen.model.ports.categories import GAP, GAPS, CategoryInput, category_codes
from treegate.hwgen.model.ports.numbers import (
    CODES,
    FixedInput,
    Float32Input,
    IntegerInput,
    PairInput,
)

__all__ = [
    "CODES",
    "GAP",
    "GAPS",
    "KINDS",
    "CategoryInput",
    "FixedInput",
    "Float32Input",
    "Input",
    "IntegerInput",
    "PairInput",
    "Raw",
    "Reading",
    "Values",
    "category_codes",
]

KINDS: dict[str, type[Input]] = {
    kind.kind: kind for kind in (IntegerInput, PairInput, FixedInput, Float32Input, CategoryInput)
}

"""Whether a user's model takes a pair of codes as a real number, or packed as its port does.

A model does not say. One from a bundle has its manifest, and any other shows by its thresholds.
"""

from collections.abc import Collection, Sequence

from treegate.flows.names import match
from treegate.flows.tables import first_table
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.ports import CODES
from treegate.hwgen.model.quantize import Column, thresholds_of
from treegate.hwgen.model.tree import Tree
from treegate.keywords import ObjectOrFile
from treegate.options import GenerateOptions
from treegate.stages.within import bundled_ports


def pairs_of(options: GenerateOptions) -> list[str]:
    """The data's columns that its layout calls pairs of codes."""
    table = first_table(options.data, options)
    return [name for name in table.columns if table.field(name).behaviour == "code-pair"]


def packed_columns(
    model: ObjectOrFile, trees: Trees, columns: Sequence[Column], pairs: Collection[str]
) -> list[str]:
    """The `columns` that the model takes packed. Outside a bundle, only `pairs` can be."""
    names = [column.name for column in columns]
    if ports := bundled_ports(model):
        return list(match(names, [name for name, port in ports.items() if port.is_pair]))
    # Half way from a lone code to the first pair is far beyond any real number in such a column.
    return [
        name
        for name in match(names, list(pairs))
        if any(CODES / 2 <= at < CODES**2 for at in thresholds_of(names.index(name), trees))
    ]


def check_pairs(model: ObjectOrFile, tree: Tree, columns: Sequence[Column]) -> None:
    """Refuse a tree that reads a column otherwise than the core's port does."""
    pairs = [column.name for column in columns if column.is_pair]
    packed = packed_columns(model, (tree,), columns, pairs)
    for at, column in enumerate(columns):
        if len(tree.tests_of(at)) and column.is_pair != (column.name in packed):
            whole, real = ("core", "tree") if column.is_pair else ("tree", "core")
            raise ValueError(
                f"{column.name!r} is a pair of codes to the {whole}, and a real number to the "
                f"{real}; fit the tree with `within`"
            )

"""How much of each input a model needs, so that a probe can keep narrow counters."""

from dataclasses import dataclass

from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.tiles import members, untiled
from treegate.hwgen.model.tree import LEAF


@dataclass(frozen=True)
class Need:
    """What the tests of one input tell apart.

    Attributes:
        saturation: The word from which all higher ones get the same verdicts, so that a counter
            may stop there. None for a float32 port, and where no threshold is tested.
        bits: The low bits of the word that hold every value up to there, and any missing flag.
        masked: Whether the core ignores the port's top bits, whatever they hold.
    """

    saturation: int | None
    bits: int
    masked: bool = False


def needs_of(model: IntegerModel | IntegerEnsemble) -> tuple[Need, ...]:
    """One for each input. A counter that is tested against 99 and 1,500 needs 11 bits, to 1,501."""
    narrow = untiled(model)
    bounds: list[set[int]] = [set() for _ in model.inputs]
    for tree in members(narrow):
        for left, feature, bound in zip(tree.left, tree.feature, tree.bound, strict=True):
            if left != LEAF:
                bounds[feature].add(bound)
    return tuple(map(_need, model.inputs, narrow.inputs, bounds, strict=True))


def _need(port: Input, narrowed: Input, bounds: set[int]) -> Need:
    lowest, highest = narrowed.ends
    flag = int(bool(bounds and port.missing_port))
    inside = [bound for bound in bounds if lowest <= bound < highest]
    if not inside:
        return Need(None, flag)
    if port.sign_magnitude:
        return Need(None, port.width + flag)
    if narrowed.width < port.width:
        return Need(None, narrowed.width + flag, masked=True)
    saturation = max(inside) + 1
    magnitude = max(saturation, ~min(inside), 0)
    return Need(saturation, magnitude.bit_length() + port.signed + flag)

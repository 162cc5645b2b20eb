"""A wrong verdict in the user's terms: raw values, labels, and the model's path."""

from collections.abc import Iterable

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.model.ports import Input
from treegate.results.verification import Mismatch, Value
from treegate.sim.checks import WrongVerdict
from treegate.sim.regions import path


def explain(design: Design, tool: str, wrong: WrongVerdict) -> Mismatch:
    """The verdict that `tool` found wrong, as a report shows it."""
    interface = design.interface
    classes = interface.classes
    return Mismatch(
        tool,
        flow=raw_flow(interface.inputs, wrong.row),
        ports={field.port: word for field, word in zip(interface.fields, wrong.words, strict=True)},
        expected=classes[wrong.expected],
        given=classes[wrong.given] if wrong.given < len(classes) else f"code {wrong.given}",
        path=tuple(path(design, np.array(wrong.row))),
    )


def raw_flow(inputs: tuple[Input, ...], row: Iterable[float]) -> dict[str, Value]:
    """A coded row as a flow file would hold it."""
    return {port.feature: port.raw(float(value)) for port, value in zip(inputs, row, strict=True)}

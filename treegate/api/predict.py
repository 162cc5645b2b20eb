"""The verdicts that a bundle's core gives, worked out in software."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.store import open_bundle
from treegate.keywords import keywords
from treegate.options import PredictOptions
from treegate.stages.detect import frame_verdicts, read_captures
from treegate.stages.read import read_inputs

log = logging.getLogger(__name__)


@keywords(PredictOptions)
def predict(options: PredictOptions) -> NDArray[Any]:
    """Each flow's label, in file order. A flow that the core's ports cannot carry is refused.

    Given captures, it is each frame's label, as the bundle's detector gives it after a reset.
    A frame that is no sound IP packet gets the benign class, or None if no class is benign.
    """
    design = open_bundle(options.bundle).design
    captures = read_captures(options.flows, design, options)
    batches = frame_verdicts(design, captures) if captures else _flow_verdicts(design, options)
    labels, verdicts = design.model.classes_, np.concatenate([np.zeros(0, np.intp), *batches])
    if (verdicts >= len(labels)).any():
        labels = np.array([*labels.tolist(), None], object)
    return np.asarray(labels.take(verdicts, mode="clip"))


def _flow_verdicts(design: Design, options: PredictOptions) -> Iterator[NDArray[np.intp]]:
    interface, unseen = design.interface, Counter[str]()
    for batch in read_inputs(options.flows, interface, options):
        rows = interface.code(batch)
        interface.encode(rows)  # for its refusals
        yield design.verdicts(rows)
        for port, codes in zip(interface.inputs, rows.T, strict=True):
            unseen[port.feature] += port.unseen(codes)
    for feature, count in (+unseen).items():
        log.warning(
            "%s flows have a value of %r that has no code of its own", f"{count:,}", feature
        )

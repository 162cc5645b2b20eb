"""The verdicts that a bundle's core gives, worked out in software."""

import logging
import os
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.flows import Source, read
from treegate.hwgen.bundle.store import open_bundle

log = logging.getLogger(__name__)


def predict(
    bundle: str | os.PathLike[str], flows: Source, *, layout: str | os.PathLike[str] | None = None
) -> NDArray[Any]:
    """Each flow's label, in file order. A flow that the core's ports cannot carry is refused."""
    design = open_bundle(bundle).design
    interface = design.interface
    columns = {port.feature: port.kind == "category" for port in interface.inputs}
    verdicts, unseen = [np.zeros(0, dtype=np.intp)], Counter[str]()
    for batch in read(flows, columns, layout=layout):
        rows = interface.code(batch)
        interface.encode(rows)  # for its refusals
        verdicts.append(design.verdicts(rows))
        for port, codes in zip(interface.inputs, rows.T, strict=True):
            if port.kind == "category":
                unseen[port.feature] += int((codes == len(port.categories)).sum())
    for feature, count in (+unseen).items():
        log.warning("%s flows have a value of %r that training did not", f"{count:,}", feature)
    return np.asarray(design.model.classes_[np.concatenate(verdicts)])

"""The data sheet, C header, test bench, golden vectors, FuseSoC core and constraints."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.gateware.listing import TIMESCALE
from treegate.hwgen.handoff.detector import bench_files, detector_facts
from treegate.hwgen.handoff.templating import render
from treegate.hwgen.handoff.text import c_string, markdown
from treegate.hwgen.handoff.vectors import write_vectors
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.ports import GAP, GAPS
from treegate.hwgen.model.ports.categories import SPACES
from treegate.hwgen.model.registers import Register, Status, checksum
from treegate.hwgen.model.tree import LEAF

USUAL_MHZ = 250
# Constraints ask for this share of a routed rate, since another router will differ.
_ROUTED_SHARE = 0.9
_LONGEST_NUMBER = 64  # bytes, of a number in a text feature
NEVER_OUTPUT = "*(never output)*"


def file_names(name: str) -> dict[str, str]:
    """Each file's name in a bundle, by its job."""
    return {
        "data_sheet": "README.md",
        "header": f"{name}.h",
        "bench": f"{name}_tb.v",
        "vectors": f"{name}_vectors.hex",
        "fusesoc": f"{name}.core",
        "xdc": f"{name}.xdc",
        "sdc": f"{name}.sdc",
    }


def image_name(name: str) -> str:
    """The load image, which only a reloadable bundle has."""
    return f"{name}_image.bin"


def handoff_files(
    design: Design, figures: Mapping[str, Any], golden: NDArray[np.uint64]
) -> dict[str, bytes]:
    """The files by name. `golden` holds the port words of the flows to record."""
    interface = design.interface
    names = file_names(interface.name)
    verdicts = design.verdicts(interface.decode(golden))

    def fill(template: str, **values: Any) -> str:
        reload = interface.capacity and _reload(design)
        detector = detector_facts(design)
        return _render(template, design, files=names, reload=reload, detector=detector, **values)

    # The golden flows reach every leaf. That shows a tree's classes, but not an ensemble's.
    given = set(verdicts.tolist() if len(design.trees) == 1 else range(len(interface.classes)))
    period = f"{1000 / min(_ROUTED_SHARE * (figures.get('mhz') or np.inf), USUAL_MHZ):.3f}"
    texts = {
        "data_sheet": fill("README.md", needs=design.needs, figures=figures, given=given),
        "header": fill("header.h", **_tables(design.integer_model), **_text_rules(interface)),
        "bench": fill("bench.v", count=len(golden)),
        "vectors": write_vectors(interface, golden, verdicts),
        "fusesoc": fill("fusesoc.core"),
        "xdc": fill("constraints", period=period, tool="Vivado, out of context"),
        "sdc": fill("constraints", period=period, tool="Quartus, Radiant or any reader of SDC"),
    }
    image = {image_name(interface.name): design.image} if interface.capacity else {}
    return {names[job]: text.encode() for job, text in texts.items()} | image | bench_files(design)


def data_sheet_tables(design: Design) -> str:
    """The data sheet's tables of ports, codes, classes and a detector's registers.

    What a build measured is left out.
    """
    given = range(len(design.interface.classes))
    tables = _render(
        "tables.md", design, needs=(), given=given, supply={}, recall=None, saturating=[]
    )
    detector = detector_facts(design)
    return tables + (_render("registers.md", design, detector=detector) if detector else "")


def _render(template: str, design: Design, **values: Any) -> str:
    values |= {"it": design.interface, "design": design, "text": markdown, "string": c_string}
    values |= {"never_output": NEVER_OUTPUT, "timescale": TIMESCALE}
    return render("treegate.hwgen.handoff", template, **values)


def _reload(design: Design) -> dict[str, Any]:
    """What the templates say of a reloadable core."""
    return {
        "fingerprint": design.interface.fingerprint,
        "checksum": checksum(design.image),
        "image": image_name(design.interface.name),
        "registers": list(Register),
        "statuses": list(Status),
    }


def _text_rules(interface: Interface) -> dict[str, Any]:
    """What the header needs to read text as the reader of flows does."""
    sizes = [len(text.encode(errors="replace")) for p in interface.inputs for text in p.categories]
    text_bytes = max(sizes, default=0) + _LONGEST_NUMBER
    return {"gaps": GAPS, "gap": GAP, "spaces": SPACES, "text_bytes": text_bytes}


def _tables(model: IntegerModel | IntegerEnsemble) -> dict[str, list[Any]]:
    """The header's nodes; for an ensemble also the trees' roots, and the leaves' scores."""
    if isinstance(model, IntegerModel):
        return {"nodes": _nodes(model, 0, 0), "roots": [], "scores": []}
    tables: dict[str, list[Any]] = {"nodes": [], "roots": [], "scores": []}
    for tree, scores in zip(model.trees, model.scores, strict=True):
        tables["roots"].append(len(tables["nodes"]))
        tables["nodes"] += _nodes(tree, len(tables["nodes"]), len(tables["scores"]))
        tables["scores"] += scores.tolist()
    return tables


def _nodes(model: IntegerModel, root: int, first_verdict: int) -> list[tuple[int, ...]]:
    """The rows of the header's table, in which an ordinal is counted up from its port's lowest."""
    nodes: list[tuple[int, ...]] = []
    for node, (left, right) in enumerate(zip(model.left, model.right, strict=True)):
        if left == LEAF:
            nodes.append((0, -1, first_verdict + model.verdict[node], 0, 0))
            continue
        left, right = root + left, root + right
        low, high = model.inputs[model.feature[node]].ends
        bound, gap = model.bound[node], left if model.missing_left[node] else right
        last_left = min(max(bound, low), high) - low
        nodes.append((last_left, model.feature[node], right if bound < low else left, right, gap))
    return nodes

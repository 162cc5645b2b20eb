"""Writing a design as a bundle, and opening one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.manifest import MANIFEST, describe, parse
from treegate.hwgen.host.folder import locked, publish
from treegate.hwgen.model.ensemble import trees_of
from treegate.hwgen.model.storage import dump_model, load_model

MODEL = "model.skops"


@dataclass(frozen=True)
class Bundle:
    """A design with its Verilog as it stands in `folder` now, edited or not.

    `figures` are the measurements that were recorded when the bundle was written.
    """

    folder: Path
    design: Design
    figures: Mapping[str, Any]


def write_bundle(
    folder: Path, design: Design, figures: Mapping[str, Any], extras: Mapping[str, bytes]
) -> Bundle:
    """Write the Verilog, the model and the manifest, and `extras` beside them."""
    files = {name: text.encode() for name, text in design.verilog.items()}
    files |= {MODEL: dump_model(design.model), **extras}
    publish(folder, files, MANIFEST, {**describe(design.interface), "figures": figures})
    return Bundle(folder, design, figures)


def open_bundle(folder: str | os.PathLike[str]) -> Bundle:
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(f"{folder} is not a bundle: it has no {MANIFEST}")
    with locked(folder):
        try:
            interface, manifest = parse((folder / MANIFEST).read_bytes())
        except ValueError as error:
            raise ValueError(f"{folder / MANIFEST} cannot be used: {error}") from error
        model = load_model(folder / MODEL)
        core, wrapper = (
            (folder / f"{module}.v").read_text(encoding="utf-8", errors="replace")
            for module in (interface.core_name, interface.name)
        )
    if len(trees_of(model)) > 1 and interface.engine == "memory":
        raise ValueError(f"{folder / MODEL} is an ensemble, but the memory engine takes one tree")
    described = len(interface.inputs), list(interface.classes)
    if (model.n_features_in_, model.classes_.tolist()) != described:
        raise ValueError(f"{folder / MODEL} has other features or classes than {MANIFEST} lists")
    return Bundle(folder, Design(interface, model, core, wrapper), manifest["figures"])

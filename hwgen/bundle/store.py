"""Writing a design as a bundle, and opening one."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.manifest import MANIFEST, Detector, describe, parse
from treegate.hwgen.engines.registry import ENGINES
from treegate.hwgen.host.folder import locked, publish
from treegate.hwgen.meter.gateware.verilog import detector_name
from treegate.hwgen.model.storage import dump_model, load_model

MODEL = "model.skops"


@dataclass(frozen=True)
class Bundle:
    """A design with its Verilog as it stands in `folder` now, edited or not.

    `figures` are the measurements that were recorded when the bundle was written, and `digests`
    are its files' SHA-256 at that time.
    """

    folder: Path
    design: Design
    figures: Mapping[str, Any]
    digests: Mapping[str, str]


def write_bundle(
    folder: Path, design: Design, figures: Mapping[str, Any], extras: Mapping[str, bytes]
) -> None:
    """Write the Verilog, the model and the manifest, and `extras` beside them."""
    check_same_name(folder, design.interface.name)
    files = {name: text.encode() for name, text in design.verilog.items()}
    files |= {MODEL: dump_model(design.model), **extras}
    contents = {"modules": list(design.modules), "figures": figures}
    if design.detector:
        contents["detector"] = msgspec.to_builtins(Detector.of(design.detector))
    publish(folder, files, MANIFEST, describe(design.interface) | contents)


def check_same_name(folder: Path, name: str) -> None:
    """A bundle takes the place of the one in its folder, so that must not be another core."""
    try:
        present = json.loads((folder / MANIFEST).read_bytes())["name"]
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        return  # no bundle is there; whether the files may be replaced is for `publish` to say
    if present != name:
        raise FileExistsError(
            f"{folder} holds the core {present!r}, and a folder holds only one; "
            f"write {name!r} to another folder"
        )


def open_bundle(folder: str | os.PathLike[str]) -> Bundle:
    """The bundle in a folder. A missing file raises OSError, and a damaged one ValueError."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(f"{folder} is not a bundle: it has no {MANIFEST}")
    with locked(folder):
        try:
            interface, contents = parse((folder / MANIFEST).read_bytes())
        except ValueError as error:
            raise ValueError(f"{folder / MANIFEST} cannot be used: {error}") from error
        model = load_model(folder / MODEL)
        modules = {
            name: (folder / f"{name}.v").read_text(encoding="utf-8", errors="replace")
            for name in dict.fromkeys([interface.core_name, interface.name, *contents.modules])
        }
    design = Design(interface, model, modules)
    try:
        ENGINES[interface.engine].check_model(len(design.trees))
    except ValueError as error:
        raise ValueError(f"{folder / MODEL} cannot be used: {error}") from error
    described = len(interface.inputs), list(interface.classes)
    if (model.n_features_in_, model.classes_.tolist()) != described:
        raise ValueError(f"{folder / MODEL} has other features or classes than {MANIFEST} lists")
    features = list(interface.columns)
    if list(getattr(model, "feature_names_in_", features)) != features:
        raise ValueError(f"{folder / MODEL} names its features otherwise than {MANIFEST} does")
    if (detector_name(interface) in modules) != (contents.detector is not None):
        raise ValueError(f"{folder / MANIFEST} must list a detector's module and its settings both")
    if contents.detector:
        try:
            design = replace(design, detector=contents.detector.plan(interface, design.trees))
        except ValueError as error:
            raise ValueError(f"{folder / MANIFEST} cannot be used: {error}") from error
    return Bundle(folder, design, contents.figures, contents.files)

"""Keeping a new tree within the ports, classes and capacity of a reloadable core that is built.

A bundle stands for a bitstream, so it is left as it is. The new tree gets a bundle of its own, with
the same circuit: there the model, the load image and the Verilog's power-up contents agree.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from treegate.flows import Dataset, Feature
from treegate.flows.names import listed, match
from treegate.hwgen.bundle.design import Design
from treegate.hwgen.bundle.manifest import MANIFEST
from treegate.hwgen.bundle.store import MODEL, Bundle, open_bundle
from treegate.hwgen.compile import compile_within
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.ports import Input
from treegate.hwgen.model.quantize import Column, column_for
from treegate.hwgen.model.registers import checksum
from treegate.hwgen.model.tree import LEAF, Tree, to_sklearn
from treegate.keywords import Folder, ObjectOrFile
from treegate.options import CoreOptions


def open_reloadable(folder: Folder, output: Folder | None) -> Bundle:
    """The bundle of the running core, for which a new one is to be written to `output`."""
    bundle = open_bundle(folder)
    if bundle.design.interface.capacity is None:
        raise ValueError(f"the core in {folder} takes no other model: it was not made `reloadable`")
    if output is not None and Path(output).exists() and Path(output).samefile(folder):
        raise ValueError(
            f"{folder} holds the running core's model and the image that rolls back to it; "
            "give another `output`"
        )
    return bundle


def update_folder(running: Bundle, design: Design) -> Path:
    """Where a new tree's bundle goes if the user names no folder."""
    return running.folder / "updates" / f"{checksum(design.image):08x}"


def hide_from_fusesoc(running: Bundle, folder: Path) -> None:
    """FuseSoC searches subfolders, and would take a bundle inside the running one in its place."""
    outer, inner = running.folder.resolve(), folder.resolve()
    if inner.is_relative_to(outer):
        (outer / inner.relative_to(outer).parts[0] / "FUSESOC_IGNORE").touch()


def hardware_of(running: Bundle) -> CoreOptions:
    """The options that a reloadable bundle has settled."""
    interface = running.design.interface
    assert interface.capacity
    return CoreOptions(
        name=interface.name,
        target=running.figures.get("target", CoreOptions.target),
        reloadable=True,
        levels=interface.capacity.levels,
        level_nodes=interface.capacity.level_nodes,
    )


def design_within(
    running: Bundle, tree: Tree, classes: Sequence[Label], names: Sequence[str]
) -> Design:
    """The running core with another tree, which may have only some of its features and classes."""
    interface, plan = running.design.interface, running.design.detector
    design = compile_within(_adopted(tree, classes, names, running.design), interface)
    return design.with_detector(plan) if plan else design


def columns_of(running: Bundle) -> list[Column]:
    """Columns that lead to the core's ports, so that a tree is fitted on what those can carry."""
    narrowed = running.figures.get("saturating", ())
    return [column_for(port, port.feature in narrowed) for port in running.design.interface.inputs]


def features_within(dataset: Dataset, interface: Interface) -> tuple[Feature, ...]:
    """The data's columns for the core's ports, with the core's codes; or why they do not fit."""
    _class_codes(dataset.classes.tolist(), interface)
    features = dataset.select(port.feature for port in interface.inputs)
    return tuple(map(_on_port, features, interface.inputs, strict=True))


def _on_port(feature: Feature, port: Input) -> Feature:
    if feature.behaviour == "code-pair" and not port.is_pair:
        feature = replace(feature, kind="real", behaviour=None)
    if fault := port.cannot_carry(feature.kind, feature.gaps):
        raise ValueError(f"{feature.name!r} {fault}, which the core's {port} port cannot carry")
    if port.is_text:
        return replace(feature, kind="category", categories=port.categories)
    return feature


def _adopted(
    tree: Tree, classes: Sequence[Label], names: Sequence[str], running: Design
) -> DecisionTreeClassifier:
    """The same function, with the core's numbers for features and classes."""
    ports = [port.feature for port in running.interface.inputs]
    known = match(names, ports)
    is_test = tree.left != LEAF
    if foreign := [names[n] for n in np.unique(tree.feature[is_test]) if names[n] not in known]:
        raise ValueError(
            f"the tree tests {listed(foreign)}, but the core has ports only for {listed(ports)}"
        )
    numbers = np.array([ports.index(known[name]) if name in known else 0 for name in names])
    shares = np.zeros((len(tree.left), len(running.interface.classes)))
    shares[:, _class_codes(classes, running.interface)] = tree.shares
    tree = replace(tree, feature=numbers[np.where(is_test, tree.feature, 0)], shares=shares)
    return to_sklearn(tree, running.model.classes_, len(ports), ports)


def _class_codes(classes: Sequence[Label], interface: Interface) -> list[int]:
    if foreign := [label for label in classes if label not in interface.classes]:
        raise ValueError(
            f"the core has no code for the class {listed(foreign)}; "
            f"its classes are {listed(interface.classes)}"
        )
    return [interface.classes.index(label) for label in classes]


def bundled_ports(model: ObjectOrFile) -> dict[str, Input]:
    """The ports of the bundle whose own model file this is; none for any other model."""
    if not isinstance(model, str | os.PathLike):
        return {}
    if Path(model).name != MODEL or not Path(model).with_name(MANIFEST).is_file():
        return {}
    return {port.feature: port for port in open_bundle(Path(model).parent).design.interface.inputs}


def check_codes(model: ObjectOrFile, interface: Interface) -> None:
    """Another bundle's model knows text by that bundle's codes, which only its manifest shows."""
    theirs = bundled_ports(model)
    for name, ours in match(theirs, [port.feature for port in interface.inputs]).items():
        # Their list may stop where the codes cease to matter to their model.
        known = theirs[name].categories
        if next(p for p in interface.inputs if p.feature == ours).categories[: len(known)] != known:
            raise ValueError(
                f"{model} has other codes for {name!r} than the core; fit it with `within`"
            )

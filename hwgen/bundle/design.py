"""A model together with the hardware that equals it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.engines.base import Engine
from treegate.hwgen.engines.registry import ENGINES
from treegate.hwgen.meter.gateware.verilog import detector_name, detector_verilog
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.model.ensemble import Trees, trees_of
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel, on_ports
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.names import class_constants
from treegate.hwgen.model.needs import Need, needs_of
from treegate.hwgen.model.tree import Tree, class_indices, from_sklearn


@dataclass(frozen=True)
class Design:
    """`model` is the plain scikit-learn estimator, and `modules` is Verilog by module name.

    The core and its wrapper come first; any further module follows those that it uses.
    Only a design that was learned from packet captures has a `detector`.
    """

    interface: Interface
    model: Any
    modules: Mapping[str, str]
    detector: Plan | None = None

    @property
    def core(self) -> str:
        return self.modules[self.interface.core_name]

    @property
    def wrapper(self) -> str:
        return self.modules[self.interface.name]

    @property
    def whole_detector(self) -> tuple[str, str]:
        """The Verilog of a detector with its core, and the name of its top module."""
        name = detector_name(self.interface)
        return self.core + self.modules[name], name

    @property
    def verilog(self) -> dict[str, str]:
        """The modules by file name."""
        return {f"{name}.v": text for name, text in self.modules.items()}

    @property
    def class_constants(self) -> list[str]:
        """Each class's name in the Verilog and, after the design's name, in C."""
        return class_constants(self.interface.classes)

    def with_module(self, name: str, verilog: str) -> Self:
        """The design with one module added or replaced. Its name starts with the design's."""
        return replace(self, modules={**self.modules, name: verilog})

    def with_detector(self, plan: Plan) -> Self:
        """The design with a parser and a flow table in front of its core: see `meter.plan`."""
        verilog = detector_verilog(plan, self.interface)
        return replace(self.with_module(detector_name(self.interface), verilog), detector=plan)

    @cached_property
    def trees(self) -> Trees:
        return trees_of(self.model)

    @cached_property
    def tree(self) -> Tree:
        """The model's tree; an ensemble is refused."""
        return from_sklearn(self.model)

    @cached_property
    def integer_model(self) -> IntegerModel | IntegerEnsemble:
        return on_ports(self.trees, self.interface.inputs)

    @property
    def leaves(self) -> int:
        """Of all the trees together."""
        return sum(tree.leaves for tree in self.trees)

    @property
    def tests(self) -> list[int]:
        """For each input, how many nodes test it."""
        inputs = range(len(self.interface.inputs))
        return [sum(len(tree.tests_of(index)) for tree in self.trees) for index in inputs]

    @cached_property
    def needs(self) -> tuple[Need, ...]:
        """How much of each input the model needs."""
        return needs_of(self.integer_model)

    @cached_property
    def engine(self) -> Engine:
        """All that depends on how the core is built."""
        return ENGINES[self.interface.engine](self.interface, self.trees)

    @cached_property
    def image(self) -> bytes:
        """What loads the tree into a reloadable core."""
        return self.engine.image()

    def verdicts(self, rows: NDArray[np.float64]) -> NDArray[np.intp]:
        """The oracle of every check: `model.predict` on coded rows, as indices into the classes."""
        return class_indices(self.model, rows)

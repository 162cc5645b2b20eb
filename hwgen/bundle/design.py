"""A model together with the hardware that equals it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.engines.memory.image import load_image
from treegate.hwgen.engines.memory.layout import Layout, lay_out
from treegate.hwgen.model.ensemble import Trees, trees_of
from treegate.hwgen.model.integer import IntegerEnsemble, IntegerModel, on_ports
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.tree import Tree, class_indices, from_sklearn


@dataclass(frozen=True)
class Design:
    """`model` is the plain scikit-learn estimator; `core` and `wrapper` are Verilog."""

    interface: Interface
    model: Any
    core: str
    wrapper: str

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

    @cached_property
    def layout(self) -> Layout:
        """Where the memory engine keeps the tree."""
        assert isinstance(self.integer_model, IntegerModel)
        return lay_out(self.integer_model, self.interface.capacity)

    @cached_property
    def image(self) -> bytes:
        """What loads the tree into a reloadable core."""
        return load_image(self.interface, self.layout)

    @property
    def verilog(self) -> dict[str, str]:
        """The core's text and then the wrapper's, by file name."""
        return {
            f"{self.interface.core_name}.v": self.core,
            f"{self.interface.name}.v": self.wrapper,
        }

    def verdicts(self, rows: NDArray[np.float64]) -> NDArray[np.intp]:
        """The oracle of every check: `model.predict` on coded rows, as indices into the classes."""
        return class_indices(self.model, rows)

"""What every engine offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from amaranth.lib import wiring
from numpy.typing import NDArray

from treegate.hwgen.cost.synthesis import Area, count_cells
from treegate.hwgen.cost.targets import Target
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.quantize import Column
from treegate.hwgen.options import Hardware

#: A core's outside, and its Verilog.
type Compiled = tuple[Interface, str]


class Engine(ABC):
    """A way of building cores. An instance is the core of some `trees` behind an `interface`.

    The class makes new cores, with `compile`. An instance, such as `Design.engine`, tells of one
    that exists. The methods that are not abstract do what suits an engine with nothing to add.
    """

    #: The most clocks that a core can take.
    max_latency: ClassVar[int]
    #: Whether `estimate` can tell the LUTs of a single tree.
    has_estimate: ClassVar[bool] = True
    #: Why `sim.proof` cannot prove its cores, if it cannot.
    unprovable: ClassVar[str | None] = None

    def __init__(self, interface: Interface, trees: Trees) -> None:
        self.check_model(len(trees))
        self.interface, self.trees = interface, trees

    @classmethod  # noqa: B027
    def check_model(cls, trees: int, max_luts: int | None = None) -> None:
        """Refuse a number of trees, or a budget, that the engine cannot work with."""

    @classmethod
    @abstractmethod
    def compile(
        cls, trees: Trees, classes: tuple[Label, ...], columns: Sequence[Column], hardware: Hardware
    ) -> Compiled:
        """A new core, with ports chosen for the `columns`."""

    @abstractmethod
    def component(self) -> wiring.Component:
        """The core in Amaranth, with the ports of `gateware.signature.core_signature`."""

    @abstractmethod
    def verilog(self) -> str:
        """The core's Verilog, made anew for the same interface."""

    @abstractmethod
    def estimate(self, lut_size: int) -> int:
        """About how many LUTs the core takes, without synthesis; ValueError if it is not known."""

    def feature_shares(self, lut_size: int) -> NDArray[np.float64] | None:
        """Each input's estimated share of the LUTs, if that is known."""
        return None

    def count(self, core: str, device: Target) -> Area:
        """The cells in the Verilog `core`, by synthesis."""
        return count_cells(core, self.interface.core_name, device)

    def black_box(self, core: str) -> str:
        """The Verilog `core`, or as much of it as shows its ports."""
        return core

    def figures(self) -> dict[str, int]:
        """The engine's own measurements, for a manifest."""
        return {}

    def summary(self) -> dict[str, str]:
        """The same for a terminal: a phrase for each title."""
        return {}

    def data_sheet(self) -> str:
        """The same as a section of Markdown."""
        return ""

    def image(self) -> bytes:
        """What loads the trees into a reloadable core."""
        raise ValueError("only a `reloadable` core has a load image")

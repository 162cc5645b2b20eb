"""The engines, by the names that options and manifests use."""

from treegate.hwgen.engines.base import Engine
from treegate.hwgen.engines.memory.engine import MemoryEngine
from treegate.hwgen.engines.network.engine import NetworkEngine
from treegate.hwgen.options import Hardware

ENGINES: dict[str, type[Engine]] = {"network": NetworkEngine, "memory": MemoryEngine}


def engine_for(hardware: Hardware) -> type[Engine]:
    return ENGINES[hardware.engine_name]

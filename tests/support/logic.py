"""Run a network's logic in numpy: a thousand times quicker to start than a simulator."""

import numpy as np

from treegate.hwgen.logic.cover import TruthTable
from treegate.hwgen.model.interface import Interface


def run_logic(logic, rows, classes=(0, 1)):
    """The class index that the LUTs give each coded row."""
    interface = Interface("core", logic.inputs, tuple(classes), 1)
    words = dict(zip((f.port for f in interface.fields), interface.encode(rows).T, strict=True))
    values = {0: np.zeros(len(rows), bool), 1: np.ones(len(rows), bool)}
    for signal, (port, bit) in logic.sources.items():
        values[signal] = (words[port] >> np.uint64(bit)) % 2 == 1

    def operand(gate, inputs):
        if isinstance(gate, int):
            assert gate < 2 or gate in inputs
            return values[gate]
        return np.where(*(operand(part, inputs) for part in gate[1:]))

    def number(signals):
        return sum(values[signal].astype(int) << bit for bit, signal in enumerate(signals))

    for signal, lut in logic.luts.items():
        if isinstance(lut.logic, TruthTable):
            table = np.array([lut.logic.rows >> row & 1 for row in range(64)], bool)
            values[signal] = table[number(lut.inputs)]
        else:
            values[signal] = operand(lut.logic, lut.inputs)
    return number(logic.outputs)

"""The pipelined comparator network."""

from collections.abc import Mapping
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from treegate.hwgen.gateware.signature import core_signature
from treegate.hwgen.logic.cover import Gate, Lut, Operand, TruthTable
from treegate.hwgen.logic.functions import as_comparison
from treegate.hwgen.logic.graph import FALSE, TRUE, PortBit
from treegate.hwgen.logic.network import Network


class Core(wiring.Component):
    """Classifies one flow per clock, `network.latency` clocks after it enters. It never stalls.

    Ports: `in_valid`, one per feature and per missing flag, `out_valid` and `out_class`.
    Reset clears only the valid flags.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        super().__init__(core_signature(network.logic.inputs, len(network.logic.outputs)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        network = self._network

        # The valid flag travels beside its flow.
        valid = Signal(network.latency, name="valid_by_stage")
        m.d.sync += valid.eq(Cat(self.in_valid, valid[:-1]))
        m.d.comb += self.out_valid.eq(valid[-1])

        # Each LUT reads its inputs as they stand in its own stage.
        wires = _Wires(m, network.logic.sources)
        for signal, (port, bit) in network.logic.sources.items():
            wires.add(signal, f"{port}_bit{bit}", getattr(self, port)[bit], stage=0)
        for signal, lut in network.logic.luts.items():
            stage = network.stage[signal]
            wires.add(signal, lut.logic.name, wires.lut(lut, stage), stage)

        verdict = (wires.at(signal, network.latency) for signal in network.logic.outputs)
        m.d.comb += self.out_class.eq(Cat(verdict))
        return m


class _Wires:
    """Named signals, with the registers that carry each into the later stages that read it."""

    def __init__(self, m: Module, sources: Mapping[int, PortBit]) -> None:
        self._m, self._sources = m, sources
        self._copies: dict[int, tuple[str, int, list[Value]]] = {}
        self._gates: dict[tuple[Gate, int], Value] = {}
        self._names: dict[str, int] = {}

    def add(self, signal: int, name: str, value: Value, stage: int) -> None:
        self._copies[signal] = name, stage, [value]

    def at(self, signal: int, stage: int) -> Value:
        if signal in (FALSE, TRUE):
            return Const(signal, 1)
        name, made, copies = self._copies[signal]
        while made + len(copies) <= stage:
            register = self._signal(f"{name}_s{made + len(copies)}")
            self._m.d.sync += register.eq(copies[-1])
            copies.append(register)
        return copies[stage - made]

    def lut(self, lut: Lut, stage: int) -> Value:
        """Written as a comparison where it is one, since that reads best."""
        if comparison := as_comparison(lut, self._sources):
            word = Cat(self.at(signal, stage) for signal in comparison.bits)
            value = word < comparison.limit if comparison.below else word >= comparison.limit
        elif isinstance(lut.logic, TruthTable):
            word = Cat(self.at(signal, stage) for signal in lut.inputs)
            value = Const(lut.logic.rows, 1 << len(word)).bit_select(word, 1)
        else:
            return self.gate(lut.logic, stage)
        wire = self._signal(lut.logic.name)
        self._m.d.comb += wire.eq(value)
        return wire

    def gate(self, gate: Operand, stage: int) -> Value:
        if isinstance(gate, int):
            return self.at(gate, stage)
        if gate[2:] == (TRUE, FALSE):
            return self.gate(gate.select, stage)
        if (gate, stage) not in self._gates:
            wire = self._gates[gate, stage] = self._signal(gate.name)
            self._m.d.comb += wire.eq(self._expression(gate, stage))
        return self._gates[gate, stage]

    def _expression(self, gate: Gate, stage: int) -> Value:
        # Synthesis would turn a multiplexer with a constant arm into a slow set or reset pin.
        select = self.gate(gate.select, stage)
        high, low = self.gate(gate.high, stage), self.gate(gate.low, stage)
        if gate.high == FALSE:
            return ~select if gate.low == TRUE else ~select & low
        if gate.high == TRUE:
            return select | low
        if gate.low == FALSE:
            return select & high
        return ~select | high if gate.low == TRUE else Mux(select, high, low)

    def _signal(self, name: str) -> Signal:
        copy = self._names[name] = self._names.get(name, 0) + 1
        return Signal(name=name if copy == 1 else f"{name}_v{copy}", reset_less=True)

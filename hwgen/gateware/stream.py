"""A core behind streams with back-pressure."""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.gateware.signature import BUS_MEMBERS, forward_bus
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.registers import GENERATION_WIDTH


def ring_slots(interface: Interface) -> int:
    """A power of two, with room for the verdict of every flow on the line."""
    return 1 << interface.latency.bit_length()


class StreamClassifier(wiring.Component):
    """One flow per clock, in order, `interface.stream_latency` clocks later if nothing stalls.

    Ports:
        flows: a stream in, of `data` (a field for each port of the core), `last` and `user`.
        verdicts: a stream out, of `data` (the class's index) and that flow's `last` and `user`.
            A reloadable core adds `generation`. It may stall at any time.
        s_axil_*: a reloadable core's AXI4-Lite port, passed through.

    Every output is a register.

    The core cannot stall, so its verdicts wait in a ring. Each flow's `last` and `user` go down a
    line that does stall, and a verdict is always in the ring by the time its turn comes. So the
    ring needs no full or empty flag, whose logic would be slower than the core.

    The proof in `sim/templates/handshake.v.j2` knows these registers by name.
    """

    def __init__(self, interface: Interface, core: wiring.Component) -> None:
        self._interface = interface
        self._core = core
        fields = {f.port: data.Field(f.width, f.offset) for f in interface.fields}
        sideband = {"last": 1, "user": interface.user_width}
        flow = {"data": data.FlexibleLayout(interface.flow_width, fields), **sideband}
        generation = {"generation": GENERATION_WIDTH} if interface.capacity else {}
        verdict = {"data": interface.class_width, **generation, **sideband}
        super().__init__(
            {
                "flows": In(stream.Signature(data.StructLayout(flow))),
                "verdicts": Out(stream.Signature(data.StructLayout(verdict))),
                **(BUS_MEMBERS if interface.capacity else {}),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        flows, verdicts = self.flows, self.verdicts
        advance = flows.ready
        length = self._interface.latency + 1

        # Flows go straight into the core.
        m.d.comb += core.in_valid.eq(flows.valid & advance)
        for field in self._interface.fields:
            m.d.comb += getattr(core, field.port).eq(flows.payload.data[field.port])

        result = core.out_class
        if self._interface.capacity:
            forward_bus(m, self, core)
            result = Cat(result, core.out_generation)

        # Their sidebands go down the line.
        valid, sideband = flows.valid, Cat(flows.payload.last, flows.payload.user)
        for place in range(length):
            next_valid = Signal(name=f"line_valid{place}")
            next_sideband = Signal(len(sideband), name=f"line_sideband{place}", reset_less=True)
            with m.If(advance):
                m.d.sync += [next_valid.eq(valid), next_sideband.eq(sideband)]
            valid, sideband = next_valid, next_sideband

        # Their verdicts go round the ring.
        slots = ring_slots(self._interface)
        m.submodules.ring = ring = memory.Memory(shape=len(result), depth=slots, init=[])
        write = ring.write_port()
        read = ring.read_port(domain="comb")
        write.addr.name, write.data.name, write.en.name = "write_slot", "out_class", "out_valid"
        read.addr.name, read.data.name = "read_slot", "ring_class"
        leaving = Signal()
        m.d.comb += leaving.eq(advance & valid)
        m.d.comb += [write.en.eq(core.out_valid), write.data.eq(result)]
        for slot, moves in ((write.addr, core.out_valid), (read.addr, leaving)):
            with m.If(moves):
                m.d.sync += slot.eq(slot + 1)

        # The two meet at the output. A spare register takes the one verdict that is already on its
        # way when the output stalls, so that `advance` can be a register.
        arriving = Cat(read.data, sideband)
        spare = Signal(len(arriving), reset_less=True)
        spare_valid = Signal()
        output = Signal(len(arriving), name="verdict", reset_less=True)
        waiting = Signal()
        free = Signal(name="output_free")
        m.d.comb += [waiting.eq(spare_valid | leaving), free.eq(verdicts.ready | ~verdicts.valid)]
        with m.If(advance):
            m.d.sync += spare.eq(arriving)
        with m.If(free):
            # On `advance`, synthesis would share this multiplexer with the spare's: a slower route.
            m.d.sync += output.eq(Mux(spare_valid, spare, arriving))
        m.d.sync += [
            verdicts.valid.eq(waiting | ~free),
            spare_valid.eq(waiting & ~free),
            advance.eq(~waiting | free),
        ]
        m.d.comb += verdicts.payload.eq(output)
        return m


class AxiClassifier(StreamClassifier):
    """The same under AXI4-Stream's names, in `ports`, with its own clock and active-low reset."""

    def __init__(self, interface: Interface, core: wiring.Component) -> None:
        super().__init__(interface, core)
        widths = {"aclk": 1, "aresetn": 1}
        for side, data_width in (("s", interface.flow_width), ("m", interface.verdict_width)):
            channel = {"valid": 1, "ready": 1, "data": data_width, "last": 1}
            channel["user"] = interface.user_width
            widths |= {f"{side}_axis_t{name}": width for name, width in channel.items()}
        self.ports = {name: Signal(width, name=name) for name, width in widths.items()}
        self.ports |= {name: getattr(self, name) for name in interface.bus}

    def elaborate(self, platform: Any) -> Module:
        m = super().elaborate(platform)
        flows, verdicts, ports = self.flows, self.verdicts, self.ports
        m.domains.sync = clock = ClockDomain()
        m.d.comb += [
            clock.clk.eq(ports["aclk"]),
            clock.rst.eq(~ports["aresetn"]),
            flows.valid.eq(ports["s_axis_tvalid"]),
            ports["s_axis_tready"].eq(flows.ready),
            ports["m_axis_tvalid"].eq(verdicts.valid),
            verdicts.ready.eq(ports["m_axis_tready"]),
        ]
        for part in ("data", "last", "user"):
            m.d.comb += Value.cast(flows.payload[part]).eq(ports[f"s_axis_t{part}"])
            m.d.comb += ports[f"m_axis_t{part}"].eq(verdicts.payload[part])
        if self._interface.capacity:
            top_byte = ports["m_axis_tdata"][self._interface.generation_offset :]
            m.d.comb += top_byte.eq(verdicts.payload.generation)
        return m

"""The whole detector.

```text
frames -> Intake -> Parser -> Hasher -> Tags -> State -> core -> verdict
   |                                                                |
   +----------------------------- Queue <---------------------------+-> frames and verdicts
```

Only the queue ever waits. The rest is a pipeline of fixed length from a frame's last beat.
"""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.gateware.signature import BUS_MEMBERS as MODEL_MEMBERS
from treegate.hwgen.meter.gateware.control import BUS_MEMBERS, Control
from treegate.hwgen.meter.gateware.hasher import Hasher
from treegate.hwgen.meter.gateware.intake import Intake, beat_layout, parsed_bytes
from treegate.hwgen.meter.gateware.parser import Parser
from treegate.hwgen.meter.gateware.pipeline import Line, PacketLine, flag, register, wire
from treegate.hwgen.meter.gateware.queue import Queue
from treegate.hwgen.meter.gateware.state import State, saturate
from treegate.hwgen.meter.gateware.tags import Tags
from treegate.hwgen.meter.hashing import KEY_MASK
from treegate.hwgen.meter.plan import BUS, MODEL_BUS, USER_BITS, Mark, Plan
from treegate.hwgen.meter.slot import TIME_BITS
from treegate.hwgen.model.interface import Interface

_VERDICT_CLOCKS = 2  # from the core's answer: to choose the class, and to look up its action


class Clocks:
    """When each stage is done with a frame, from the clock in which its last beat is in the input
    register. `latency` is from that beat's handshake to the first beat's `m_axis_tvalid`."""

    def __init__(self, plan: Plan, interface: Interface) -> None:
        self.parsed = Intake.latency + Parser.latency_of(parsed_bytes(plan.bus_bytes))
        self.hashed = self.parsed - Parser.flow_lead + Hasher.latency_of(plan)
        self.placed = self.hashed + Tags.latency_of(plan)
        self.measured = self.placed + State.latency_of(plan)
        self.classified = self.measured + interface.latency
        self.judged = self.classified + _VERDICT_CLOCKS
        self.latency = 1 + self.judged + Queue.latency
        self.queue_beats = 1 << Queue.address_bits_of(plan.bus_bytes, self.latency)


class Detector(wiring.Component):
    """Judges each frame by its flow so far, and passes it on unchanged with its verdict.

    It takes a beat in every clock, whatever the frames, unless its output stalls. A frame starts to
    leave `Clocks.latency` clocks after its last beat came, unless others are still ahead of it.

    - `frames`: Ethernet frames without FCS, as `data` (lowest byte first), `keep` and `last`.
    - `time_us`: wrapping microseconds, sampled with a frame's first beat.
    - `judged`: the same frames, less those dropped. `user` has the class's index and `plan.Mark`s.
    - `s_axil_*`: the registers in `plan.Register`.
    - `s_model_*`: a reloadable core's own AXI4-Lite port.

    After reset, `frames` is not ready until the table is empty: a clock for every eight slots.
    """

    def __init__(self, plan: Plan, interface: Interface, core: wiring.Component) -> None:
        self._plan, self._interface, self._core = plan, interface, core
        self._clocks = Clocks(plan, interface)
        self._intake = Intake(plan.bus_bytes)
        self._hasher, self._state = Hasher(plan), State(plan)
        beat = beat_layout(plan.bus_bytes)
        model = {outer: MODEL_MEMBERS[inner] for outer, inner in MODEL_BUS.items()}
        super().__init__(
            {
                "frames": In(stream.Signature(beat)),
                "time_us": In(TIME_BITS),
                "judged": Out(
                    stream.Signature(data.StructLayout({**beat.members, "user": USER_BITS}))
                ),
                **BUS_MEMBERS,
                **(model if interface.bus else {}),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        interface, clocks = self._interface, self._clocks
        m.submodules.intake = intake = self._intake
        m.submodules.queue = queue = Queue(
            self._plan.bus_bytes, interface.class_width + len(Mark), clocks.latency
        )
        m.submodules.core = core = self._core
        m.submodules.control = control = Control(len(interface.classes), self._plan.spacing)
        _forward(m, self, control, {name: name for name in BUS})
        _forward(m, self, core, MODEL_BUS if interface.bus else {})

        # Every beat goes to the queue and to the meter.
        taken = wire(m, "taken", self.frames.valid & self.frames.ready)
        m.d.comb += [
            self.frames.ready.eq(queue.in_ready),
            queue.shut.eq(self._hasher.busy),
            queue.in_taken.eq(taken),
            queue.in_beat.eq(self.frames.payload),
            intake.in_valid.eq(flag(m, "entered", taken)),
            intake.in_beat.eq(register(m, "beat", self.frames.payload)),
        ]
        is_packet, tracked = self._meter(m, control.key ^ KEY_MASK)

        m.d.comb += core.in_valid.eq(is_packet)
        for port in interface.inputs:
            value = saturate(self._state.features[port.feature], port.ends[1].bit_length())
            m.d.comb += getattr(core, port.port).eq(value)

        # The verdict meets its frame in the queue, and is counted.
        width, unjudged_class = interface.class_width, Const(self._plan.unjudged_class, min(Mark))
        index = Line(m, "class", Mux(core.out_valid, core.out_class, unjudged_class[:width]))
        has_slot = Line(m, "has_slot", tracked)[clocks.classified - clocks.placed]
        untracked = Line(m, "untracked", core.out_valid & ~has_slot, flags=True)
        has_class = Line(m, "has_class", core.out_valid, flags=True)
        of_class = Cat(has_class[1] & (index[1] == n) for n in range(len(interface.classes)))
        judged = Line(m, "closes", intake.closes, flags=True)[clocks.judged]
        releases = Line(m, "releases", intake.closes | intake.excess, flags=True)
        m.d.comb += [
            queue.arrives.eq(Line(m, "arrives", intake.in_valid, flags=True)[clocks.judged]),
            queue.releases.eq(releases[clocks.judged]),
            queue.judged.eq(judged),
            queue.verdict.eq(Cat(index[2], untracked[2], ~has_class[2])),
            queue.drop.eq(register(m, "drop", (of_class & control.drops).any())),
            control.events.eq(Cat(judged, untracked[2], flag(m, "of_class", of_class))),
        ]

        out, marks = self.judged, queue.user[width:]
        padding = unjudged_class[width:] & marks[-1].replicate(min(Mark) - width)
        user = Cat(queue.user[:width], padding, marks)
        m.d.comb += [out.valid.eq(queue.valid), queue.ready.eq(out.ready)]
        m.d.comb += out.payload.eq(Cat(queue.beat, user))
        return m

    def _meter(self, m: Module, key: Value) -> tuple[Value, Value]:
        """Join the stages from the intake to the state. Gives whether a packet's features are
        ready, and, at `Clocks.placed`, whether it has a slot."""
        m.submodules.parser = parser = Parser(self._intake.size)
        m.submodules.hasher = hasher = self._hasher
        m.submodules.tags = tags = Tags(self._plan)
        m.submodules.state = state = self._state
        intake, slot, clocks = self._intake, self._plan.slot, self._clocks

        now = register(m, "now", self.time_us)
        time = Line(m, "time", register(m, "began", now, when=intake.in_valid & intake.first))
        descends = Line(m, "descends", hasher.descends)
        valid = Line(m, "is_packet", parser.valid, flags=True)
        packet = PacketLine(m, "packet", parser.packet, valid, self._plan.spacing)
        m.d.comb += [
            parser.in_valid.eq(intake.valid),
            parser.in_beat.eq(intake.beat),
            parser.last_offset.eq(intake.last_offset),
            parser.key.eq(key),
            hasher.key.eq(key),
            hasher.in_valid.eq(parser.has_flow),
            hasher.flow.eq(parser.flow),
            tags.in_valid.eq(valid[clocks.hashed - clocks.parsed]),
            tags.rows.eq(hasher.rows),
            tags.fingerprint.eq(hasher.fingerprint),
            tags.stamp.eq(time[clocks.hashed - tags.stamp_lead - 1][slot.tick_bits :]),
            tags.sweeping.eq(hasher.sweeping),
            state.tracked.eq(tags.tracked),
            state.known.eq(tags.known),
            state.slot.eq(tags.slot),
            state.packet.eq(packet[clocks.placed - clocks.parsed]),
            state.in_valid.eq(valid[clocks.placed - clocks.parsed]),
            state.descends.eq(descends[clocks.placed - clocks.hashed - hasher.descends_lag]),
            state.time.eq(time[clocks.placed - 1][: slot.latest_bits]),
        ]
        return valid[clocks.measured - clocks.parsed], tags.tracked


class AxiDetector(Detector):
    """The same under AXI4-Stream's names, in `ports`, with its own clock and active-low reset."""

    def __init__(self, plan: Plan, interface: Interface, core: wiring.Component) -> None:
        super().__init__(plan, interface, core)
        self.ports = {name: Signal(name=name) for name in ("aclk", "aresetn")}
        self.ports["time_us"] = self.time_us
        for side, port in (("s", self.frames), ("m", self.judged)):
            widths = {"valid": 1, "ready": 1} | {n: f.width for n, f in port.payload.shape()}
            names = {f"{side}_axis_t{part}": width for part, width in widths.items()}
            self.ports |= {name: Signal(width, name=name) for name, width in names.items()}
        buses = (name for name in self.signature.members if name.startswith("s_"))
        self.ports |= {name: getattr(self, name) for name in buses}

    def elaborate(self, platform: Any) -> Module:
        m = super().elaborate(platform)
        frames, judged, ports = self.frames, self.judged, self.ports
        m.domains.sync = clock = ClockDomain()
        m.d.comb += [clock.clk.eq(ports["aclk"]), clock.rst.eq(~ports["aresetn"])]
        m.d.comb += [
            frames.valid.eq(ports["s_axis_tvalid"]),
            judged.ready.eq(ports["m_axis_tready"]),
        ]
        m.d.comb += [
            ports["s_axis_tready"].eq(frames.ready),
            ports["m_axis_tvalid"].eq(judged.valid),
        ]
        m.d.comb += [frames.payload[n].eq(ports[f"s_axis_t{n}"]) for n, _ in frames.payload.shape()]
        m.d.comb += [ports[f"m_axis_t{n}"].eq(judged.payload[n]) for n, _ in judged.payload.shape()]
        return m


def _forward(
    m: Module, outer: wiring.Component, inner: wiring.Component, names: dict[str, str]
) -> None:
    """Join ports of `outer` to those of `inner` that `names` gives for them."""
    for outer_name, inner_name in names.items():
        outside, inside = getattr(outer, outer_name), getattr(inner, inner_name)
        is_input = outer.signature.members[outer_name].flow == In
        m.d.comb += inside.eq(outside) if is_input else outside.eq(inside)

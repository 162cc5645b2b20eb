"""`manifest.json`: a bundle's interface as other programs read it."""

import json
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct

from treegate.hwgen.engines.registry import ENGINES
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.plan import NO_CLASS, Plan, slot_for
from treegate.hwgen.model.capacity import Capacity, Layout
from treegate.hwgen.model.ensemble import Trees
from treegate.hwgen.model.interface import Interface
from treegate.hwgen.model.limits import EngineName
from treegate.hwgen.model.names import Label
from treegate.hwgen.model.ports import KINDS, Input

MANIFEST = "manifest.json"
FORMAT = 1
_MOST_FRACTION_BITS = 149  # the smallest float32 is 2^-149


class _Port(Struct, omit_defaults=True):
    feature: str
    port: str
    kind: str
    width: int
    signed: bool
    fraction_bits: Annotated[int, Meta(ge=0, le=_MOST_FRACTION_BITS)]
    offset: int
    codes: dict[str, int] | None = None
    unseen_code: int | None = None
    missing_port: str | None = None
    missing_offset: int | None = None


class _Stream(Struct):
    latency: int
    s_axis_tdata_width: int
    m_axis_tdata_width: int
    tuser_width: int


class _Reload(Struct, omit_defaults=True):
    levels: int
    level_nodes: int
    fingerprint: int
    generation_offset: int
    layout: Layout = Layout.FIRST


class _Outside(Struct, omit_defaults=True):
    """The part of a manifest that follows from the interface."""

    generator: str
    format: int
    name: str
    latency: Annotated[int, Meta(ge=1)]
    classes: list[Label]
    inputs: Annotated[list[_Port], Meta(min_length=1)]
    stream: _Stream
    engine: EngineName = "network"
    reload: _Reload | None = None


class Detector(Struct):
    """How a detector measures flows, and its size. `slot_bits` follows from the model."""

    packets: int
    idle: float
    bus: int
    slots: int
    unjudged_class: int
    slot_bits: int

    @classmethod
    def of(cls, plan: Plan) -> Self:
        slot = plan.slot
        size = plan.bus, plan.slots
        return cls(slot.packets, slot.settings.idle, *size, plan.unjudged_class, slot.bits)

    def plan(self, interface: Interface, trees: Trees) -> Plan:
        """ValueError if it does not suit the core."""
        slot = slot_for(interface, trees, Settings(self.packets, self.idle))
        if self.unjudged_class not in (*range(len(interface.classes)), NO_CLASS):
            raise ValueError(f"it has no class {self.unjudged_class}")
        if slot.bits != self.slot_bits:
            raise ValueError(f"its 'slot_bits' disagrees with the model's {slot.bits}")
        return Plan(slot, self.bus, self.slots, self.unjudged_class)


class Contents(Struct):
    """The rest: what was measured, the Verilog modules, and each file's SHA-256 as written."""

    format: int
    figures: dict[str, Any]
    modules: list[Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_]+\Z")]] = []
    files: dict[str, str] = {}
    detector: Detector | None = None


def describe(interface: Interface) -> dict[str, Any]:
    """The interface as plain JSON values."""
    return dict(msgspec.to_builtins(_record(interface)))


def parse(text: bytes) -> tuple[Interface, Contents]:
    """What a manifest holds; ValueError if it is damaged or contradicts itself."""
    try:
        values = json.loads(text)  # unlike msgspec's reader, it takes a figure that is NaN
        if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
            raise ValueError(f"its format is {values['format']}; this treegate reads {FORMAT}")
        stored, contents = msgspec.convert(values, _Outside), msgspec.convert(values, Contents)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error).replace("`", "'")) from error
    if stored.latency > ENGINES[stored.engine].max_latency:
        raise ValueError(f"no {stored.engine} engine has its latency of {stored.latency}")
    room = stored.reload
    interface = Interface(
        name=stored.name,
        inputs=tuple(map(_input, stored.inputs)),
        classes=tuple(stored.classes),
        latency=stored.latency,
        user_width=stored.stream.tuser_width,
        engine=stored.engine,
        capacity=Capacity(room.levels, room.level_nodes, room.layout) if room else None,
    )
    expected = _record(interface)
    for key in _Outside.__struct_fields__:
        if getattr(stored, key) != getattr(expected, key):
            raise ValueError(f"its {key!r} disagrees with the rest")
    return interface, contents


def _record(it: Interface) -> _Outside:
    offsets: dict[str | None, int] = {field.port: field.offset for field in it.fields}
    inputs = [
        _Port(
            *(port.feature, port.port, port.kind, port.width, port.signed, port.fraction_bits),
            offset=offsets[port.port],
            codes={text: n for n, text in enumerate(port.categories)} if port.is_text else None,
            unseen_code=len(port.categories) if port.is_text else None,
            missing_port=port.missing_port,
            missing_offset=offsets.get(port.missing_port),
        )
        for port in it.inputs
    ]
    stream = _Stream(it.stream_latency, it.flow_width, it.verdict_width, it.user_width)
    record = _Outside(
        "treegate", FORMAT, it.name, it.latency, list(it.classes), inputs, stream, it.engine
    )
    if room := it.capacity:
        record.reload = _Reload(
            room.levels, room.level_nodes, it.fingerprint, it.generation_offset, room.layout
        )
    return record


def _input(stored: _Port) -> Input:
    if stored.kind not in KINDS:
        raise ValueError(f"it has a port of the unknown kind {stored.kind!r}")
    codes = stored.codes or {}
    return KINDS[stored.kind](
        *(stored.feature, stored.port, stored.width, stored.signed, stored.fraction_bits),
        categories=tuple(sorted(codes, key=codes.__getitem__)),
        missing_port=stored.missing_port,
    )

"""Finds the transport header, past IPv4's options and IPv6's extension headers."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter import packets
from treegate.hwgen.meter.gateware.intake import aligned_layout
from treegate.hwgen.meter.gateware.pipeline import Line, is_any, number_at, pick, register, wire

WORD_BYTES, UNIT_BYTES = 4, 8  # IPv4 counts its header in words, and IPv6 its extensions in units
WORD_INDEX_BITS = 6
_BEGUN, _STEP_CLOCKS = 2, 3  # the clocks that a walk's start takes, and each step of a wide beat
_UNITS = (packets.IPV6_BYTES + packets.MAX_EXTENSION_BYTES) // UNIT_BYTES
_IPV6_NEXT_HEADER_AT = 6

# How far a walk has come. The next header is `word` words after the IP header's start, and is of
# `protocol` if this is IPv6. If `open`, it is an extension that is still to be skipped. `hops` has
# a bit set for each that was. `later` marks an IPv6 fragment after the first.
WALK = data.StructLayout(
    {
        "word": WORD_INDEX_BITS,
        "protocol": 8,
        "is_fragment": 1,
        "open": 1,
        "later": 1,
        "hops": packets.MAX_EXTENSIONS - 1,
    }
)

_UNIT_BITS = (packets.MAX_EXTENSION_BYTES // UNIT_BYTES - 1).bit_length()
# The first word of an extension header. It is `huge` if its `further_units` do not fit here.
_EXTENSION = data.StructLayout(
    {
        "following": 8,
        "extension_follows": 1,
        "fragment_follows": 1,
        "further_units": _UNIT_BITS,
        "huge": 1,
        "has_offset": 1,
    }
)


def lane_bits(size: int) -> int:
    """The low bits of a word's index, which say where it lies in a beat of `size` bytes."""
    return (size // WORD_BYTES).bit_length() - 1


class Walker(wiring.Component):
    """Passes aligned beats on after `latency_of` clocks, each with more that is known of it.

    - `index`: the beat's number, from the `first`. It is all ones where no header can lie.
    - `walk`: how far the walk has come, with this beat read.

    A beat of 8 bytes holds at most one extension header, so one step serves them all in turn.
    A wider beat may hold every one, and passes through a step for each.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._steps, self.latency = _steps(size), self.latency_of(size)
        self._lane_bits = lane_bits(size)
        super().__init__(
            {
                "in_valid": In(1),
                "in_beat": In(aligned_layout(size)),
                "valid": Out(1),
                "beat": Out(aligned_layout(size)),
                "index": Out(WORD_INDEX_BITS - self._lane_bits),
                "walk": Out(WALK),
            }
        )

    @staticmethod
    def latency_of(size: int) -> int:
        return _BEGUN + _STEP_CLOCKS * _steps(size)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        valid = Line(m, "valid", self.in_valid, flags=True)
        beat = Line(m, "beat", self.in_beat)

        # The count is a clock behind the beats.
        count = Signal.like(self.index, name="count", init=-1 % (1 << len(self.index)))
        ended = register(m, "ended", beat[0].last, when=valid[0])
        with m.If(valid[0]):
            m.d.sync += count.eq(Mux(ended | count.all(), count.init, (count + 1)[: len(count)]))
            with m.If(beat[0].first):
                m.d.sync += count.eq(0)
        index = Line(m, "index", count)

        walk = Signal(WALK, name="begun", reset_less=True)
        if not self._steps:
            header = _decode(m, "header", beat[0].data)
            with m.If(valid[1] & self._lies_in(walk, count) & beat[1].keep[WORD_BYTES - 1]):
                _skip(m, walk, walk, header)
        with m.If(valid[1] & beat[1].first):
            _begin(m, walk, beat[1])

        for step in range(self._steps):
            at = _BEGUN + _STEP_CLOCKS * step
            walk = self._step(m, f"step{step}", walk, valid[at], beat[at], index[at - 1])
        m.d.comb += [
            self.valid.eq(valid[self.latency]),
            self.beat.eq(beat[self.latency]),
            self.index.eq(index[self.latency - 1]),
            self.walk.eq(walk),
        ]
        return m

    def _lies_in(self, walk: Any, index: Value) -> Value:
        """Whether an extension header that is still to be skipped starts in this beat."""
        return Value.cast(walk.open & (walk.word[self._lane_bits :] == index))

    def _step(self, m: Module, name: str, walk: Any, valid: Value, beat: Any, index: Value) -> Any:
        """The walk after `_STEP_CLOCKS`, past one more extension header once its beat has come."""
        lane, starts = walk.word[1 : self._lane_bits], range(0, self._size, UNIT_BYTES)
        words = [beat.data[8 * start :][: 8 * WORD_BYTES] for start in starts]
        kept = [beat.keep[start + WORD_BYTES - 1] for start in starts]
        word = register(m, f"{name}_word", pick(words, lane))
        header = _decode(m, f"{name}_header", word)
        holds = valid & self._lies_in(walk, index) & pick(kept, lane)
        here, first = Line(m, f"{name}_events", Cat(holds, valid & beat.first))[2]
        before = Line(m, f"{name}_before", walk)[2]

        after = Signal(WALK, name=f"{name}_after", reset_less=True)
        done = Signal(name=f"{name}_done")
        with m.If(first | ~done):
            m.d.sync += [after.eq(before), done.eq(here)]
        with m.If(here):
            _skip(m, before, after, header)
        return after


def _steps(size: int) -> int:
    return 0 if size == UNIT_BYTES else packets.MAX_EXTENSIONS


def _begin(m: Module, walk: Any, beat: Any) -> None:
    """Start a walk at the end of the IP header that starts in `beat`."""
    following = number_at(beat.data, _IPV6_NEXT_HEADER_AT, 1)
    ipv4_words = Cat(beat.data[:4], 0, 0)
    m.d.sync += [
        walk.word.eq(Mux(beat.ipv6, packets.IPV6_BYTES // WORD_BYTES, ipv4_words)),
        walk.protocol.eq(following),
        walk.is_fragment.eq(following == packets.FRAGMENT),
        walk.open.eq(beat.ipv6 & is_any(following, packets.EXTENSIONS)),
        walk.later.eq(0),
        walk.hops.eq(0),
    ]


def _decode(m: Module, name: str, octets: Value) -> Any:
    """The first bytes of `octets` as an extension header, a clock later."""
    following, units = number_at(octets, 0, 1), number_at(octets, 1, 1)
    header = Signal(_EXTENSION, name=name, reset_less=True)
    m.d.sync += [
        header.following.eq(following),
        header.extension_follows.eq(is_any(following, packets.EXTENSIONS)),
        header.fragment_follows.eq(following == packets.FRAGMENT),
        header.further_units.eq(units[:_UNIT_BITS]),
        header.huge.eq(units[_UNIT_BITS:].any()),
        header.has_offset.eq(number_at(octets, 2, 2)[3:].any()),
    ]
    return header


def _skip(m: Module, before: Any, after: Any, header: Any) -> None:
    """Walk past `header`, unless it would end beyond the limit: then the walk ends at it."""
    has_length = ~before.is_fragment
    further_units = header.further_units & has_length.replicate(_UNIT_BITS)
    last_unit = wire(m, "last_unit", before.word[1:] + further_units)
    fits = ~(has_length & header.huge) & (last_unit < _UNITS)
    later = before.is_fragment & header.has_offset
    m.d.sync += [
        after.open.eq(fits & header.extension_follows & ~later & ~before.hops[-1]),
        after.is_fragment.eq(header.fragment_follows),
        after.later.eq(fits & later),
        after.hops.eq(Cat(1, before.hops[:-1])),
    ]
    with m.If(fits):
        m.d.sync += [after.word.eq(Cat(0, last_unit + 1)), after.protocol.eq(header.following)]

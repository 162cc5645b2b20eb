"""From the frame bus to beats that start at the IP header."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter import packets
from treegate.hwgen.meter.gateware.pipeline import (
    Line,
    count_of,
    flag,
    is_any,
    number_at,
    register,
    wire,
)
from treegate.hwgen.meter.plan import MAX_FRAME_BYTES

# IPv6's extension headers come in units of 8 bytes, so the parser takes no fewer at once.
LEAST_PARSED_BYTES = 8
# Where the IP header starts, after no VLAN tag, one and two.
IP_OFFSETS = tuple(
    packets.ETHERNET_BYTES + tags * packets.VLAN_BYTES for tags in range(packets.MAX_VLANS + 1)
)
OFFSET_BITS = MAX_FRAME_BYTES.bit_length()


def parsed_bytes(bus_bytes: int) -> int:
    """The bytes in a beat that the parser takes."""
    return max(bus_bytes, LEAST_PARSED_BYTES)


def beat_layout(size: int) -> data.StructLayout:
    """`size` bytes of a frame, lowest first, with a bit of `keep` for each that is there."""
    return data.StructLayout({"data": 8 * size, "keep": size, "last": 1})


def aligned_layout(size: int) -> data.StructLayout:
    """A beat, and what is known of its frame. In the `first`, the IP header starts at byte 0.

    `tags` has one bit set: that of the number of VLAN tags.
    """
    known = {"first": 1, "ipv6": 1, "tags": len(IP_OFFSETS)}
    return data.StructLayout({**beat_layout(size).members, **known})


class Intake(wiring.Component):
    """Cuts frames to `MAX_FRAME_BYTES`, zeroes absent bytes, and gathers a narrow bus's beats.

    - `in_valid`, `in_beat`: one beat of the bus in any clock.
    - `closes`: in the same clock, whether no more of this frame will be read. It is set on the
      last beat, or on the one that reaches the limit. `excess` is set on those past the limit.
    - `first`: in the same clock, whether the beat starts a frame.
    - `valid`, `beat`: a clock later, beats of at least `LEAST_PARSED_BYTES`.
    - `last_offset`: beside a `last` one, the offset of the frame's last byte.
    """

    latency = 1

    def __init__(self, bus_bytes: int) -> None:
        self._bus_bytes, self.size = bus_bytes, parsed_bytes(bus_bytes)
        super().__init__(
            {
                "in_valid": In(1),
                "in_beat": In(beat_layout(bus_bytes)),
                "closes": Out(1),
                "excess": Out(1),
                "first": Out(1, init=1),
                "valid": Out(1),
                "beat": Out(beat_layout(self.size)),
                "last_offset": Out(OFFSET_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        given, bus_bytes = self.in_beat, self._bus_bytes

        # Count the frame's beats. Past the limit the count means nothing.
        most = MAX_FRAME_BYTES // bus_bytes
        count, at_limit, over = Signal(range(most)), Signal(), Signal()
        with m.If(self.in_valid):
            m.d.sync += [self.first.eq(given.last), count.eq(count + 1)]
            m.d.sync += [at_limit.eq(count == most - 2), over.eq(over | at_limit)]
            with m.If(given.last):
                m.d.sync += [count.eq(0), at_limit.eq(0), over.eq(0)]
        read = wire(m, "read", self.in_valid & ~over)
        m.d.comb += self.closes.eq(read & (given.last | at_limit))
        m.d.comb += self.excess.eq(self.in_valid & over)

        # The lane of a beat's last byte is the count of the bytes after its first.
        lane = count_of(given.keep[1:], bus_bytes.bit_length() - 1)
        m.d.sync += self.last_offset.eq(Cat(lane, count))

        # Each byte of a gathered beat is taken in its turn, and zeroed in the turns before it.
        turns = self.size // bus_bytes
        turn = count[: turns.bit_length() - 1]
        octets, kept = [], []
        for place in range(self.size):
            its_turn, lane_now = divmod(place, bus_bytes)
            due = self.in_valid & (turn <= its_turn) if turns > 1 else Const(1)
            there = given.keep[lane_now] & self.in_valid
            there = there & (turn == its_turn) if turns > 1 else there
            octet = given.data.word_select(lane_now, 8)
            octets.append(register(m, f"byte{place}", octet, when=due, zero=due & ~there))
            kept.append(register(m, f"keep{place}", there, when=due))
        m.d.comb += [
            self.valid.eq(flag(m, "gathered", self.closes | read & Cat(turn, 1).all())),
            self.beat.data.eq(Cat(octets)),
            self.beat.keep.eq(Cat(kept)),
            self.beat.last.eq(register(m, "closed", self.closes)),
        ]
        return m


class Aligner(wiring.Component):
    """Skips the Ethernet header and its VLAN tags.

    One beat leaves for each that enters. A frame's last leaves `latency` clocks after it entered,
    and any other waits for the next. A frame that is not IP has no `first` beat.
    """

    latency = 4

    def __init__(self, size: int) -> None:
        self._size = size
        super().__init__(
            {
                "in_valid": In(1),
                "in_beat": In(beat_layout(size)),
                "valid": Out(1),
                "beat": Out(aligned_layout(size)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        size = self._size
        valid, beat = flag(m, "typed", self.in_valid), register(m, "typed_beat", self.in_beat)
        starts, ipv6 = self._find_ip(m, valid, beat.last)

        # A beat is held until the next one brings the rest of its bytes, or none will.
        held = register(m, "held", beat, when=valid)
        first = register(m, "held_first", starts.any(), when=valid)
        found = register(m, "found", Cat(ipv6, starts), when=valid & starts.any())
        holding = Signal()
        m.d.sync += holding.eq(valid | holding & ~held.last)
        leaves = Line(m, "leaves", holding & (valid | held.last), flags=True)
        lower, upper = register(m, "lower", held), register(m, "upper", beat, zero=held.last)
        known = Line(m, "known", Cat(held.last, first, found))

        tags = known[1][-len(IP_OFFSETS) :]
        shifts = [offset % size for offset in IP_OFFSETS]
        for part, bits in (("data", 8), ("keep", 1)):
            both = Cat(lower[part], upper[part])
            choices = [both[shift * bits :][: size * bits] for shift in shifts]
            chosen = choices[0]
            for count in range(1, len(shifts)):
                if shifts[count] != shifts[0]:
                    chosen = Mux(tags[count], choices[count], chosen)
            m.d.comb += self.beat[part].eq(register(m, f"aligned_{part}", chosen))
        out = self.beat
        m.d.comb += [
            self.valid.eq(leaves[2]),
            Cat(out.last, out.first, out.ipv6, out.tags).eq(known[2]),
        ]
        return m

    def _find_ip(self, m: Module, valid: Value, last: Value) -> tuple[Value, Value]:
        """A clock after a beat: for each number of tags, whether the IP header starts in it after
        so many; and if it does, whether it is IPv6's."""
        places = [divmod(offset - 2, self._size) for offset in IP_OFFSETS]  # of each EtherType
        turn = Signal(places[-1][0] + 1, init=1)
        with m.If(valid):
            m.d.sync += turn.eq(Mux(last, 1, Cat(0, turn[:-1])))

        starts, sixes = [], []
        reached: Value = Const(1)
        for tags, (its_beat, lane) in enumerate(places):
            kind, here = number_at(self.in_beat.data, lane, 2), turn[its_beat]
            is_tag, is_ipv4, is_ipv6 = (
                register(m, f"{name}{tags}", is_any(kind, kinds))
                for name, kinds in (
                    ("is_tag", packets.VLAN_TYPES),
                    ("is_ipv4", [packets.IPV4]),
                    ("is_ipv6", [packets.IPV6]),
                )
            )
            starts.append(here & reached & (is_ipv4 | is_ipv6))
            sixes.append(here & reached & is_ipv6)
            reached = reached & is_tag
            if tags < packets.MAX_VLANS and places[tags + 1][0] != its_beat:
                reached = register(m, f"tagged{tags}", reached, when=valid & here)
        return wire(m, "starts", Cat(starts)), Cat(sixes).any()

"""Made-up frames that reach every corner of a detector. They are the same for the same plan."""

import random
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from treegate.hwgen.meter import packets
from treegate.hwgen.meter.features import SERVICE_FIELDS
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.gateware.walker import UNIT_BYTES
from treegate.hwgen.meter.hashing import HALF_END_BITS, WORD_BITS, end_of
from treegate.hwgen.meter.limits import BUS_WIDTHS
from treegate.hwgen.meter.packets import DESTINATION, FRAGMENT, HOP_BY_HOP, ROUTING, TCP, UDP
from treegate.hwgen.meter.plan import MAX_FRAME_BYTES, Plan
from treegate.hwgen.meter.slot import FINGERPRINT_BITS, TIME_BITS

_ICMP = 1
_MOST_OPTIONS = 10  # words in an IPv4 header
_SERVICE_EDGES = (0, 1, 1023, 1024)
_TRANSPORT = struct.Struct("!HH8xBBH")  # TCP's header, as far as its window
# Offloaded frames: a size that holds any of their headers, and the sizes that take in each version
# after each number of tags. Those at the model's bounds are limited, to save time.
_WHOLE_BYTES, _LEAST_SIZES = 80, 6
_LONGEST_AT_BOUND, _MOST_AT_BOUNDS = 1600, 32
# Chains of IPv6 extension headers, each a protocol and a length in units of 8 bytes: the usual
# ones, the longest that is followed, one that is too long, and one with a header too many.
_CHAINS = (
    (),
    ((HOP_BY_HOP, 1),),
    ((FRAGMENT, 1),),
    ((ROUTING, 3), (DESTINATION, 2)),
    ((HOP_BY_HOP, 1), (ROUTING, 1), (FRAGMENT, 1), (DESTINATION, 1)),
    ((DESTINATION, 7), (ROUTING, 9)),
    ((DESTINATION, 8), (ROUTING, 9)),
    ((HOP_BY_HOP, 17),),
    ((DESTINATION, 1),) * 5,
)


@dataclass(frozen=True)
class Packet:
    """The makings of a frame. `ends` are two addresses, each with its port; their size is the IP
    version. `length` is what the IP header says, however long the frame is."""

    ends: tuple[tuple[bytes, int], tuple[bytes, int]]
    protocol: int = TCP
    length: int = 400
    tags: tuple[int, ...] = ()
    option_words: int = 0
    chain: tuple[tuple[int, int], ...] = ()
    fragment_offset: int = 0
    ttl: int = 64
    flags: int = 0
    window: int = 0

    @property
    def reply(self) -> Packet:
        return replace(self, ends=self.ends[::-1])

    def __bytes__(self) -> bytes:
        (src, src_port), (dst, dst_port) = self.ends
        if len(src) == 4:
            kind, first = packets.IPV4, 0x45 + self.option_words
            fields = first, self.length, self.fragment_offset, self.ttl, self.protocol
            ip = struct.pack("!BxH2xHBB2x", *fields) + src + dst + b"\1" * 4 * self.option_words
        else:
            kind, following = packets.IPV6, [*(link for link, _ in self.chain), self.protocol]
            payload = max(self.length - packets.IPV6_BYTES, 0)
            ip = struct.pack("!B3xHBB", 0x60, payload, following[0], self.ttl) + src + dst
            for (link, units), after in zip(self.chain, following[1:], strict=True):
                # A fragment header's length byte is reserved, and must be ignored.
                size = 0xFF if link == FRAGMENT else units - 1
                ip += struct.pack("!BBH", after, size, self.fragment_offset << 3 | 1).ljust(
                    8 * units, b"\6"
                )
        tags = b"".join(struct.pack("!HH", tag, packets.IPV4) for tag in self.tags)
        transport = _TRANSPORT.pack(src_port, dst_port, 0x50, self.flags, self.window)
        return bytes(12) + tags + struct.pack("!H", kind) + ip + transport


class Traffic:
    """Directed frames for a plan. Each method gives a run of them, and time goes on between runs.

    Field values are drawn from both sides of the model's bounds, so that a field that is misread
    or misplaced changes verdicts.
    """

    def __init__(self, plan: Plan, seed: int = 0) -> None:
        self.plan, self._chance = plan, random.Random(seed)
        self._now = (1 << TIME_BITS) - 1000  # so that time wraps at once
        self._values: dict[str, list[int]] = {}
        for code in plan.slot.codes:
            near = [bound + step for bound in code.bounds or () for step in (0, 1)]
            self._values.setdefault(code.feature.field, []).extend(near)
            if code.feature.field in SERVICE_FIELDS:
                for port in SERVICE_FIELDS.values():
                    self._values.setdefault(port, []).extend(_SERVICE_EDGES)

    def header_forms(self, every_cut: bool) -> Frames:
        """Each form of header after each number of tags, there and back, then cut short: at
        every length if `every_cut`, else at one."""
        forms: list[dict[str, Any]] = [{"option_words": words} for words in (0, 1, 2, 5, 10)]
        forms += [{"chain": chain} for chain in _CHAINS]
        frames = []
        for form, tags in product(forms, range(packets.MAX_VLANS + 1)):
            flow = replace(self._flow(ipv6="chain" in form), **form)
            flow = replace(flow, tags=tuple(self._chance.choices(packets.VLAN_TYPES, k=tags)))
            frames += [bytes(self._varied(flow)), bytes(self._varied(flow).reply)]
            whole = bytes(self._varied(flow))
            cuts = range(1, len(whole)) if every_cut else [len(whole) - self._chance.randint(1, 18)]
            frames += [whole[:cut] for cut in cuts]
            frames.append(bytes(replace(self._varied(flow), fragment_offset=self._offset())))
        return self._timed(frames)

    def cut_transports(self) -> Frames:
        """TCP headers at each word of a beat, which end before their flags or a byte of their
        window. Each flow has only such a frame each way, so nothing hides what was read there."""
        forms: list[dict[str, Any]] = [
            {"option_words": words} for words in range(_MOST_OPTIONS + 1)
        ]
        forms += [
            {"chain": ((DESTINATION, units),), "tags": packets.VLAN_TYPES[:tags]}
            for units, tags in product(range(1, max(BUS_WIDTHS) // 8 // UNIT_BYTES + 1), (0, 1))
        ]
        frames = []
        for form, absent in product(forms, range(1, _TRANSPORT.size - packets.TCP_FLAGS_AT + 1)):
            flow = replace(self._flow(ipv6="chain" in form), protocol=TCP, **form)
            frames += [bytes(self._varied(packet))[:-absent] for packet in (flow, flow.reply)]
        return self._timed(frames)

    def oddities(self, count: int) -> Frames:
        """Runts, frames with a damaged header byte, and lengths that are too small or left at 0."""
        chance, frames = self._chance, []
        for _ in range(count):
            flow = self._varied(self._flow(ipv6=chance.random() < 0.5))
            tags = (chance.choice(packets.VLAN_TYPES),) * chance.choice((0, 0, 1, 2, 3))
            form = {"option_words": chance.choice((0, 3)), "chain": chance.choice(_CHAINS[:5])}
            flow = replace(flow, tags=tags, **form)  # type: ignore[arg-type]
            damaged = bytearray(bytes(flow))
            damaged[chance.randrange(12, len(damaged))] ^= 1 << chance.randrange(8)
            before_ip = packets.ETHERNET_BYTES + packets.VLAN_BYTES * len(tags)
            headers = len(damaged) - before_ip - _TRANSPORT.size
            frames += [
                chance.randbytes(chance.randint(1, 12)),
                bytes(damaged),
                bytes(replace(flow, length=headers + chance.choice((-1, 0, 3, 4)))),
                bytes(replace(flow, length=0)).ljust(min(flow.length, 300) + before_ip),
            ]
        empty = replace(self._flow(ipv6=True), protocol=packets.NO_NEXT_HEADER, length=0)
        longest = replace(self._flow(ipv6=True), length=packets.MAX_LENGTH + 9)
        return self._timed([*frames, bytes(empty), bytes(longest)])

    def offloaded(self) -> Frames:
        """Frames whose IP length is 0, so that their own counts. They end at each byte of a beat,
        on both sides of each power of two, and on both sides of the model's bounds."""
        sizes = [*range(_WHOLE_BYTES, _WHOLE_BYTES + max(self.plan.bus_bytes, _LEAST_SIZES))]
        powers = (
            1 << bit for bit in range(_WHOLE_BYTES.bit_length(), MAX_FRAME_BYTES.bit_length())
        )
        sizes += [power + step for power in powers for step in (0, 1)]
        frames = [self._offloaded(n).ljust(size) for n, size in enumerate(sizes)]

        lengths = sorted({n for n in self._values.get("length", ()) if n < _LONGEST_AT_BOUND})
        for length in self._chance.sample(lengths, min(len(lengths), _MOST_AT_BOUNDS)):
            size = packets.ETHERNET_BYTES + length
            frames.append(self._offloaded(0).ljust(size)[:size])
        return self._timed(frames)

    def _offloaded(self, number: int) -> bytes:
        """A new flow's headers with a length of 0. Each number has the next tags and version."""
        tags = packets.VLAN_TYPES[: number % (packets.MAX_VLANS + 1)]
        flow = self._varied(self._flow(ipv6=number % 2 == 1))
        return bytes(replace(flow, tags=tags, length=0))

    def giants(self) -> Frames:
        """The longest frame and a longer one, each with a run of runts that must wait for it."""
        offloaded = bytes(replace(self._flow(), length=0))
        runts = [b"\0"] * 100
        sizes = MAX_FRAME_BYTES, MAX_FRAME_BYTES + 200
        return self._timed([f for size in sizes for f in (offloaded.ljust(size), *runts)])

    def conversations(self, flows: int) -> Frames:
        """A few flows at a time, mingled at every distance, until they saturate and freeze."""
        chance, frames = self._chance, []
        while flows > 0:
            group = [self._flow(ipv6=chance.random() < 0.2) for _ in range(chance.randint(1, 3))]
            flows -= len(group)
            frames += self.mingled(group, len(group) * min(self.plan.slot.packets + 2, 20))
        return self._timed(frames)

    def crowd(self, flows: int, count: int) -> Frames:
        """`count` packets of flows that compete for the same rows, at times that let them age, and
        that now and then step back."""
        chance = self._chance
        rows = chance.getrandbits(WORD_BITS)
        nearby = (rows ^ chance.getrandbits(1) << chance.randrange(WORD_BITS) for _ in range(flows))
        group = [
            self.flow_of(near << FINGERPRINT_BITS | chance.getrandbits(FINGERPRINT_BITS))
            for near in nearby
        ]
        slot = self.plan.slot
        tick, idle = 1 << slot.tick_bits, slot.idle_ticks << slot.tick_bits
        jumps = (-tick, -2 * tick, tick, idle // 2, idle, idle + tick, (1 << TIME_BITS) - tick)
        return self._timed(self.mingled(group, count), jumps)

    def close_ends(self) -> Frames:
        """Flows whose direction is hard to tell: their mixed ends first differ at each bit in turn,
        and every lower bit says the opposite, or the same."""
        chance, frames = self._chance, []
        for bit, opposite in product(range(HALF_END_BITS), (True, False)):
            shared = chance.getrandbits(HALF_END_BITS) >> bit + 1 << bit + 1
            lower = (1 << bit) - 1
            above, below = (1 << bit, lower) if opposite else (1 << bit | lower, 0)
            one, other = (
                end_of(chance.getrandbits(HALF_END_BITS) << HALF_END_BITS | shared | low)
                for low in (above, below)
            )
            flow = Packet((one, other))
            frames += [bytes(self._varied(packet)) for packet in (flow, flow.reply) * 2]
        return self._timed(frames)

    def flow_of(self, digest: int) -> Packet:
        """A flow with this digest under the key 0: its fingerprint, below the bits of its rows."""
        return Packet((end_of(digest ^ UDP), end_of(0)), UDP)

    def mingled(self, group: Sequence[Packet], count: int) -> list[bytes]:
        """`count` frames of these flows, with other values each, and in either direction."""
        chosen = (self._varied(flow) for flow in self._chance.choices(group, k=count))
        return [bytes(flow.reply if self._chance.random() < 0.4 else flow) for flow in chosen]

    def _flow(self, ipv6: bool = False) -> Packet:
        chance = self._chance
        src, dst = (chance.randbytes(16 if ipv6 else 4) for _ in "sd")
        if chance.random() < 0.1:
            dst = src
        ends = (src, self._value("src_port", 16)), (dst, self._value("dst_port", 16))
        protocol = chance.choice((TCP, TCP, TCP, UDP, UDP, _ICMP, self._value("protocol", 8)))
        return Packet(ends, protocol)

    def _varied(self, flow: Packet) -> Packet:
        """The same flow's packet with other values, and a length that covers its headers."""
        ip_bytes = packets.IPV4_BYTES if len(flow.ends[0][0]) == 4 else packets.IPV6_BYTES
        extra = 4 * flow.option_words + sum(8 * units for _, units in flow.chain)
        return replace(
            flow,
            length=max(self._value("length", 16), ip_bytes + extra + packets.PORT_BYTES),
            ttl=self._value("ttl", 8),
            flags=self._chance.getrandbits(8) & self._chance.getrandbits(8),
            window=self._value("window", 16),
        )

    def _offset(self) -> int:
        return 1 << self._chance.randrange(13)

    def _value(self, field: str, bits: int) -> int:
        """Mostly a value next to a bound, else one of any size."""
        chance, near = self._chance, self._values.get(field)
        if near and chance.random() < 0.7:
            return min(chance.choice(near), (1 << bits) - 1)
        return chance.getrandbits(chance.randint(bits // 3, bits))

    def _timed(self, frames: list[bytes], jumps: Sequence[int] = ()) -> Frames:
        def times() -> Iterator[int]:
            short_bits = max(self.plan.slot.tick_bits - 10, 1)
            for _ in frames:
                jump = jumps and self._chance.random() < 0.1
                self._now += self._chance.choice(jumps) if jump else self._value("iat", short_bits)
                yield self._now

        return Frames.of(frames, list(times()))

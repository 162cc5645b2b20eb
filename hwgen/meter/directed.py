"""Made-up frames that reach every corner of a detector. They are the same for the same plan."""

import random
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegate.hwgen.meter import packets
from treegate.hwgen.meter.features import SERVICE_FIELDS
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.hashing import WAYS, hash_packets
from treegate.hwgen.meter.packets import DESTINATION, FRAGMENT, HOP_BY_HOP, ROUTING, TCP, UDP
from treegate.hwgen.meter.plan import MAX_FRAME_BYTES, Plan
from treegate.hwgen.meter.slot import TIME_BITS

_ICMP = 1
_SERVICE_EDGES = (0, 1, 1023, 1024)
_TRANSPORT = struct.Struct("!HH8xBBH")  # TCP's header, as far as its window
_SMALL_POOL, _LARGE_POOL = 1 << 14, 1 << 19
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
        self._plan, self._chance = plan, random.Random(seed)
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
            frames += self._mingled(group, len(group) * min(self._plan.slot.packets + 2, 20))
        return self._timed(frames)

    def crowd(self, flows: int, count: int) -> Frames:
        """`count` packets of flows that compete for the same rows, at times that let them age, and
        that now and then step back."""
        pool, rows = self._pool(_SMALL_POOL)
        shared = (rows == rows[0]).sum(axis=1)
        group = [pool(number) for number in np.argsort(-shared, kind="stable")[:flows]]
        slot = self._plan.slot
        tick, idle = 1 << slot.tick_bits, slot.idle_ticks << slot.tick_bits
        jumps = (-tick, -2 * tick, tick, idle // 2, idle, idle + tick, (1 << TIME_BITS) - tick)
        return self._timed(self._mingled(group, count), jumps)

    def full_rows(self) -> Frames:
        """Flows whose slots are taken in every way, so that some replace others and some find none.

        A flow comes to a way only if its rows in the ways before are taken. So filling one flow's
        rows takes up to 255 rivals, however large the table is.
        """
        pool, rows = self._pool(min(self._plan.slots * 2, _LARGE_POOL))
        unused, taken = np.ones(len(rows), bool), set[tuple[int, int]]()

        def rivals(number: int, ways: int) -> Iterator[Packet]:
            """The flows that take a flow's rows in the first `ways`, in the order of sending."""
            unused[number] = False
            for way, row in enumerate(rows[number, :ways].tolist()):
                if (way, row) not in taken:
                    for rival in np.flatnonzero(unused & (rows[:, way] == row))[:1].tolist():
                        yield from rivals(rival, way)
                        taken.add((way, row))
                        yield pool(rival)

        frames = []
        for established in (1, 0.5, 0):
            number = int(unused.argmax())
            group = [*rivals(number, WAYS)]
            for flow in group:
                frames += self._mingled([flow], 1 + (self._chance.random() < established))
            frames += self._mingled([pool(number), *group[-2:]], 4 * WAYS)
        return Frames.of(frames, [self._now] * len(frames))

    def _pool(self, size: int) -> tuple[Callable[[int], Packet], NDArray[np.uint32]]:
        """Many flows, by number, and their rows under the key 0."""
        flow = replace(self._flow(), protocol=UDP)
        parsed = packets.parse(Frames.of([bytes(flow)], [0])).repeat(size)
        sources = np.random.default_rng(self._chance.getrandbits(32)).integers(1 << 32, size=size)
        parsed["src_low"] = sources
        (_, port), destination = flow.ends

        def numbered(number: int) -> Packet:
            return replace(flow, ends=((int(sources[number]).to_bytes(4), port), destination))

        return numbered, hash_packets(parsed, self._plan.row_bits).rows

    def _mingled(self, group: Sequence[Packet], count: int) -> list[bytes]:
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
            short_bits = max(self._plan.slot.tick_bits - 10, 1)
            for _ in frames:
                jump = jumps and self._chance.random() < 0.1
                self._now += self._chance.choice(jumps) if jump else self._value("iat", short_bits)
                yield self._now

        return Frames.of(frames, list(times()))

"""From beats of frames to the fields of packets, by the rules in `meter.packets`."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from treegate.hwgen.meter import hashing, packets
from treegate.hwgen.meter.features import SERVICE_FIELDS, is_service
from treegate.hwgen.meter.gateware.intake import IP_OFFSETS, OFFSET_BITS, Aligner, beat_layout
from treegate.hwgen.meter.gateware.pipeline import (
    Line,
    is_any,
    number_at,
    one_of,
    pick,
    pieces,
    register,
    slow_sum,
    sum_latency,
)
from treegate.hwgen.meter.gateware.walker import WORD_BYTES, Walker, lane_bits
from treegate.hwgen.meter.hashing import KEY_BITS, WORD_BITS

# What is hashed. An end has a `plain` IPv4 address or a `folded` IPv6 one, and the other is 0.
_END = data.StructLayout({"plain": WORD_BITS, "folded": WORD_BITS, "port": 16})
FLOW = data.StructLayout({"src": _END, "dst": _END, "protocol": 8, "ipv6": 1})
# What is measured: the fields of `features.FIELD_BITS`.
PACKET = data.StructLayout(
    {
        "src_port": 16,
        "dst_port": 16,
        **dict.fromkeys(SERVICE_FIELDS, 1),
        "protocol": 8,
        "length": 16,
        "ttl": 8,
        "flags": 8,
        "window": 16,
    }
)
# Offsets within the IP header.
_V4_LENGTH, _V4_FRAGMENT, _V4_TTL, _V4_PROTOCOL = 2, 6, 8, 9
_V6_LENGTH, _V6_NEXT_HEADER, _V6_TTL = 4, 6, 7
_ADDRESSES = {"src": (12, 8), "dst": (16, 24)}  # in IPv4, and in IPv6
_FRAGMENT_OFFSET_BITS = 13
_LENGTH_BITS = 16
_TCP_WORD = packets.TCP_FLAGS_AT // WORD_BYTES  # the one with the flags and the window
_HALF_BYTES = 8  # of an IPv6 address
# Clocks from the walker's last beat: to gather, to choose, to add, to saturate and to check.
_GATHERED, _CHOSEN = 2, 4
_FOLDED = _GATHERED + 1 + hashing.FOLD_ROUNDS
_NAMED = max(_FOLDED, _CHOSEN + 1)  # to have all of `FLOW`
_MEASURED = _CHOSEN + sum_latency(_LENGTH_BITS) + 2
_CHECKED = _MEASURED + 1


class Parser(wiring.Component):
    """Parses one frame a clock at most, and never stalls.

    - `in_valid`, `in_beat`, `last_offset`: what `Intake` gives.
    - `valid`, `packet`: `latency_of` clocks after a frame's last beat, if it is a sound IP packet.
    - `has_flow`, `flow`: `flow_lead` clocks before those. `has_flow` is set for every sound packet,
      and for no frame that is too short to be one.
    - `key`: the hash's, with `hashing.KEY_MASK` in it.
    """

    flow_lead = _CHECKED - _NAMED

    def __init__(self, size: int) -> None:
        self._size, self._aligner, self._walker = size, Aligner(size), Walker(size)
        self._walked = self._aligner.latency + self._walker.latency
        super().__init__(
            {
                "in_valid": In(1),
                "in_beat": In(beat_layout(size)),
                "last_offset": In(OFFSET_BITS),
                "key": In(KEY_BITS),
                "has_flow": Out(1),
                "flow": Out(FLOW),
                "valid": Out(1),
                "packet": Out(PACKET),
            }
        )

    @staticmethod
    def latency_of(size: int) -> int:
        return Aligner.latency + Walker.latency_of(size) + _CHECKED

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.aligner = aligner = self._aligner
        m.submodules.walker = walker = self._walker
        m.d.comb += [aligner.in_valid.eq(self.in_valid), aligner.in_beat.eq(self.in_beat)]
        m.d.comb += [walker.in_valid.eq(aligner.valid), walker.in_beat.eq(aligner.beat)]

        # From here on, time counts from the clock in which the walker gives a frame's last beat.
        ended = Line(m, "ended", walker.valid & walker.beat.last, flags=True)
        headers = _Headers(m, walker, self._size, ended, self.key)
        ipv6, walk = Line(m, "ipv6", walker.beat.ipv6), Line(m, "walk", walker.walk)

        def either(name: str, in_ipv4: Value, in_ipv6: Value) -> Any:
            return register(m, name, Mux(ipv6[_GATHERED], in_ipv6, in_ipv4))

        def give(name: str, value: Value, clock: int) -> None:
            m.d.comb += self.packet[name].eq(Line(m, name, value)[_CHECKED - clock])

        give("ttl", either("ttl", headers.ip(_V4_TTL), headers.ip(_V6_TTL)), _GATHERED + 1)
        protocol = either("protocol", headers.ip(_V4_PROTOCOL), walk[_GATHERED].protocol)
        give("protocol", protocol, _GATHERED + 1)

        # The transport header counts only in TCP and UDP, and not in a later fragment.
        has_offset = headers.ip(_V4_FRAGMENT, 2)[:_FRAGMENT_OFFSET_BITS].any()
        whole = ~either("later", has_offset, walk[_GATHERED].later)
        no_ports = register(m, "no_ports", ~(whole & is_any(protocol, (packets.TCP, packets.UDP))))
        (ports, has_ports_word), (options, has_options_word) = headers.transport()
        is_tcp = whole & (protocol == packets.TCP) & register(m, "has_tcp", has_options_word)
        no_tcp = register(m, "no_tcp", ~is_tcp)
        fields = {}
        for name, word, offset, absent in (
            ("src_port", ports, 0, no_ports),
            ("dst_port", ports, 2, no_ports),
            ("flags", options, packets.TCP_FLAGS_AT, no_tcp),
            ("window", options, packets.TCP_WINDOW_AT, no_tcp),
        ):
            field = number_at(word, offset % WORD_BYTES, len(self.packet[name]) // 8)
            field = Line(m, f"raw_{name}", field)[_CHOSEN - _GATHERED]
            fields[name] = register(m, name, field, zero=absent)
            give(name, fields[name], _CHOSEN + 1)
        for name, port in SERVICE_FIELDS.items():
            give(name, register(m, name, is_service(fields[port])), _CHOSEN + 2)

        def early(name: str, value: Value, clock: int) -> Any:
            return Line(m, name, value)[_NAMED - clock]

        for side, (in_ipv4, in_ipv6) in _ADDRESSES.items():
            end = self.flow[side]
            m.d.comb += [
                end.plain.eq(early(side, headers.plain_address(in_ipv4), _GATHERED)),
                end.folded.eq(early(f"{side}6", headers.folded_address(in_ipv6), _FOLDED)),
                end.port.eq(early(f"{side}_port", fields[f"{side}_port"], _CHOSEN + 1)),
            ]
        m.d.comb += self.flow.protocol.eq(early("protocol", protocol, _GATHERED + 1))
        m.d.comb += self.flow.ipv6.eq(ipv6[_NAMED])

        length = self._length(m, headers, ipv6, walker.beat.tags)
        give("length", length, _MEASURED)

        # A packet is sound if its headers are all there, and its length covers them.
        first = headers.ip(0)
        header_words, version = first[:4], first[4:]
        sound = either(
            "sound",
            (version == 4)
            & (header_words >= packets.IPV4_BYTES // WORD_BYTES)
            & headers.has(packets.IPV4_BYTES),
            (version == 6) & ~walk[_GATHERED].open & headers.has(packets.IPV6_BYTES),
        )
        has_ports = Line(m, "has_ports_word", has_ports_word)[_CHOSEN - _GATHERED]
        sound = Line(m, "sound", sound)[1] & (no_ports | has_ports)
        complete = Line(m, "complete", sound & ended[_CHOSEN], flags=True)
        m.d.comb += self.has_flow.eq(complete[_NAMED - _CHOSEN])
        needed = walk[_MEASURED].word
        words, many_words = length[2:][: len(needed)], length[2 + len(needed) :].any()
        equal_will_do = Line(m, "no_ports", no_ports)[_MEASURED - _CHOSEN]
        covers = many_words | (Cat(equal_will_do, words) > Cat(0, needed))
        m.d.sync += self.valid.eq(complete[_MEASURED - _CHOSEN] & covers)
        return m

    def _length(self, m: Module, headers: _Headers, ipv6: Line, tags: Value) -> Value:
        """The IP length, at `_MEASURED`."""
        in_ipv4 = register(m, "length4", headers.ip(_V4_LENGTH, 2), zero=ipv6[_GATHERED])
        in_ipv6 = register(m, "length6", headers.ip(_V6_LENGTH, 2), zero=~ipv6[_GATHERED])
        may_be_empty = ipv6[_GATHERED] & (headers.ip(_V6_NEXT_HEADER) == packets.NO_NEXT_HEADER)
        offloaded = (Cat(in_ipv4, in_ipv6) == 0) & ~register(m, "may_be_empty", may_be_empty)

        # The stated length is then 0, so an OR puts the frame's in its place.
        offloaded = register(m, "is_offloaded", offloaded)
        stated = register(m, "stated4", in_ipv4) | register(m, "stated6", in_ipv6)
        on_wire = Line(m, "last_offset", self.last_offset)[self._walked + _CHOSEN]
        base = stated | Cat(on_wire & offloaded.replicate(OFFSET_BITS), Const(0, 2))
        tags = Line(m, "tags", tags)[_CHOSEN]
        less_ethernet = [Const((1 - at) % (1 << _LENGTH_BITS), _LENGTH_BITS) for at in IP_OFFSETS]
        addend = one_of(
            [
                (ipv6[_CHOSEN] & ~offloaded, Const(packets.IPV6_BYTES, _LENGTH_BITS)),
                *zip(tags & offloaded.replicate(len(tags)), less_ethernet, strict=True),
            ]
        )
        total = slow_sum(m, "length", register(m, "base", base), register(m, "addend", addend))
        is_stated = ~Line(m, "was_offloaded", offloaded)[1 + sum_latency(_LENGTH_BITS)]
        length = Signal(_LENGTH_BITS, reset_less=True)
        m.d.sync += length.eq(total[:-1])
        with m.If(total[-1] & is_stated):
            m.d.sync += length.eq(packets.MAX_LENGTH)
        return length


class _Headers:
    """Registers that gather a frame's header fields as its beats pass.

    Each holds its field `_GATHERED` clocks after the frame's last beat.
    """

    def __init__(self, m: Module, walker: Walker, size: int, ended: Line, key: Value) -> None:
        self._m, self._size, self._walker, self._key = m, size, walker, key
        self._beat = register(m, "passing", walker.beat)
        self._valid, self._ipv4 = Line(m, "passes", walker.valid), Line(m, "ipv4", ~self._beat.ipv6)
        # What fields share, by the beat's index or by its byte.
        self._turns: dict[int, Value] = {}
        self._halves: dict[int, Value] = {}
        self._earlier: dict[int, Value] = {}
        self._stale = ended[_GATHERED]

    def ip(self, offset: int, size: int = 1) -> Value:
        """A number in the IP header."""
        number = number_at(self._beat.data, offset % self._size, size)
        return Value.cast(register(self._m, f"ip{offset}", number, when=self._turn(offset)))

    def has(self, octets: int) -> Value:
        """Whether the frame is IP, and has so many bytes from the IP header on."""
        last = octets - 1
        return self._seen(f"has{octets}", self._turn(last) & self._beat.keep[last % self._size])

    def plain_address(self, offset: int) -> Value:
        """An IPv4 address, or 0 in IPv6."""
        word, turn = self._word(offset), self._turn(offset)
        return Value.cast(register(self._m, f"ip{offset}", word, when=turn, zero=self._beat.ipv6))

    def folded_address(self, offset: int) -> Value:
        """An IPv6 address, or 0 in IPv4, at `_FOLDED`."""
        m, late, second = self._m, _FOLDED - _GATHERED, offset + _HALF_BYTES
        lane = offset % self._size
        upper, lower = self._folded_half(lane), self._folded_half(second % self._size)
        if second % self._size == 0:  # the upper half was in the beat before
            if lane not in self._earlier:
                valid = self._valid[late + 1]
                self._earlier[lane] = register(m, f"earlier{lane}", upper, when=valid)
            upper = self._earlier[lane]
        turn = Line(m, f"folds{offset}", self._turn(second))[late]
        address = hashing.fold_address(upper, lower)
        return Value.cast(register(m, f"folded{offset}", address, when=turn, zero=self._ipv4[late]))

    def _folded_half(self, lane: int) -> Value:
        """The fold of the half of an address at a byte of each beat, one round a clock."""
        if lane not in self._halves:
            m, left = self._m, self._word(lane + WORD_BYTES)
            mixed = hashing.keyed_round(self._word(lane), left, *pieces(self._key, WORD_BITS))
            for number in range(hashing.FOLD_ROUNDS + 1):
                right = register(m, f"fold{lane}_right{number}", mixed)
                mixed = hashing.feistel(
                    register(m, f"fold{lane}_left{number}", left), right, WORD_BITS
                )
                left = right
            self._halves[lane] = right
        return self._halves[lane]

    def _word(self, offset: int) -> Value:
        return number_at(self._beat.data, offset % self._size, WORD_BYTES)

    def transport(self) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
        """The transport header's word of ports, and TCP's word of flags and window.

        Beside each is whether the frame reaches it. For the ports that means all of the word. Of
        the other, absent bytes are 0.
        """
        m, walker, bits = self._m, self._walker, lane_bits(self._size)
        ports_at = walker.walk.word
        tcp_at = (ports_at + _TCP_WORD)[: len(ports_at)]
        ports_next, tcp_next = (at[bits:] == walker.index for at in (ports_at, tcp_at))
        ports_here = register(m, "ports_here", walker.valid & ports_next)
        tcp_here = register(m, "tcp_here", walker.valid & tcp_next)

        # No narrow beat holds both words, so there they take turns in one multiplexer.
        if 1 << bits <= _TCP_WORD:
            lane = Mux(ports_next, ports_at[:bits], tcp_at[:bits])
            ports_lane = tcp_lane = register(m, "lane", lane)
        else:
            ports_lane = register(m, "ports_lane", ports_at[:bits])
            tcp_lane = register(m, "tcp_lane", tcp_at[:bits])
        words = pieces(self._beat.data, WORD_BITS)
        ports = register(m, "ports", pick(words, ports_lane), when=ports_here)
        tcp = register(m, "tcp", pick(words, tcp_lane), when=tcp_here)
        is_whole = pick(list(self._beat.keep[WORD_BYTES - 1 :: WORD_BYTES]), ports_lane)
        has_ports = self._seen("ports_seen", ports_here & is_whole)
        return (ports, has_ports), (tcp, self._seen("tcp_seen", tcp_here))

    def _seen(self, name: str, now: Value) -> Value:
        """Whether `now` held in any beat of the frame."""
        seen = Signal(name=name)
        self._m.d.sync += seen.eq(now | seen & ~self._stale)
        return seen

    def _turn(self, offset: int) -> Value:
        """Whether the passing beat is the one with this byte of the IP header."""
        index, walker = offset // self._size, self._walker
        if index not in self._turns:
            is_it = walker.valid & (walker.index == index)
            self._turns[index] = register(self._m, f"is_beat{index}", is_it)
        return self._turns[index]

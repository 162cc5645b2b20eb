"""Made-up flows that compete for the same slots, to reach every corner of the flow table.

*Rivals* have the same row in every way, so eight of them fill all the slots that a ninth could
take. That ninth, the *stranger*, is untracked unless the table finds one of those slots free. So a
wrong choice changes a frame's marks, whatever the model can tell apart.
"""

import random
from itertools import combinations

from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.gateware.tags import Tags
from treegate.hwgen.meter.hashing import END_BITS, WAYS, WORD_BITS
from treegate.hwgen.meter.packets import ETHERNET_BYTES, IPV4_BYTES, PORT_BYTES
from treegate.hwgen.meter.slot import FINGERPRINT_BITS

# Frames end with their ports, so that they follow each other as closely as any can.
_FRAME_BYTES = ETHERNET_BYTES + IPV4_BYTES + PORT_BYTES
_RUNT = b"\0"  # takes a clock


class Rivals:
    """Runs of frames for a table that starts empty, under the key 0. A flow is given by its digest.

    `traffic` has the plan, and gives the packets their values.
    """

    def __init__(self, traffic: Traffic, seed: int = 0) -> None:
        self._traffic, self._chance = traffic, random.Random(seed)
        self._slot, self._spacing = traffic.plan.slot, traffic.plan.spacing
        # The clocks between two packets at which one's tag is forwarded to the other. From `_far`
        # on, it is read from its way.
        self._far = max(Tags.reach_of(traffic.plan) + 1, self._spacing)
        self._near = range(self._spacing, self._far)
        self._stamp = self._rows = 0
        self._residents: list[int] = []  # by way
        self._frames: list[bytes] = []
        self._times: list[int] = []

    def replacements(self) -> Frames:
        """New flows replace each other in every way, until one after another is established."""
        self._start()
        # With an odd number of packets in a round, each round ends at another way's turn.
        for _ in range(WAYS + 2):
            for _ in range(WAYS + 1):
                self._send(self._stranger())
            self._send(self._stranger(), count=2)
        return self._taken()

    def near_misses(self) -> Frames:
        """Flows that differ from the residents in one bit: of the fingerprint, then of the rows."""
        self._start()
        self._fill()
        for bit in range(FINGERPRINT_BITS):
            for way, distance in self._approaches():
                self._follow(way, distance)
                self._send(self._residents[way] ^ 1 << bit)
        for bit in range(FINGERPRINT_BITS, END_BITS):
            for flow in [self._stranger() ^ 1 << bit for _ in range(WAYS)] + self._residents:
                self._send(flow)
        return self._taken()

    def ageing(self) -> Frames:
        """In each way and by forwarding, stamps just inside and just outside both ends of a slot's
        life, for every value of a stamp's low bits. Then stamps that differ in one higher bit."""
        idle, stamp_bits = self._slot.idle_ticks, self._slot.stamp_bits
        if not stamp_bits:
            return self._taken()
        low_bits = idle.bit_length()
        for _ in range(1 << low_bits):
            self._start()
            self._fill()
            for way, distance in self._approaches():
                self._outlive(way, distance, lead=1, age=-2)
                self._outlive(way, distance, lead=-1, age=idle + 1)
            # Every slot is still alive, so one stranger tries them all.
            for distance in (*self._near, self._far):
                for age in (-1, 0, idle - 1, idle):
                    self._follow(self._chance.randrange(WAYS), distance)
                    self._send(self._stranger(), age)
        for bit in range(low_bits, stamp_bits):
            # A slot that wrongly lives on leaves the last of the new flows without one.
            for age in (0, idle):
                self._stamp = self._stamp + age ^ 1 << bit
                self._fill()
        return self._taken()

    def doubles(self) -> Frames:
        """One flow with two living slots, in each pair of ways. It must use only the first.

        Time steps back, so that both slots seem free, and the flow moves from the second to the
        first. Then time goes on, and the second is alive again.
        """
        for first, second in combinations(range(WAYS), 2) if self._slot.stamp_bits else ():
            self._start()
            self._fill()
            flow = self._residents[second]
            self._send(self._residents[first], 1)
            self._send(flow, 1)
            self._pause(self._far)
            self._send(flow, -1)
            self._send(flow, count=2)
            self._pause(self._far)
            self._send(self._stranger(), -1)  # finds a slot, if the second was left alone
        return self._taken()

    def _approaches(self) -> list[tuple[int, int]]:
        """A way and a distance for each copy of the tests of a tag."""
        forwarded = [(self._chance.randrange(WAYS), distance) for distance in self._near]
        return [(way, self._far) for way in range(WAYS)] + forwarded

    def _outlive(self, way: int, distance: int, lead: int, age: int) -> None:
        """One slot is stamped `lead` ticks after the others. A stranger comes when it has an `age`
        at which it alone is free, and becomes its resident."""
        stranger = self._stranger()
        self._follow(way, distance, lead)
        self._send(stranger, lead + age)
        self._send(stranger, count=2)
        self._residents[way] = stranger

    def _start(self) -> None:
        """Move to free slots: other rows, or if slots age, a later stamp with the next low bits."""
        phases = 1 << self._slot.idle_ticks.bit_length()
        if self._slot.stamp_bits:
            self._stamp += self._chance.randrange(phases, 1 << self._slot.stamp_bits, phases) + 1
        if not self._slot.stamp_bits or not self._rows:
            self._rows = self._chance.getrandbits(WORD_BITS)

    def _fill(self) -> None:
        """Establish a new flow in each way."""
        self._residents = [self._stranger() for _ in range(WAYS)]
        for flow in self._residents:
            self._send(flow, count=2)

    def _stranger(self) -> int:
        return self._rows << FINGERPRINT_BITS | self._chance.getrandbits(FINGERPRINT_BITS)

    def _follow(self, way: int, distance: int, ticks: int = 0) -> None:
        """A resident's packet, which the next one follows by `distance` clocks."""
        self._send(self._residents[way], ticks)
        self._pause(distance)

    def _pause(self, distance: int) -> None:
        runts = distance - self._spacing
        self._frames += [_RUNT] * runts
        self._times += self._times[-1:] * runts

    def _send(self, digest: int, ticks: int = 0, count: int = 1) -> None:
        """A flow's packets, so many ticks after the residents' stamp."""
        flow = self._traffic.flow_of(digest)
        self._frames += [frame[:_FRAME_BYTES] for frame in self._traffic.mingled([flow], count)]
        self._times += [self._stamp + ticks << self._slot.tick_bits] * count

    def _taken(self) -> Frames:
        frames = Frames.of(self._frames, self._times)
        self._frames, self._times = [], []
        return frames

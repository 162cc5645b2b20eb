"""The detector in software: for each frame, what the hardware measures, table and all.

A packet looks at one slot in each way, at the rows that its hash gives.

1. A slot is *alive* if it is in use, and its stamp is at most `Slot.idle_ticks` older than the
   packet's or one tick newer. Stamps wrap with the time.
2. The first living slot with the packet's fingerprint is its flow's, which is then *established*.
3. Otherwise the flow starts in the first slot that is not alive.
4. If all are alive, it replaces the flow in one way, unless that flow is established. The way moves
   on by one with every packet.
5. Otherwise the packet is *untracked*: it is measured as a first packet, and changes no slot.

Features are kept here at full width, so a match with the hardware also shows that the hardware's
codes lose nothing that the model can tell.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.meter.features import OTHER_END, Operator, key_field
from treegate.hwgen.meter.folding import STEP, Folding, Steps
from treegate.hwgen.meter.frames import Frames
from treegate.hwgen.meter.hashing import WAYS, hash_packets
from treegate.hwgen.meter.packets import Packets, Status, parse
from treegate.hwgen.meter.plan import MAX_FRAME_BYTES, Mark, Plan
from treegate.hwgen.meter.slot import TIME_BITS

#: From rows of features to the indices of their classes: what the core does.
type Judge = Callable[[NDArray[np.float64]], NDArray[np.intp]]

# `seen` counts a flow's packets up to one past the last that counts; it is 0 in an empty slot.
_SLOT = np.dtype(
    [
        ("stamp", np.int64),
        ("latest", np.int64),
        ("fingerprint", np.uint32),
        ("seen", np.int16),
        ("descends", np.bool_),
    ],
    align=True,
)


@dataclass(frozen=True)
class Readings:
    """What the detector measured in a run of frames.

    `judged` tells which frames were sound IP packets. The others have a row for each of those:
    its `features` in the model's order, whether it was `tracked`, and whether its flow was `known`.
    """

    judged: NDArray[np.bool_]
    features: NDArray[np.int64]
    tracked: NDArray[np.bool_]
    known: NDArray[np.bool_]

    def user(self, judge: Judge, unjudged_class: int) -> NDArray[np.intp]:
        """Each frame's `m_axis_tuser`: its class's index, and its `Mark`s."""
        user = np.full(len(self.judged), unjudged_class | 1 << Mark.UNJUDGED, np.intp)
        if self.judged.any():
            classes = judge(self.features.astype(np.float64))
            user[self.judged] = classes | (~self.tracked).astype(np.intp) << Mark.UNTRACKED
        return user


class Twin:
    """A detector after reset, with `key` written to it.

    >>> from treegate.hwgen.meter.slot import Settings, Slot
    >>> twin = Twin(Plan(Slot.of({"packets": None, "bytes": None}, Settings())))
    >>> ping = bytes(12) + bytes.fromhex("0800 4500 001c 0000 0000 4001") + bytes(18)
    >>> twin.read(Frames.of([ping, b"runt", ping], time=[0, 1, 2])).features
    array([[ 1, 28],
           [ 2, 56]])
    """

    def __init__(self, plan: Plan, key: int = 0) -> None:
        self._plan, self.key, self._turn = plan, key, 0
        self._folding = Folding(plan.slot.settings, [code.name for code in plan.slot.codes])
        self._slots = np.zeros(plan.slots, _SLOT)
        # Untracked packets are folded in a spare row.
        self._state = np.zeros((plan.slots + 1, self._folding.words), np.int64)

    def read(self, frames: Frames) -> Readings:
        """Take the next frames."""
        return self.read_packets(parse(as_read(frames)))

    def read_packets(self, packets: Packets) -> Readings:
        """Take the next frames, already parsed."""
        plan, slot = self._plan, self._plan.slot
        judged = packets["status"] == Status.OK
        packets = packets[judged]
        hashes = hash_packets(packets, plan.row_bits, self.key)
        steps = np.zeros(len(packets), STEP)
        for name in ("length", "window", "flags", "ttl"):
            steps[name] = packets[name]
        hashed = hashes.rows, hashes.fingerprints, hashes.descends
        times = packets["time"] % (1 << TIME_BITS)
        ageing = slot.tick_bits, slot.idle_ticks, slot.latest_bits
        _place(self._slots, steps, *hashed, times, self._turn, slot.packets, *ageing)
        self._turn = (self._turn + len(packets)) % WAYS

        columns = self._folding.columns(self._folding.follow(steps, self._state, slot.packets))
        for feature in (code.feature for code in slot.codes):
            if feature.operator is Operator.KEY:
                own = key_field(packets, feature.field)
                swapped = key_field(packets, OTHER_END.get(feature.field, feature.field))
                columns[feature.name] = np.where(steps["backward"], swapped, own)
        features = np.stack([columns[code.name] for code in slot.codes], axis=1, dtype=np.int64)
        return Readings(judged, features, steps["flow"] < plan.slots, steps["position"] > 0)


def as_read(frames: Frames) -> Frames:
    """Frames as the hardware measures them: it counts no further than `MAX_FRAME_BYTES`."""
    return replace(frames, wire=np.minimum(frames.wire, MAX_FRAME_BYTES))


@njit(cache=True, nogil=True)
def _place(
    slots: NDArray[np.void],
    steps: Steps,
    rows: NDArray[np.uint32],
    fingerprints: NDArray[np.uint32],
    descends: NDArray[np.bool_],
    times: NDArray[np.int64],
    turn: int,
    packets: int,
    tick_bits: int,
    idle_ticks: int,
    latest_bits: int,
) -> None:
    """Fill in each step's slot, as its flow, and its position, direction and IAT."""
    way_slots, stamps = len(slots) // WAYS, 1 << TIME_BITS - tick_bits
    for at in range(len(steps)):
        step, now = steps[at], times[at]
        stamp, own, free = now >> tick_bits, -1, -1
        for way in range(WAYS - 1, -1, -1):
            number = way * way_slots + rows[at, way]
            slot = slots[number]
            if not slot["seen"] or (stamp + 1 - slot["stamp"]) % stamps > idle_ticks + 1:
                free = number
            elif slot["fingerprint"] == fingerprints[at]:
                own = number
        way = (turn + at) % WAYS
        if free < 0 and slots[way * way_slots + rows[at, way]]["seen"] == 1:
            free = way * way_slots + rows[at, way]

        if own < 0 and free < 0:
            step["flow"] = len(slots)
            continue
        step["flow"] = free if own < 0 else own
        slot = slots[step["flow"]]
        if own < 0:
            slot["fingerprint"], slot["descends"] = fingerprints[at], descends[at]
            slot["seen"], slot["latest"] = 0, now
        step["position"] = min(slot["seen"], packets)
        step["backward"] = slot["descends"] != descends[at]
        elapsed = (now - slot["latest"]) % (1 << latest_bits)
        if elapsed < (1 << latest_bits) // 2:  # else time has stepped back
            step["iat"], slot["latest"] = elapsed, now
        slot["stamp"], slot["seen"] = stamp, step["position"] + 1

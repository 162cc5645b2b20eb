"""The meter that training uses: exact, with room for every flow that is alive."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treegate.hwgen.meter.features import FEATURES, MAX_PACKETS, Operator, Settings, key_field
from treegate.hwgen.meter.folding import EVERY_PACKET, STEP, Folding, Steps
from treegate.hwgen.meter.packets import Packets, Status

# The key is as the first packet had it. `seen` counts packets, and stops at 255.
FLOW = np.dtype(
    [
        *((name, np.uint64) for name in ("src_high", "src_low", "dst_high", "dst_low")),
        ("start", np.int64),
        ("latest", np.int64),
        ("src_port", np.uint16),
        ("dst_port", np.uint16),
        ("version", np.uint8),
        ("protocol", np.uint8),
        ("seen", np.uint8),
        ("ended", np.bool_),
    ]
)
NO_FLOW = -1
_OK = int(Status.OK)
# Flows leave in batches of this many, and none is looked for until there are as many.
_BATCH = 1 << 16


@dataclass(frozen=True)
class FinishedFlows:
    """Finished flows: their `FLOW` records, and each feature's last value.

    Where features freeze, `steps` holds the packets that counted, flow after flow.
    """

    records: NDArray[np.void]
    features: dict[str, NDArray[Any]]
    steps: Steps | None


def measure(batches: Iterable[Packets], settings: Settings) -> Iterator[FinishedFlows]:
    """The flows of one capture. They leave soon after they end, so memory follows the living."""
    meter = _Meter(settings)
    for packets in batches:
        times = packets["time"][packets["status"] == _OK]
        if len(times):
            # The earliest time of a batch, since one stray time must not end every flow.
            yield from meter.release_idle(int(times.min()))
            meter.add(packets)
    yield from meter.release_all()


def features_so_far(packets: Packets, settings: Settings) -> dict[str, NDArray[np.int64]]:
    """For each packet, every feature of its flow once it has counted. 0 if it has no flow."""
    table = _Table(settings)
    steps = table.track(packets)
    sound, folding = steps["flow"] != NO_FLOW, Folding(settings)
    steps, state = steps[sound], np.empty((len(table.flows), folding.words), np.int64)
    rows = folding.follow(steps, state, settings.packets or EVERY_PACKET)
    columns = {name: np.zeros(len(packets), np.int64) for name in FEATURES}
    for name, values in _with_keys(folding.columns(rows), table.flows[steps["flow"]]).items():
        columns[name][sound] = values
    return columns


def _with_keys(
    folded: dict[str, NDArray[np.int64]], records: NDArray[np.void]
) -> dict[str, NDArray[Any]]:
    return {
        name: key_field(records, each.field) if each.operator is Operator.KEY else folded[name]
        for name, each in FEATURES.items()
    }


class _Table:
    """`flows` in order of their first packets, and a hash index of those that have not ended."""

    def __init__(self, settings: Settings) -> None:
        self.flows = np.zeros(0, FLOW)
        self._idle = settings.idle_us
        self._index = np.zeros(0, np.int32)
        # No result depends on the salt. It keeps a crafted capture from making the index slow.
        self._salt = np.uint64(secrets.randbits(64))

    def track(self, packets: Packets) -> Steps:
        """Each packet as a step of its flow, which is new if need be."""
        count, steps = len(self.flows), np.zeros(len(packets), STEP)
        most = count + len(packets)
        if 3 * most > 2 * len(self._index):
            self._reindex(1 << (3 * most // 2).bit_length())
        _resize(self.flows, most)
        count = _track(packets, steps, self.flows, count, self._index, self._salt, self._idle)
        _resize(self.flows, count)
        return steps

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Forget the other flows. Those that stay are numbered afresh."""
        _compact(self.flows, kept)
        self._reindex(len(self._index))

    def _reindex(self, slots: int) -> None:
        self._index = np.full(slots, NO_FLOW, np.int32)
        _fill_index(self.flows, self._index, self._salt)


class _Meter:
    """Whole flows are folded as they go. Flows that freeze keep their few steps to the end."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._folding, self._table = settings, Folding(settings), _Table(settings)
        self._state = np.zeros((0, self._folding.words), np.int64)
        self._steps = np.zeros(0, STEP)
        self._next_release = _BATCH

    def add(self, packets: Packets) -> None:
        steps = self._table.track(packets)
        steps = steps[steps["flow"] != NO_FLOW]
        if self._settings.packets is None:
            _resize(self._state, len(self._table.flows))
            self._folding.fold(steps, self._state)
        else:
            steps, before = steps[steps["position"] < self._settings.packets], len(self._steps)
            _resize(self._steps, before + len(steps))
            self._steps[before:] = steps

    def release_idle(self, now: int) -> Iterator[FinishedFlows]:
        """Give up the flows that are over, if enough have gathered to be worth the search."""
        flows = self._table.flows
        if not self._settings.idle or len(flows) < self._next_release:
            return
        alive = ~flows["ended"] & (flows["latest"] >= now - self._settings.idle_us)
        if not alive.all():
            yield from self._finished(~alive)
            self._table.keep(alive)
            if self._settings.packets is None:
                _compact(self._state, alive)
            else:
                _compact(self._steps, alive[self._steps["flow"]])
                self._steps["flow"] = (np.cumsum(alive, dtype=np.int32) - 1)[self._steps["flow"]]
        self._next_release = len(flows) + len(flows) // 2 + _BATCH

    def release_all(self) -> Iterator[FinishedFlows]:
        return self._finished(np.ones(len(self._table.flows), bool))

    def _finished(self, chosen: NDArray[np.bool_]) -> Iterator[FinishedFlows]:
        owners = self._steps["flow"]
        order = np.flatnonzero(chosen[owners])
        order = order[np.argsort(owners[order], kind="stable")]
        for numbers in _in_batches(chosen):
            records, steps = self._table.flows[numbers], None
            if self._settings.packets is None:
                state = self._state[numbers]
            else:
                count = np.minimum(records["seen"], self._settings.packets).sum()
                steps, order = self._steps[order[:count]], order[count:]
                steps["flow"] = np.cumsum(steps["position"] == 0) - 1
                state = np.empty((len(records), self._folding.words), np.int64)
                self._folding.fold(steps, state)
            yield FinishedFlows(records, _with_keys(self._folding.columns(state), records), steps)


def _in_batches(chosen: NDArray[np.bool_]) -> Iterator[NDArray[np.intp]]:
    for start in range(0, len(chosen), _BATCH):
        numbers = start + np.flatnonzero(chosen[start : start + _BATCH])
        if len(numbers):
            yield numbers


def _resize(array: NDArray[Any], rows: int) -> None:
    """In place, so that a large array is never held twice. No view of it may be in use."""
    array.resize((rows, *array.shape[1:]), refcheck=False)


def _compact(array: NDArray[Any], kept: NDArray[np.bool_]) -> None:
    """Keep only some rows, in place."""
    count = 0
    for numbers in _in_batches(kept):
        array[count : count + len(numbers)] = array[numbers]
        count += len(numbers)
    _resize(array, count)


@njit(cache=True, inline="always")
def _mix(value: Any) -> Any:
    """The finalizer of SplitMix64: each bit of the value changes half of the result's."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@njit(cache=True, inline="always")
def _ends(key: Any) -> Any:
    """The source and the destination of a packet or a flow."""
    return (
        (key["src_high"], key["src_low"], np.uint64(key["src_port"])),
        (key["dst_high"], key["dst_low"], np.uint64(key["dst_port"])),
    )


@njit(cache=True, inline="always")
def _find(key: Any, flows: NDArray[np.void], index: NDArray[np.int32], salt: np.uint64) -> int:
    """The slot of the index that holds this key's flow, or the free one where it belongs."""
    source, destination = _ends(key)
    start, both = salt + np.uint64(key["protocol"]), np.uint64(0)
    for high, low, port in (source, destination):  # a sum, so that either way gives the same
        both += _mix(_mix(_mix(start ^ high) ^ low) ^ port)
    slot = np.int64(both >> np.uint64(1)) & len(index) - 1
    while index[slot] != NO_FLOW:
        flow = flows[index[slot]]
        alike = flow["protocol"] == key["protocol"] and flow["version"] == key["version"]
        ends = _ends(flow)
        if alike and (ends == (source, destination) or ends == (destination, source)):
            break
        slot = slot + 1 & len(index) - 1
    return int(slot)


@njit(cache=True, nogil=True)
def _fill_index(flows: NDArray[np.void], index: NDArray[np.int32], salt: np.uint64) -> None:
    for number in range(len(flows)):
        if not flows[number]["ended"]:
            index[_find(flows[number], flows, index, salt)] = number


@njit(cache=True, nogil=True)
def _track(
    packets: Packets,
    steps: Steps,
    flows: NDArray[np.void],
    count: int,
    index: NDArray[np.int32],
    salt: np.uint64,
    idle: int,
) -> int:
    """Fill in a step for each packet. The first `count` flows are in use; gives the new count."""
    for at in range(len(packets)):
        packet, step = packets[at], steps[at]
        if packet["status"] != _OK:
            step["flow"] = NO_FLOW
            continue
        slot = _find(packet, flows, index, salt)
        number = index[slot]
        if number != NO_FLOW and 0 < idle < packet["time"] - flows[number]["latest"]:
            flows[number]["ended"], number = True, NO_FLOW
        if number == NO_FLOW:
            index[slot] = number = count
            count += 1
            _open(flows[number], packet)
        flow = flows[number]
        step["flow"], step["position"] = number, flow["seen"]
        step["iat"] = max(packet["time"] - flow["latest"], 0)
        step["backward"] = _ends(packet)[0] != _ends(flow)[0]
        step["length"], step["window"] = packet["length"], packet["window"]
        step["flags"], step["ttl"] = packet["flags"], packet["ttl"]
        flow["latest"] += step["iat"]
        flow["seen"] = min(flow["seen"] + 1, MAX_PACKETS)
    return count


@njit(cache=True, inline="always")
def _open(flow: Any, packet: Any) -> None:
    flow["src_high"], flow["src_low"] = packet["src_high"], packet["src_low"]
    flow["dst_high"], flow["dst_low"] = packet["dst_high"], packet["dst_low"]
    flow["src_port"], flow["dst_port"] = packet["src_port"], packet["dst_port"]
    flow["version"], flow["protocol"] = packet["version"], packet["protocol"]
    flow["start"] = flow["latest"] = packet["time"]
    flow["seen"], flow["ended"] = 0, False

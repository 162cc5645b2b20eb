"""The cocotb tests. They run inside a simulator, and import nothing of treegate's to start quickly.

Each reads `stimulus.json`, asserts the protocol, and leaves the verdicts that it saw, in the order
of the flows, in a file named after it. Whether those are right is for the caller to say.
"""

import functools
import itertools
import json
import random
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

STIMULUS = json.loads(Path("stimulus.json").read_text())
FLOWS: list[int] = [int(flow, 16) for flow in STIMULUS["flows"]]
VERDICTS: list[int] = STIMULUS["verdicts"]
PADDING = int(STIMULUS["padding"], 16)
LATENCY: int = STIMULUS["latency"]
STREAM_LATENCY: int = STIMULUS["stream_latency"]
Path("started").touch()


def start_clock(signal: Any) -> None:
    """The simulator turns it, which is quicker than Python. Inputs change only after an edge."""
    Clock(signal, 2, impl="gpi").start(start_high=False)


def recorded(test: Callable[[Any, list[int]], Awaitable[None]]) -> Any:
    """A cocotb test whose verdicts and fault are saved in a file named after it."""

    @functools.wraps(test)
    async def run(dut: Any) -> None:
        verdicts: list[int] = []
        fault = None
        try:
            await test(dut, verdicts)
        except AssertionError as error:
            fault = str(error)
            raise
        finally:
            result = {"verdicts": verdicts, "fault": fault}
            Path(f"{test.__name__}.json").write_text(json.dumps(result))

    return cocotb.test(run)


def read(signal: Any, clock: int) -> int:
    """A signal's value; an X or a Z in it fails the test."""
    bits = str(signal.value)
    assert not bits.strip("01"), f"{signal._name} is {bits} at clock {clock}"
    return int(bits, 2)


def core_steps() -> Iterator[tuple[int, int, int, int | None]]:
    """For each clock: rst, in_valid, the flow, and its number if its verdict is to be judged."""
    chance = random.Random(1)
    for number, flow in enumerate(FLOWS):
        yield 0, 1, flow, number
        while chance.random() < 0.1:
            yield 0, 0, chance.choice(FLOWS), None

    # A signal in the wrong stage shows only if it differs in the next flow. Between these two
    # neighbours, every comparison takes both of its values.
    for neighbour in STIMULUS["outermost"]:
        for number, flow in enumerate(FLOWS):
            yield 0, 1, flow, number
            yield 0, 0, int(neighbour, 16), None

    # A reset with the pipeline full.
    yield from [(0, 1, chance.choice(FLOWS), None) for _ in range(LATENCY + 1)]
    yield 1, 1, FLOWS[0], None
    yield from [(0, 0, 0, None)] * (2 * LATENCY + 2)


@recorded
async def core(dut: Any, verdicts: list[int]) -> None:
    """The core alone, at its exact latency. Of each flow's verdicts, a wrong one is kept."""
    edge = RisingEdge(dut.clk)
    dut.rst.value, dut.in_valid.value, dut.flow.value = 1, 0, 0
    start_clock(dut.clk)
    await ClockCycles(dut.clk, LATENCY + 1)

    empty: list[tuple[int, int | None]] = [(0, None)] * LATENCY
    due = deque(empty)
    for clock, (rst, valid, flow, entering) in enumerate(core_steps()):
        dut.rst.value, dut.in_valid.value, dut.flow.value = rst, valid, flow
        await edge
        expected, number = due.popleft()
        found, verdict = read(dut.out_valid, clock), read(dut.out_class, clock)
        assert found == expected, (
            f"out_valid is {found} at clock {clock}, which does not follow in_valid and rst "
            f"at a latency of {LATENCY}"
        )
        if number is not None and (number == len(verdicts) or verdict != VERDICTS[number]):
            verdicts[number : number + 1] = [verdict]
        due.append((valid, entering))
        if rst:
            due = deque(empty)


class Stream:
    """cocotbext-axi's source and sink on the wrapper, and a watch on every clock between them."""

    def __init__(self, dut: Any) -> None:
        self.dut, self.clock, self.chance = dut, 0, random.Random(2)
        self.edge = RisingEdge(dut.aclk)
        self.inside: deque[int] = deque()  # the clock at which each flow still inside came in
        self.held: list[int] | None = None
        self.source, self.sink = (
            client(AxiStreamBus.from_prefix(dut, side), dut.aclk, dut.aresetn, False, byte_lanes=1)
            for client, side in ((AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis"))
        )

    async def start(self) -> None:
        dut = self.dut
        for signal in (dut.aresetn, dut.s_axis_tdata, dut.s_axis_tlast, dut.s_axis_tuser):
            signal.value = 0
        for name in STIMULUS["bus_inputs"]:
            getattr(dut, name).value = 0
        start_clock(dut.aclk)
        await self.reset(STREAM_LATENCY + 1)

    async def reset(self, clocks: int) -> None:
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, clocks)
        self.source.clear()
        self.sink.clear()
        self.inside.clear()
        self.held = None
        self.dut.aresetn.value = 1
        await self.tick()

    def send(self, flows: list[int]) -> list[list[int]]:
        """Queue the flows, with random padding, in frames of random lengths. Gives the TUSER of
        each frame's beats."""
        flows = [flow | (self.chance.getrandbits(PADDING.bit_length()) & PADDING) for flow in flows]
        frames, start = [], 0
        while beats := flows[start : start + self.chance.randint(1, 7)]:
            frames.append([self.chance.getrandbits(len(self.dut.s_axis_tuser)) for _ in beats])
            self.source.send_nowait(AxiStreamFrame(beats, tuser=frames[-1]))
            start += len(beats)
        return frames

    async def tick(self, full_rate: bool = False) -> bool:
        """Watch one clock; says whether a verdict left."""
        await self.edge
        dut, clock = self.dut, self.clock
        self.clock += 1
        ready, valid = read(dut.s_axis_tready, clock), read(dut.m_axis_tvalid, clock)
        beat = [read(s, clock) for s in (dut.m_axis_tdata, dut.m_axis_tlast, dut.m_axis_tuser)]
        assert self.held is None or (valid and beat == self.held), (
            f"the output changed at clock {clock}, while it was stalled"
        )
        assert self.inside or not valid, f"a verdict for no flow came out at clock {clock}"
        leaves = bool(valid and dut.m_axis_tready.value)
        self.held = beat if valid and not leaves else None
        if leaves:
            took = clock - self.inside.popleft()
            assert not full_rate or took == STREAM_LATENCY, (
                f"a verdict took {took} clocks, not {STREAM_LATENCY}"
            )
        if dut.s_axis_tvalid.value:
            assert ready or not full_rate, f"s_axis_tready is 0 at clock {clock}, with no stall"
            self.inside.extend([clock] * ready)
        return leaves

    async def carry(self, flows: list[int], verdicts: list[int], full_rate: bool = False) -> None:
        """Send flows, and see that each comes out once, with its sidebands, and nothing more."""
        frames = self.send(flows)
        left, waited = len(flows), 0
        while left:
            leaves = await self.tick(full_rate)
            left, waited = left - leaves, 0 if leaves else waited + 1
            assert waited < 200 + 8 * STREAM_LATENCY, f"{left} verdicts never came out"
        for _ in range(2 * STREAM_LATENCY + 2):
            await self.tick()
        for number, users in enumerate(frames):
            assert not self.sink.empty(), f"frame {number} came out with no TLAST"
            frame = self.sink.recv_nowait(compact=False)
            assert len(frame.tdata) == len(users), f"TLAST is on the wrong beat of frame {number}"
            assert frame.tuser == users, f"TUSER changed in frame {number}"
            verdicts += frame.tdata

    def pauses(self, *odds: float) -> Iterator[bool]:
        """Spells, each long enough to fill or drain the wrapper, that pause at the given odds."""
        for chance in itertools.cycle(odds):
            for _ in range(2 * STREAM_LATENCY + self.chance.randint(0, 8)):
                yield self.chance.random() < chance


@recorded
async def full_rate(dut: Any, verdicts: list[int]) -> None:
    stream = Stream(dut)
    await stream.start()
    await stream.carry(FLOWS, verdicts, full_rate=True)


@recorded
async def gaps_and_stalls(dut: Any, verdicts: list[int]) -> None:
    stream = Stream(dut)
    await stream.start()
    stream.source.set_pause_generator(stream.pauses(0, 0, 0.5, 0.1, 0.8))
    stream.sink.set_pause_generator(stream.pauses(1, 0.5, 0, 0.2))
    await stream.carry(FLOWS[: STIMULUS["gaps_and_stalls"]], verdicts)


@recorded
async def reset_in_mid_stream(dut: Any, verdicts: list[int]) -> None:
    """A reset of one clock, on a moving stream and on a stalled one, drops all that is inside."""
    stream = Stream(dut)
    await stream.start()
    for stalled in (False, True):
        stream.sink.pause = stalled
        stream.send(stream.chance.choices(FLOWS, k=3 * STREAM_LATENCY + 9))
        for _ in range(2 * STREAM_LATENCY + 3):
            await stream.tick()
        assert stream.held or not stalled, "m_axis_tvalid waits for m_axis_tready"
        await stream.reset(1)
    stream.sink.pause = False
    await stream.carry(FLOWS[: STIMULUS["reset_in_mid_stream"]], verdicts)

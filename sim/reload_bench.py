"""The cocotb test of a reloadable core: loads, good and bad, under a stream that never stops.

It runs inside a simulator like `bench.py`, and leaves the verdicts of the first model it loads.
"""

import itertools
from collections import deque
from collections.abc import Coroutine, Iterator
from typing import Any

import cocotb
from cocotbext.axi import AxiLiteBus, AxiLiteMaster

from treegate.sim.bench import FLOWS, STIMULUS, STREAM_LATENCY, Stream, read, recorded

REGISTER: dict[str, int] = STIMULUS["registers"]
STATUS: dict[str, int] = STIMULUS["statuses"]
# Each has the words of its `image`, and its `verdicts`. The first is active at power-up.
MODELS: list[dict[str, list[int]]] = STIMULUS["models"]
_CLOCKS_PER_WRITE = 50


class Reloading(Stream):
    """Keeps the stream full, and judges each verdict by the model that it names."""

    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        self.bus = AxiLiteMaster(
            AxiLiteBus.from_prefix(dut, "s_axil"), dut.aclk, dut.aresetn, False
        )
        self.numbers = itertools.cycle(range(len(FLOWS)))
        self.sent: deque[int] = deque()
        self.allowed: deque[range] = deque()  # the generations that each flow inside may get
        self.generations = [MODELS[0]]  # the last is pending while a commit is on its way
        self.active = self.newest_seen = 0
        self.smooth = False
        self.seen: dict[int, int] = {}  # the verdicts of generation 1

    async def reset(self, clocks: int) -> None:
        self.sent.clear()
        self.allowed.clear()
        await super().reset(clocks)

    async def tick(self, full_rate: bool = False) -> bool:
        if self.source.count() < 2:
            numbers = list(itertools.islice(self.numbers, 16))
            self.send([FLOWS[number] for number in numbers])
            self.sent += numbers
            self.sink.clear()
        leaves = await super().tick(self.smooth)
        if self.dut.s_axis_tvalid.value and self.dut.s_axis_tready.value:
            self.allowed.append(range(self.active, len(self.generations)))
        if leaves:
            self.judge(self.sent.popleft(), self.allowed.popleft())
        return leaves

    def judge(self, number: int, allowed: range) -> None:
        beat = read(self.dut.m_axis_tdata, self.clock)
        generation, verdict = divmod(beat, 1 << STIMULUS["generation_offset"])
        assert generation in allowed and generation >= self.newest_seen, (
            f"the verdict at clock {self.clock} names generation {generation}, "
            "which was not active when its flow came in"
        )
        self.newest_seen = generation
        expected = self.generations[generation]["verdicts"][number]
        if generation == 1:  # judged by the caller, who can explain a wrong one
            if number not in self.seen or verdict != expected:
                self.seen[number] = verdict
            return
        assert verdict == expected, (
            f"the verdict at clock {self.clock} is {verdict}, "
            f"but the model of its generation, {generation}, gives {expected}"
        )

    async def during(self, job: Coroutine[Any, Any, Any], writes: int = 1) -> Any:
        task = cocotb.start_soon(job)
        for _ in range(_CLOCKS_PER_WRITE * (writes + 4)):
            await self.tick()
            if task.done():
                return task.result()
        raise AssertionError(f"the AXI4-Lite port has stopped answering by clock {self.clock}")

    async def write(self, register: str, words: list[int]) -> None:
        for word in words:
            self.bus.init_write(REGISTER[register], word.to_bytes(4, "little"))
        await self.during(self.bus.wait_write(), len(words))

    async def expect(self, register: str, word: int, when: str) -> None:
        found = await self.during(self.bus.read_dword(REGISTER[register]))
        assert found == word, f"{register} is {found:#x} {when}, not {word:#x}"

    async def send_image(self, words: list[int]) -> None:
        await self.write("BEGIN", [1])
        await self.write("DATA", words)

    async def load(self, model: dict[str, list[int]]) -> None:
        await self.send_image(model["image"])
        self.generations.append(model)
        await self.write("COMMIT", [1])
        self.active += 1

    async def check(self, status: str, when: str) -> None:
        await self.expect("STATUS", STATUS[status], when)
        await self.expect("GENERATION", self.active, when)
        await self.expect("MODEL", self.generations[-1]["image"][-1], when)

    async def refuse(self, status: str, what: str) -> None:
        await self.write("COMMIT", [1])
        await self.check(status, f"after {what}")

    async def run(self, clocks: int) -> None:
        for _ in range(clocks):
            await self.tick()


def bad_images(image: list[int]) -> Iterator[tuple[list[int], str, str]]:
    """Images that must be refused, each with its status and what is wrong with it."""

    def flipped(place: int, bit: int) -> list[int]:
        return [word ^ (n == place % len(image)) << bit for n, word in enumerate(image)]

    yield image[: len(image) // 2], "PARTIAL", "half an image"
    yield image[:-1], "PARTIAL", "an image with no checksum"
    yield [*image, 0], "CORRUPT", "an image with a word too many"
    yield flipped(-2, 1), "CORRUPT", "an image with a damaged node"
    yield flipped(-1, 31), "CORRUPT", "an image with a damaged checksum"
    yield STIMULUS["foreign_image"], "OTHER_CORE", "another core's image"


@recorded
async def reload(dut: Any, verdicts: list[int]) -> None:
    first, new, one, other, leaf = MODELS
    core = Reloading(dut)
    await core.start()
    await core.check("IDLE", "at power-up")
    await core.expect("CORE", first["image"][0], "at power-up")

    # At full rate, no load costs the stream a clock; not even two that follow each other at once.
    core.smooth = True
    await core.load(new)
    await core.check("SWAPPED", "after a load")
    await core.run(len(FLOWS) + STREAM_LATENCY)
    await core.load(one)
    await core.load(other)
    await core.load(leaf)
    await core.refuse("SWAPPED", "a second commit")

    # From here on, every channel of both buses stalls.
    core.smooth = False
    core.source.set_pause_generator(core.pauses(0, 0, 0.5))
    core.sink.set_pause_generator(core.pauses(0.5, 1, 0, 0.2))
    writing, reading = core.bus.write_if, core.bus.read_if
    for channel in (writing.aw_channel, writing.w_channel, writing.b_channel, reading.r_channel):
        channel.set_pause_generator(core.pauses(0.3, 0))
    for words, status, what in bad_images(one["image"]):
        await core.send_image(words)
        await core.refuse(status, what)

    # A reset, with a write under way or with only the commit to come, abandons the load.
    for sent in (len(one["image"]) // 2, len(one["image"])):
        await core.send_image(one["image"][:sent])
        if rest := one["image"][sent:]:
            core.bus.init_write(REGISTER["DATA"], rest[0].to_bytes(4, "little"))
            await core.run(3)
        await core.reset(1)
        await core.check("IDLE", "after a reset in mid-load")
        await core.write("DATA", rest)
        await core.refuse("PARTIAL", "the rest of a load that a reset cut short")

    await core.load(one)
    await core.check("SWAPPED", "after a load under stalls")
    await core.run(12 * STREAM_LATENCY + 50)
    assert core.newest_seen == core.active, "no verdict came from the last model"
    # Last of all, so that a test which stops early, for any reason, cannot pass.
    verdicts += [verdict for _, verdict in sorted(core.seen.items())]

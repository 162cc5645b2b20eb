import random

import pytest
from amaranth.sim import Simulator

from treegate.hwgen.meter.gateware.control import Control
from treegate.hwgen.meter.gateware.queue import FEEDBACK
from treegate.hwgen.meter.plan import Register


async def access(ctx, control, address, word=None, strobes=0xF):
    """A read, or a write of `word`."""
    channels, answer = (["ar"], "r") if word is None else (["aw", "w"], "b")

    def port(name):
        return getattr(control, f"s_axil_{name}")

    ctx.set(port(f"{channels[0]}addr"), address)
    ctx.set(port("wdata"), word or 0)
    ctx.set(port("wstrb"), strobes)
    for channel in channels:
        ctx.set(port(f"{channel}valid"), 1)
    await ctx.tick().until(port(f"{channels[0]}ready"))
    for channel in channels:
        ctx.set(port(f"{channel}valid"), 0)
    ctx.set(port(f"{answer}ready"), 1)
    (data,) = await ctx.tick().sample(port("rdata")).until(port(f"{answer}valid"))
    return data


def run(control, bench):
    simulator = Simulator(control)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def test_writes_honour_strobes_and_other_addresses_hold_nothing():
    control = Control(classes=40)

    async def bench(ctx):
        await access(ctx, control, Register.KEY_HIGH, 0x11223344, strobes=0b0110)
        await access(ctx, control, Register.DROP + 4, 0xFFFF)
        for address in (0x008, Register.DROP + 8, Register.FRAMES, Register.VERDICTS + 160, 0xFFC):
            await access(ctx, control, address, 0xFFFFFFFF)
            assert await access(ctx, control, address) == 0
        assert ctx.get(control.key) == 0x00223300 << 32
        assert ctx.get(control.drops) == 0xFF << 32
        assert await access(ctx, control, Register.DROP + 4) == 0xFF
        assert await access(ctx, control, Register.KEY_HIGH) == 0

    run(control, bench)


@pytest.mark.parametrize(("classes", "spacing"), [(1, 1), (6, 1), (6, 5), (5, 2)])
def test_every_counter_keeps_up_with_its_events(classes, spacing):
    control, chance = Control(classes, spacing), random.Random(0)
    events = [1 if n % spacing else chance.getrandbits(classes + 2) | 1 for n in range(600)]

    async def bench(ctx):
        for event in [*events, *[0] * 20]:
            ctx.set(control.events, event)
            await ctx.tick()
        for counter in range(classes + 2):
            count = await access(ctx, control, Register.FRAMES + 4 * counter)
            assert count == sum(event >> counter & 1 for event in events)

    run(control, bench)


@pytest.mark.parametrize("bits", FEEDBACK)
def test_the_queue_uses_every_address_but_one(bits):
    seen, address = set(), 0
    while address not in seen:
        seen.add(address)
        parity = sum(address >> tap & 1 for tap in FEEDBACK[bits]) % 2
        address = (address << 1 | 1 - parity) % (1 << bits)
    assert (address, len(seen)) == (0, (1 << bits) - 1)

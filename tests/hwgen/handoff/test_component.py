from amaranth.sim import Simulator

from support import cores
from treegate.hwgen.handoff.component import component


def test_tlast_leaves_with_the_third_verdict_of_a_stalled_amaranth_stream(tmp_path):
    classifier = component(cores.bundle(tmp_path, cores.stairs()))
    flows, verdicts, seen = classifier.flows, classifier.verdicts, []

    async def bench(context):
        for ttl, size, last in [(99, 0, 0), (100, 999, 0), (100, 1000, 1)]:
            context.set(flows.payload, {"data": {"ttl": ttl, "bytes": size}, "last": last})
            context.set(flows.valid, 1)
            await context.tick().until(flows.ready)
        context.set(flows.valid, 0)
        await context.tick().repeat(20)
        context.set(verdicts.ready, 1)
        for _ in range(20):
            *_, valid, beat = await context.tick().sample(verdicts.valid, verdicts.payload)
            if valid:
                seen.append((cores.stairs().interface.classes[beat.data], beat.last))

    simulator = Simulator(classifier)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert seen == [("low", 0), ("mid", 0), ("high", 1)]

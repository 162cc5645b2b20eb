import random

import pytest
from amaranth.hdl import Const, Module, Signal
from amaranth.sim import Simulator

from treegate.hwgen.engines.memory.multiplexer import Multiplexer


@pytest.mark.parametrize("longest", [4, 10])
@pytest.mark.parametrize("choices", [1, 2, 3, 4, 5, 6, 9, 10, 11, 17, 41])
def test_each_code_gives_its_key_at_the_top(choices, longest):
    draw = random.Random(choices)
    widths = sorted((draw.choice([9, 12, 20]) for _ in range(choices)), reverse=True)
    keys = list(map(Const, draw.sample(range(1 << 9), choices), widths, strict=True))
    multiplexer, m = Multiplexer(choices, longest), Module()
    code, chosen, found = Signal(multiplexer.lines), Signal(widths[0]), []
    m.d.comb += chosen.eq(multiplexer.chosen(m, code, keys, "key"))

    async def bench(context):
        for choice, width in enumerate(widths):
            context.set(code, multiplexer.code(choice))
            found.append(context.get(chosen[-width:]))

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()
    assert found == [key.value for key in keys]


def test_the_codes_that_stored_images_hold_stay():
    for choices in range(1, 70):
        binary = Multiplexer(choices, 4)
        assert binary.lines == (choices - 1).bit_length()
        assert list(map(binary.code, range(choices))) == list(range(choices))
    assert list(map(Multiplexer(10, 10).code, range(10))) == [0, 1, 6, 7, 10, 11, 18, 19, 34, 35]
    assert [Multiplexer(20, 10).code(choice) for choice in (5, 6, 19)] == [11, 16, 49]

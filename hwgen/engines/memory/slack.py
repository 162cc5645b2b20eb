"""Keeping Yosys from doubling a core's LUTs for a speed that its block RAM cannot use.

Yosys has no clock to aim for. It makes the deepest logic as fast as it can, whatever that costs,
and saves LUTs only on paths that are faster already. It does not know that block RAM is slow on an
ECP5, and so spends two LUTs for one on every level's multiplexer and comparator.

So a core has one chain of gates that is as slow as a level's logic in its smallest form. Nothing
depends on the chain, which Yosys finds out only as it maps. It then deletes it, as other tools do.
"""

from itertools import batched

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from treegate.hwgen.engines.memory.signals import delayed, wire

# With fewer, Yosys 0.72 starts to spend LUTs on an ECP5.
_LINKS = 14


def with_slack(m: Module, bit: Value) -> Value:
    """The same `bit`, in a module that has the chain."""
    history = Signal(3 * _LINKS, name="slack_history", reset_less=True)
    m.d.sync += history.eq(Cat(bit, history[:-1]))
    chain = bit
    for link, (enable, one, other) in enumerate(batched(history, 3, strict=True)):
        chain = wire(m, Mux(enable, Mux(chain, one, other), chain), f"slack_link{link}")
    return wire(m, bit | bit & delayed(m, chain, 1, "slack_chain"), "slack_unchanged")

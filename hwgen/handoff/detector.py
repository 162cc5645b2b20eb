"""The detector's test bench, and the directed tests that it plays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from treegate.hwgen.bundle.design import Design
from treegate.hwgen.handoff.script import Script, Step
from treegate.hwgen.handoff.templating import render
from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.gateware.detector import Clocks
from treegate.hwgen.meter.gateware.verilog import detector_name
from treegate.hwgen.meter.hashing import WAYS
from treegate.hwgen.meter.plan import (
    ADDRESS_BITS,
    BUS,
    MAX_FRAME_BYTES,
    MODEL_BUS,
    USER_BITS,
    Mark,
    Plan,
    Register,
)
from treegate.hwgen.meter.rivals import Rivals
from treegate.hwgen.model.interface import Interface

#: Adds one test to a script, short of its report.
type Test = Callable[[Script, Traffic], None]

_KEY = 0x243F_6A88_85A3_08D3
_LATE_CLOCKS = 8  # from the last row's emptying to `s_axis_tready`, at most


def detector_facts(design: Design) -> dict[str, Any] | None:
    """What the data sheet, the header and the FuseSoC core say of a detector, if there is one."""
    if design.detector is None:
        return None
    return {
        "name": detector_name(design.interface),
        "script": script_name(design.interface),
        "clocks": Clocks(design.detector, design.interface),
        "registers": Register,
        "marks": Mark,
        "ways": WAYS,
        "most_bytes": MAX_FRAME_BYTES,
        "user_bits": USER_BITS,
        "lite_ports": BUS | _model_bus(design.interface),
    }


def _model_bus(interface: Interface) -> dict[str, tuple[str, int]]:
    """The direction and width of each port that a detector passes on to a reloadable core."""
    return {
        outer: interface.bus[inner] for outer, inner in MODEL_BUS.items() if inner in interface.bus
    }


def bench_files(design: Design) -> dict[str, bytes]:
    """A bundle's test bench for its detector, if it has one, and a script with no real frame."""
    if design.detector is None:
        return {}
    interface = design.interface
    return {
        f"{detector_name(interface)}_tb.v": bench_verilog(design.detector, interface).encode(),
        script_name(interface): directed_script(design, QUICK_TESTS).encode(),
    }


def directed_script(design: Design, tests: Sequence[Test]) -> str:
    """The tests in turn, each with a report."""
    assert design.detector
    script, traffic = new_script(design), Traffic(design.detector)
    for test in tests:
        test(script, traffic)
        script.report()
    return script.take()


def script_name(interface: Interface) -> str:
    return f"{detector_name(interface)}_script.hex"


def bench_verilog(plan: Plan, interface: Interface, clocked: bool = False) -> str:
    """The module that plays `script_name`. It makes its own clock, unless it is `clocked`."""
    clocks, lite = Clocks(plan, interface), (BUS | _model_bus(interface)).items()
    return render(
        "treegate.hwgen.handoff",
        "detector_bench.v",
        name=detector_name(interface),
        script=script_name(interface),
        clocked=clocked,
        plan=plan,
        latency=clocks.latency,
        queue_beats=clocks.queue_beats,
        clearing=plan.slots // WAYS + _LATE_CLOCKS,
        counters=len(interface.classes) + 2,
        lite_ports={
            name.removesuffix("awaddr"): bits for name, (_, bits) in lite if name.endswith("awaddr")
        },
        address_bits=ADDRESS_BITS,
        user_bits=USER_BITS,
        Step=Step,
    )


def new_script(design: Design) -> Script:
    assert design.detector
    return Script(design.detector, design.verdicts, len(design.interface.classes))


def frames_at_full_rate(script: Script, traffic: Traffic) -> None:
    script.pace()
    script.send(traffic.header_forms(every_cut=False))
    script.send(traffic.oddities(10))
    script.send(traffic.conversations(8))
    script.send(traffic.crowd(4, 60))


def frames_with_pauses(script: Script, traffic: Traffic) -> None:
    """With a key, and with every other class dropped."""
    script.pace(gaps=0.3, stalls=0.4)
    script.set_key(_KEY)
    script.set_drops(np.arange(script.classes) % 2 == 1)
    script.send(traffic.oddities(5))
    script.send(traffic.conversations(8))


def frames_after_reset(script: Script, traffic: Traffic) -> None:
    """A reset in mid-stream forgets the frames inside, the flows, the settings and the counts."""
    frames = traffic.conversations(3)
    script.pace()
    script.set_key(0)
    script.send(frames)
    script.reset()
    script.send(frames)


def every_corner(script: Script, traffic: Traffic) -> None:
    """Too long for a slow simulator: every cut of every header, long frames and a full queue."""
    script.pace()
    script.send(traffic.cut_transports(), ones_past_end=True)
    script.send(traffic.header_forms(every_cut=True))
    script.send(traffic.oddities(300))
    script.send(traffic.conversations(300))
    for flows in (2, 3, 12):
        script.send(traffic.crowd(flows, 500))
    script.send(traffic.giants())
    script.send(traffic.offloaded())
    script.send(traffic.close_ends())
    script.pace(stalls=1)
    for _ in range(2):
        script.send(traffic.giants())
        script.send(traffic.conversations(30))


def rival_flows(script: Script, traffic: Traffic) -> None:
    """As long: each of the table's choices, in every way."""
    rivals = Rivals(traffic)
    script.pace()
    script.reset()
    script.send(rivals.replacements())
    script.send(rivals.near_misses())
    script.send(rivals.ageing())
    script.send(rivals.doubles())


QUICK_TESTS: tuple[Test, ...] = (frames_at_full_rate, frames_with_pauses, frames_after_reset)
LONG_TESTS: tuple[Test, ...] = (every_corner, rival_flows)

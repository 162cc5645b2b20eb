import numpy as np
import pytest

from treegate.hwgen.meter.directed import Traffic
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.hashing import WAYS
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.rivals import Rivals
from treegate.hwgen.meter.slot import Slot
from treegate.hwgen.meter.twin import Twin

FILL = 2 * WAYS  # the packets that establish a flow in each way


def played(run, bus=64, slots=4096, idle=60):
    """A run's frames, and the twin's readings of them."""
    plan = Plan(Slot.of({"packets": None}, Settings(idle=idle)), bus, slots)
    frames = run(Rivals(Traffic(plan)))
    return frames, Twin(plan).read(frames)


@pytest.mark.parametrize("slots", [256, 1 << 20])
def test_flows_replace_each_other_until_every_way_is_established(slots):
    _, readings = played(Rivals.replacements, slots=slots)
    assert readings.known.sum() == WAYS
    assert readings.tracked[:FILL].sum() > WAYS and not readings.tracked[-WAYS:].any()


@pytest.mark.parametrize("idle", [0, 60])
def test_a_near_miss_of_a_fingerprint_finds_no_slot_and_one_of_the_rows_does(idle):
    _, readings = played(Rivals.near_misses, idle=idle)
    by_fingerprint, by_rows = np.split(readings.tracked[FILL:], [16 * 2 * WAYS])
    assert by_fingerprint.tolist() == [True, False] * 16 * WAYS
    assert by_rows.reshape(32, 2, WAYS)[:, 0, 0].mean() > 0.9


@pytest.mark.parametrize(("idle", "phases"), [(60, 16), (0.01, 16), (67, 32), (1800, 16)])
def test_a_stranger_gets_a_slot_just_outside_its_life_and_none_just_inside(idle, phases):
    frames, readings = played(Rivals.ageing, idle=idle)
    tracked = [True] * (FILL + WAYS * 2 * 4) + [True, False] * 4
    assert readings.tracked[: phases * len(tracked)].tolist() == tracked * phases
    tick_bits = Slot.of({}, Settings(idle=idle)).tick_bits
    stamps = frames.time[:: len(tracked)][:phases] >> tick_bits
    assert set(stamps % phases) == set(range(phases))


def test_on_a_wide_bus_a_stranger_follows_at_every_distance():
    frames, readings = played(Rivals.ageing, bus=512)
    assert frames.wire.max() <= 64
    clocks = np.flatnonzero(readings.judged)
    assert set(np.diff(clocks)[~readings.tracked[1:]]) >= {1, 2, 3, 4, 5, 6}


def test_a_flow_gets_two_living_slots_in_each_pair_of_ways():
    _, readings = played(Rivals.doubles)
    after_fill = readings.known.reshape(WAYS * (WAYS - 1) // 2, -1)[:, FILL:]
    # It starts afresh in the first slot and stays there, so the stranger can have the second.
    assert (after_fill == [True, True, False, True, True, False]).all() and readings.tracked.all()


def test_slots_that_never_age_have_no_such_runs():
    assert [len(played(run, idle=0)[0]) for run in (Rivals.ageing, Rivals.doubles)] == [0, 0]

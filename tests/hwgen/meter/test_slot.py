import pytest
from hypothesis import given
from hypothesis import strategies as st

from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.plan import Plan
from treegate.hwgen.meter.slot import Code, Slot


@pytest.mark.parametrize(
    ("name", "thresholds", "bits"),
    [
        ("fwd_bytes", [40.5, 254.5], 8),
        ("fwd_bytes", [255.5], 9),
        ("fwd_bytes", None, 19),
        ("max_length", [60.5, 100.5, 1400.5], 2),
        ("max_length", [60.2, 60.7, -1, 65535, float("inf")], 1),
        ("fwd_syn", [0.5], 1),
        ("fwd_syn", [], 0),
        ("protocol", [6.5], 0),
        ("packets", [2.5], 0),
    ],
)
def test_a_code_keeps_only_what_the_model_tells_apart(name, thresholds, bits):
    assert Code.of(name, thresholds, Settings()).stored_bits == bits


@pytest.mark.slow
@given(st.sets(st.integers(0, 65534), min_size=1, max_size=9), st.integers(0, 65535))
def test_a_stand_in_is_on_the_same_side_of_every_bound(bounds, value):
    code = Code.of("min_length", bounds, Settings())
    stand_in = code.stand_ins[code.encode(value)]
    assert [stand_in <= bound for bound in bounds] == [value <= bound for bound in bounds]


def test_a_slot_counts_everything():
    assert Slot.of({"max_length": [99]}, Settings()).bits == 16 + 10 + 2 + 3 + 1
    assert Slot.of({"fwd_max_length": [99]}, Settings()).bits == 16 + 10 + 2 + 3 + 1 + 1
    assert Slot.of({"max_iat": [99], "min_iat": [9]}, Settings()).bits == 16 + 10 + 2 + 3 + 27 + 2
    assert Slot.of({"max_length": [99]}, Settings(packets=1, idle=0)).bits == 16 + 2 + 1


@given(st.floats(1e-6, 1800))
def test_a_flow_never_ends_early_nor_a_quarter_late(idle):
    slot = Slot.of({}, Settings(idle=idle))
    longest = ((slot.idle_ticks + 1) << slot.tick_bits) - 1
    assert slot.idle_ticks << slot.tick_bits >= slot.settings.idle_us >= 0.8 * longest


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Slot.of({"IN_BYTES": [1]}, Settings()), "no feature 'IN_BYTES'"),
        (lambda: Slot.of({}, Settings(idle=3600)), "`idle` must be 0 or at most 1,800"),
        (lambda: Slot.of({}, Settings(packets=None)), "needs `packets`"),
        (lambda: Plan(Slot.of({}, Settings()), bus=24), "`bus` must be one of"),
        (lambda: Plan(Slot.of({}, Settings()), slots=1000), "`slots` must be a power of two"),
        (lambda: Plan(Slot.of({}, Settings()), slots=1 << 21), "`slots` must be"),
    ],
)
def test_what_no_detector_can_be_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()

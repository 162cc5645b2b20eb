"""Narrowing a slot's codes."""

import numpy as np

from treegate.hwgen.fit.state import allowed_steps, narrowed, usual_bits
from treegate.hwgen.meter.features import Settings
from treegate.hwgen.meter.slot import Slot

SETTINGS = Settings()
BARE = Slot((), SETTINGS).bits
X = np.random.default_rng(0).integers(1500, size=(5000, 3)).astype(float)
SLOT = Slot.of(
    {"max_length": range(100, 1500, 100), "bytes": [200, 1000], "max_iat": [700]}, SETTINGS
)


def bounds(y, max_bits=None):
    slot = narrowed(SLOT, X, y.astype(np.intp), np.full(len(X), 1 / len(X)), max_bits)
    return [code.bounds for code in slot.codes], slot.bits - BARE


def test_bits_that_tell_nothing_are_given_up():
    found, bits = bounds(np.searchsorted([300, 400, 1200], X[:, 0]) + 4 * (X[:, 1] > 200))
    assert (found, bits) == ([(300, 400, 1200), (200, 254), ()], 2 + 8)


def test_a_budget_keeps_the_bound_that_tells_most():
    assert bounds((X[:, 0] > 100) * 1 + (X[:, 0] > 800), BARE + 1) == ([(800,), (), ()], 1)
    assert bounds(X[:, 0] > 800, BARE) == ([(), (), ()], 0)


def test_a_slot_within_its_budget_stays():
    assert bounds(X[:, 0] > 800, SLOT.bits)[1] == SLOT.bits - BARE


def test_no_allowed_step_widens_a_code():
    steps = {code.name: allowed_steps(code, X[:, at]) for at, code in enumerate(SLOT.codes)}
    assert len(steps["bytes"]) > 500
    assert Slot.of({name: each - 0.5 for name, each in steps.items()}, SETTINGS).bits == SLOT.bits


def test_what_features_usually_cost():
    names = ("protocol", "fwd_syn", "max_length", "bytes", "duration")
    assert [usual_bits(name, SETTINGS) for name in names] == [0, 1, 5, 11, 11 + 27]

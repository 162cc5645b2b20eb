from dataclasses import fields

import pytest

from treegate.results.points import Point
from treegate.results.sweep import Needs, Sweep


def point(k, accuracy, luts, expected=None, seed=0, rate=None):
    blank = dict.fromkeys((field.name for field in fields(Point)), 0)
    known = {"k": k, "name": f"k{k}", "accuracy": accuracy, "luts": luts, "seed": seed}
    return Point(
        **blank | known | {"expected_accuracy": expected or accuracy, "flows_per_second": rate}
    )


def sweep(points, **needs):
    return Sweep(tuple(points), {}, Needs(**needs), "xc7", 6, 64, None, None, None, None)


POINTS = [
    point(1, 0.80, 20, rate=4e8),
    point(2, 0.90, 60, rate=3e8),
    point(3, 0.93, 50, rate=2e8),
    point(4, 0.9500, 90, rate=2e8),
    point(5, 0.9505, 120, rate=1e8),
]


def test_the_front_leaves_out_what_is_beaten():
    assert [group.name for group in sweep(POINTS).front] == ["k1", "k3", "k4", "k5"]


@pytest.mark.parametrize(
    ("needs", "k"),
    [
        ({}, 4),
        ({"accuracy": 0.85}, 3),
        ({"luts": 89}, 3),
        ({"rate": 2.5e8}, 2),
        ({"accuracy": 0.85, "rate": 3e8}, 2),
    ],
)
def test_recommendation(needs, k):
    assert sweep(POINTS, **needs).point("recommended").k == k


def test_needs_out_of_reach():
    found = sweep(POINTS, accuracy=0.94, luts=80)
    assert found.recommended is None
    with pytest.raises(ValueError, match=r"no point has 94\.00% .* at most 80 LUTs"):
        found.point("recommended")


def test_held_out_flows_do_not_choose():
    lucky, sound = point(1, 0.99, 10, expected=0.8), point(2, 0.9, 20)
    assert sweep([lucky, sound]).recommended == sound


def test_seeds_give_students_interval():
    (group,) = sweep([point(1, 0.9, luts, seed=luts) for luts in (10, 20, 30)]).groups
    assert group.mean("luts") == 20
    assert group.margin("luts") == pytest.approx(4.303 * 10 / 3**0.5, rel=1e-3)

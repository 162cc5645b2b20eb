import inspect

import numpy as np
import pandas as pd
import pytest

import treegate
from treegate.cli.arguments import parse
from treegate.keywords import flag_of, options_of, with_flags
from treegate.options import BuildOptions


def test_help_shows_each_option_with_its_type():
    parameters = inspect.signature(treegate.build).parameters
    assert list(parameters)[:2] == ["flows", "output"]
    assert parameters["max_luts"].annotation == int | None
    assert "max_luts: the most accurate core" in treegate.build.__doc__


def test_each_option_has_its_flag(capsys):
    with pytest.raises(SystemExit):
        parse(["build", "--help"])
    words = capsys.readouterr().out.replace(",", " ").split()
    assert {flag_of(option.name) for option in options_of(BuildOptions)[1:]} <= set(words)


@pytest.mark.parametrize(
    "wrong",
    [
        {"stages": 2.5},
        {"stages": True},
        {"max_luts": "500"},
        {"min_accuracy": float("nan")},
        {"k": "many"},
        {"seed": -1},
        {"drop": [1]},
        {"reloadable": "no"},
        {"width": {"ttl": 8.5}},
        {"width": "narrow"},
        {"model": "bush"},
        {"within": 3},
    ],
    ids=str,
)
def test_a_wrong_value_is_refused_by_its_keyword_before_any_work(wrong):
    (name,) = wrong
    with pytest.raises(ValueError, match=f"`{name}` must be"):
        treegate.build("absent.csv", "out", **wrong)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="max_lut"):
        treegate.build("absent.csv", "out", max_lut=5)


def test_values_take_their_plain_form():
    options = BuildOptions("f", "o", require="MIN_TTL", drop=pd.Index(["a"]), stages=np.int8(2))
    assert (options.require, options.drop, type(options.stages)) == (("MIN_TTL",), ("a",), int)


def test_the_command_line_names_flags():
    message = "give `max_luts`, `k`, `model='forest'`, `decimal=','` or `reloadable=True`"
    assert (
        with_flags(message) == "give --max-luts, -k, --model forest, --decimal ',' or --reloadable"
    )

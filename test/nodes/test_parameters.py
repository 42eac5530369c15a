import runpy
from pathlib import Path

import pytest

from bc_policy import InputError
from bc_policy.nodes.parameters import EXECUTOR, settings_for


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("rate", [500, 500.0, "500", "5e2"], 500.0),
        ("autostart", [True, "true", "True"], True),
        ("joints", [["a", "b"], "a,b", "[a, b]", "['a', \"b\"]"], ["a", "b"]),
    ],
)
def test_values_are_read_as_people_type_them(name, typed, value):
    assert [getattr(settings_for(EXECUTOR, {name: text}), name) for text in typed] == [value] * len(
        typed
    )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"rate": "fast"}, "rate must be a number from 10"),
        ({"rate": 0}, "rate"),
        ({"max_tip_speed": "nan"}, "max_tip_speed"),
        ({"autostart": "maybe"}, "true, false"),
        ({"command_kind": "speed"}, "velocity"),
        ({"max_tip_sped": 0.01}, "max_tip_speed"),
    ],
)
def test_bad_values_name_the_valid_ones(given, words):
    with pytest.raises(InputError, match=words):
        settings_for(EXECUTOR, given)


def test_the_reference_and_the_launch_arguments_are_current():
    for path, make in runpy.run_path(Path(__file__).parents[2] / "docs/generate.py")[
        "FILES"
    ].items():
        assert path.read_text(encoding="utf-8") == make(), "run `make reference`"

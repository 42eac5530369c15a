import runpy
from pathlib import Path

import pytest

SETTINGS = Path(__file__).parents[2] / "launch/settings.py"


@pytest.mark.parametrize(
    ("text", "words"),
    [("[" * 5000, "nested more than"), (f"[&a [1], {'*a, ' * 20}]", "aliases")],
    ids=["nesting", "aliases"],
)
def test_a_config_past_a_limit_is_refused(tmp_path, text, words):
    (tmp_path / "config.yaml").write_text(f"/**:\n  ros__parameters:\n    joints: {text}")
    with pytest.raises(ValueError, match=words):
        runpy.run_path(str(SETTINGS))["read_config"](tmp_path / "config.yaml")

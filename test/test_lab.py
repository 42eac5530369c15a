import re
from pathlib import Path

import pytest

import bc_policy

LAB = Path(__file__).parent.parent / "docs" / "lab.md"


def test_the_labs_first_steps_run_as_written_and_show_covariate_shift(cli):
    *blocks, _dagger = re.findall(r"```python\n(.*?)```", LAB.read_text(encoding="utf-8"), re.S)
    exec("\n".join(blocks), seen := {})
    policy = seen["policy"]
    theirs = ((policy(seen["new_states"]) - seen["new_actions"]) ** 2).mean()
    own = ((policy(seen["visited"]) - seen["labels"]) ** 2).mean()
    assert own > 3 * theirs and seen["successes"] <= 3


def test_the_expert_works_a_gripper_through_the_three_calls_and_a_bad_action_is_refused():
    sim = bc_policy.Simulation("cable")
    assert len(sim.state()) == 6 + 6 + 1 + 24
    with pytest.raises(bc_policy.InputError, match="7 finite numbers"):
        sim.apply([0.0] * 6)
    while not sim.over:
        sim.apply(sim.expert())
    assert sim.success

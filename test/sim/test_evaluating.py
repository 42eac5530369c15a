"""Gymnasium environments, all cores, intervals and videos."""

from functools import partial

import av
import gymnasium
import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

import bc_policy
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.report.scores import interval
from bc_policy.sim import TASK_NAMES, cores
from bc_policy.sim.runs import evaluate
from bc_policy.sim.tasks import TASKS


class Slide(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = gymnasium.spaces.Dict(x=gymnasium.spaces.Box(-9, 9, (1,)))
    action_space = gymnasium.spaces.Box(-0.1, 0.1, (1,))

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0.5, 1.5, 1)
        return {"x": self.x}, {}

    def step(self, action):
        self.x = self.x + action
        return {"x": self.x}, -1.0, False, False, {"is_success": abs(self.x[0]) < 0.01}

    def render(self):
        return np.full((16, 16, 3), int(100 * self.x[0]), np.uint8)


gymnasium.register("Slide-v0", Slide, max_episode_steps=10)


def linear(path, weights):
    bc_policy.save_policy(Policy("ridge", Network([(np.array(weights), np.zeros(1))])), path)


def test_any_gymnasium_environment(cli):
    linear("home", [[-1.0]])
    result = cli.ok("evaluate", "home", "--task", "Slide-v0", "--video", "slide.mp4")
    assert result["interval"][0] < 0.51 < result["interval"][1] < 0.7, "actions are clipped"
    assert result["mean_return"] == -10
    with av.open("slide.mp4") as video:
        assert len(list(video.decode())) == 50
    linear("swing", [[0.0, 0.0, -1.0]])
    assert cli.ok("evaluate", "swing", "--task", "Pendulum-v1", "--episodes", 2)["interval"] is None
    assert "3 numbers an observation" in cli.refused("evaluate", "home", "--task", "Pendulum-v1")
    assert "cannot make" in cli.refused("evaluate", "home", "--task", "Nothing-v0")


def test_a_video_shows_the_block_move(cli, pusher):
    bc_policy.save_policy(pusher, "policy")
    assert "kind of video" in cli.refused(
        "evaluate", "policy", "--task", "push", "--video", "a.avi"
    )
    assert "reads object" in cli.refused("evaluate", "policy", "--task", "reach")
    cli.ok("evaluate", "policy", "--task", "push", "--episodes", 1, "--video", "push.gif")
    centres = []
    with Image.open("push.gif") as video:
        for frame in (0, video.n_frames - 1):
            video.seek(frame)
            red, green, _ = np.asarray(video.convert("RGB"), int).transpose(2, 0, 1)
            centres.append(np.argwhere((red > 3 * green) & (red > 120)).mean(axis=0))
    assert np.linalg.norm(centres[1] - centres[0]) > 25


def test_all_cores_give_what_one_does(task, policy, monkeypatch):
    monkeypatch.setattr(cores, "_WORTH_S", 0.0)
    some = partial(evaluate, task, policy, seed=3)
    assert [run.error for run in cores.on_all_cores(some, 7)] == [run.error for run in some(7)]


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (7, 20), (100, 100)])
def test_the_interval_is_wilsons(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert interval(successes, trials) == pytest.approx(tuple(expected), abs=1e-4)


def test_the_listed_tasks_are_the_real_ones():
    assert tuple(TASKS) == TASK_NAMES

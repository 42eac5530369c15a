from pathlib import Path

import numpy as np
import pytest

import bc_policy
from bc_policy.sim.camera import Camera
from bc_policy.sim.drawing import Moment
from bc_policy.sim.randomisation import read_ranges
from bc_policy.sim.runs import demonstrate
from bc_policy.sim.tasks import make_task


def pushed(**ranges):
    task = make_task("push")
    task.ranges = {name: (value, value) for name, value in ranges.items()}
    return next(demonstrate(task, "clean", 1, seed=0))


def test_each_condition_does_what_it_says():
    usual, late, noisy = pushed(), pushed(latency=0.2), pushed(sensor_noise=0.004)
    assert np.array_equal(usual.sensors, usual.objects[:, 0])
    assert np.array_equal(late.sensors[20:], usual.sensors[:-20])
    assert (noisy.sensors - usual.sensors)[:, :3].std() == pytest.approx(0.004, rel=0.1)
    for other in (pushed(friction=3), pushed(mass=20)):
        assert not np.array_equal(other.objects[-1], usual.objects[-1])


def test_the_cameras_points_lie_on_the_cloth_unless_the_camera_is_displaced():
    task = make_task("cloth")
    trial = task.draw(np.random.default_rng(0))
    corners, moment = (
        trial.objects[:, :3],
        Moment(task.ready + np.eye(6)[0] * 1.5, None, trial.objects, 0.0),
    )

    def middle(**conditions):
        camera = Camera(task, trial._replace(conditions=conditions))
        (cloud,) = camera.shoot(moment, task.cameras[2:])
        return np.nanmean(cloud, axis=0)

    assert middle() == pytest.approx(corners.mean(axis=0), abs=0.01)
    assert np.linalg.norm(middle(camera_shift=0.03) - middle()) == pytest.approx(0.03, abs=0.01)


def test_a_file_of_ranges_reaches_collect_and_evaluate(cli, pusher):
    Path("ranges.yaml").write_bytes(
        "\ufeffSensor_Noise: 1e-3\r\n\r\nmass: [1, 2]  # ×\r\n".encode()
    )
    assert read_ranges(Path("ranges.yaml")) == {"sensor_noise": (0.001, 0.001), "mass": (1, 2)}
    cli.ok("collect", "--task", "push", "--episodes", 1, "--randomise", "ranges.yaml", "-o", "data")
    assert 0.0005 < bc_policy.load_dataset("data").episodes[0].sensors[:50, 0].std() < 0.002
    bc_policy.save_policy(pusher, "policy")
    words = "evaluate", "policy", "--task", "push", "--episodes", 1
    assert cli.ok(*words)["median_error_m"] != cli.ok(*words, "--randomise")["median_error_m"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gravity: 2", "Unknown condition"),
        ("mass: [2, 1]", "least, greatest"),
        ("mass: [0,5, 2]", "decimal mark"),
        ("latency: .nan", "from 0 to 0.5"),
        ("mass: 1\nMass: 2", "twice"),
        ("", "must have lines"),
        ("[" * 1200, "not YAML"),
    ],
    ids=range(7),
)
def test_bad_ranges_are_refused(cli, text, cause):
    Path("ranges.yaml").write_text(text)
    assert cause in cli.refused(
        "collect", "--task", "push", "--randomise", "ranges.yaml", "-o", "d"
    )

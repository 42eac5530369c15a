"""Which arguments reach the nodes, under the real launch. Each node only prints its parameters."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

pytest.importorskip("launch_ros")
pytest.importorskip("ros2launch")

LAUNCH = Path(__file__).parents[2] / "launch"
ROS2 = "import sys, ros2cli.cli; sys.exit(ros2cli.cli.main())"
NODE = """#!/bin/sh
for word; do case $word in __ns:=*) namespace=${word#__ns:=/};; esac; done
while [ "$1" != --params-file ]; do shift; done
cp "$2" "$(basename "$0")@$namespace.yaml"
"""
PARENT = """
from launch import LaunchDescription
from launch.actions import *
from launch.substitutions import LaunchConfiguration

def include(file="{launch}/execute.launch.py", **arguments):
    return IncludeLaunchDescription(file, launch_arguments=arguments.items())

def generate_launch_description():
    return LaunchDescription([{actions}])
"""


@pytest.fixture
def launch(tmp_path):
    """Launch a file, or a parent's actions, and give the status, output and nodes' values."""
    (index := tmp_path / "share/ament_index/resource_index/packages").mkdir(parents=True)
    (index / "bc_policy").touch()
    (programs := tmp_path / "lib/bc_policy").mkdir(parents=True)
    for node in ("sim", "watchdog", "executor", "recorder"):
        (programs / f"{node}_node").write_text(NODE)
        (programs / f"{node}_node").chmod(0o755)
    paths = {"AMENT_PREFIX_PATH": str(tmp_path), "ROS_LOG_DIR": str(tmp_path / "logs")}

    def run(what, *words):
        file = LAUNCH / what
        if not what.endswith(".launch.py"):
            file = tmp_path / "my_execute.launch.py"
            file.write_text(PARENT.format(launch=LAUNCH, actions=what))
        command = [sys.executable, "-c", ROS2, "launch", str(file), *words]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | paths,
            capture_output=True,
            text=True,
            timeout=30,
        )
        nodes = {
            path.stem: next(iter(yaml.safe_load(path.read_text()).values()))["ros__parameters"]
            for path in tmp_path.glob("*.yaml")
        }
        return done.returncode, done.stdout + done.stderr, nodes

    return run


def test_an_include_takes_nothing_of_another_or_of_its_parent_and_leaves_nothing(launch):
    status, output, nodes = launch(
        """
        DeclareLaunchArgument("rate", default_value="7"),
        DeclareLaunchArgument("robot"),
        SetLaunchConfiguration("config", "cell.rviz"),
        include(namespace="left", policy="a.npz", autostart="true", dry_run="true"),
        include(namespace="right"),
        include(namespace="third", rate=[LaunchConfiguration("rate"), "0"], policy="a.npz"),
        DeclareLaunchArgument("dataset", default_value="mine"),
        LogInfo(msg=["dataset=", LaunchConfiguration("dataset")]),
        """,
        "robot:=ur5e",
    )
    assert status == 0 and "dataset=mine" in output
    assert nodes["executor_node@left"] == {
        "policy": "a.npz",
        "autostart": "true",
        "dry_run": "true",
    }
    assert nodes["executor_node@right"] == {}
    assert nodes["executor_node@third"] == {"rate": "70", "policy": "a.npz"}


def test_a_wrapper_keeps_its_own_arguments_and_passes_on_those_that_only_we_declare(launch):
    status, _, nodes = launch(
        'DeclareLaunchArgument("cell"),'
        'include(namespace="a", policy="own"), include(namespace="b")',
        "cell:=3",
        "policy:=shared",
    )
    assert status == 0
    assert [nodes[f"executor_node@{arm}"] for arm in "ab"] == [
        {"policy": p} for p in ("own", "shared")
    ]


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        ('include(smi="true")', "Unknown argument 'smi'"),
        ('include(sim="yes")', "Unknown sim value 'yes'"),
        ('DeclareLaunchArgument("dry_run", default_value="true"), include()', "Pass dry_run"),
        (
            'SetLaunchConfiguration("sim", "true"), TimerAction(period=0.0, actions=[include()])',
            "Pass sim",
        ),
    ],
)
def test_a_safeguard_that_would_be_lost_starts_nothing(launch, actions, words):
    status, output, nodes = launch(actions)
    assert status != 0 and words in output and not nodes


@pytest.mark.parametrize(
    ("file", "argument", "trials"),
    [
        ("execute.launch.py", "seed:=1", "evaluation"),
        ("execute.launch.py", "trials:=teaching", "teaching"),
        ("record.launch.py", "teleop:=leader", None),
    ],
)
def test_simulated_execution_draws_new_trials(launch, file, argument, trials):
    _, _, nodes = launch(file, "sim:=true", argument)
    assert nodes["sim_node@sim"].get("trials") == trials
    assert {"executor_node@sim", "watchdog_node@sim"} <= set(nodes)

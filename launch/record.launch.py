"""Record demonstrations: the executor for teleoperation, its watchdog, and the recorder."""

import runpy
from pathlib import Path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    nodes = runpy.run_path(str(Path(__file__).resolve().with_name("nodes.py")))
    return nodes["describe"](recording=True)

"""Record demonstrations: the executor for teleoperation, its watchdog, and the recorder."""

from pathlib import Path

from launch.actions import IncludeLaunchDescription

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    nodes = str(Path(__file__).with_name("nodes.launch.py"))
    arguments = [("bc_policy_record", "true")]
    return LaunchDescription([IncludeLaunchDescription(nodes, launch_arguments=arguments)])

"""Builds bc_policy for both colcon and pip."""

import sys
from glob import glob
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "bc_policy"
manifest = ElementTree.parse("package.xml")

ROS_WHEELS = [
    f"ros-kilted-{name}; sys_platform == 'linux' and platform_machine == 'x86_64'"
    for name in (
        "rclpy[fastrtps]",
        "diagnostic-msgs",
        "geometry-msgs",
        "sensor-msgs",
        "std-msgs",
        "std-srvs",
        "trajectory-msgs",
    )
]
EXTRAS = {
    # A ROS installation has its own Pinocchio and rclpy, which these must never shadow.
    "kinematics": ["pin>=2.7"],
    "ros": ROS_WHEELS,
    "sim": ["mujoco>=3.3", "gymnasium>=1", "joblib>=1.3", "pillow>=9.1"],
    "video": ["av>=12"],
    "torch": ["torch>=2.6"],
    "vision": ["onnxruntime>=1.18", "onnxscript>=0.3", "pillow>=9.1"],
    "formats": ["h5py>=3.6", "pandas>=2", "pyarrow>=12", "zarr>=2.13"],
    "onnx": ["onnx>=1.14"],
    "plot": ["matplotlib>=3.7"],
}
EXTRAS["all"] = [requirement for extra in EXTRAS.values() for requirement in extra]
EXTRAS["dev"] = [
    "torch==2.13.0",
    "hypothesis",
    "import-linter",
    "mypy",
    "pyte",
    "pytest>=8.4",
    "pytest-xdist",
    "pyyaml",
    "ruff",
]

data_files = [
    ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
    (f"share/{NAME}", ["package.xml"]),
    (f"share/{NAME}/launch", glob("launch/*.py")),
    (f"share/{NAME}/config", glob("config/*.yaml")),
    (f"share/{NAME}/config/robots", glob("config/robots/*.yaml")),
]
if "bdist_wheel" in sys.argv:
    # pip ignores setup.cfg and puts executables in bin/, while ROS looks in lib/bc_policy/.
    data_files.append((f"lib/{NAME}", glob("scripts/*")))

setup(
    name=NAME,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "sim/robots/*.urdf", "*/templates/*"]},
    data_files=data_files,
    install_requires=[
        "numpy>=1.21",
        "scipy>=1.8",
        "mcap>=1.6",
        "rosbags>=0.11",
        "lz4",
        "ruamel.yaml",
        "zstandard",
        "rich>=12.4",
    ],
    extras_require=EXTRAS,
    entry_points={
        "console_scripts": [
            "bc_policy = bc_policy.cli:main",
            "train_policy = bc_policy.cli:train_policy",
            "executor_node = bc_policy.nodes:executor_node",
            "gamepad_node = bc_policy.nodes:gamepad_node",
            "recorder_node = bc_policy.nodes:recorder_node",
            "sim_node = bc_policy.nodes:sim_node",
            "viewer_node = bc_policy.nodes:viewer_node",
            "watchdog_node = bc_policy.nodes:watchdog_node",
        ]
    },
)

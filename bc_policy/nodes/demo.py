"""The demo's two halves on real nodes: recording by teleoperation, and executing a policy."""

from collections.abc import Iterator
from pathlib import Path

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import Rollout
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.nodes.remote import Remote
from bc_policy.sim.experts import make_expert
from bc_policy.sim.tasks import TEACHING, TIME_LIMIT_S, episode_rng


def teach(remote: Remote, robot: Robot, episodes: int, seed: int) -> Iterator[Rollout]:
    """Let the scripted human expert drive the executor while the recorder runs."""

    def begin() -> None:
        remote.insist("executor_node/start")
        remote.insist("recorder_node/start")

    for episode in range(episodes):
        expert = make_expert("human", episode_rng(seed, TEACHING, episode))
        rollout = remote.run_episode(robot, TIME_LIMIT_S, begin, expert)
        remote.insist("recorder_node/stop")
        yield rollout
    remote.insist("executor_node/stop")


def execute(remote: Remote, robot: Robot, episodes: int) -> Iterator[Rollout]:
    """Let the executor's policy reach for new goals."""
    for _ in range(episodes):
        rollout = remote.run_episode(
            robot, TIME_LIMIT_S, lambda: remote.insist("executor_node/start")
        )
        remote.insist("executor_node/stop")
        yield rollout


def record_on_nodes(
    graph: PrivateGraph, robot: Robot, dataset: Path, episodes: int, seed: int
) -> Iterator[Rollout]:
    graph.start("sim_node", seed=seed)
    graph.start("watchdog_node")
    graph.start("executor_node")
    graph.start("recorder_node", dataset=dataset)
    yield from teach(graph.remote, robot, episodes, seed)
    graph.end("executor_node", "recorder_node")


def execute_on_nodes(
    graph: PrivateGraph, robot: Robot, policy: Path, episodes: int
) -> Iterator[Rollout]:
    graph.start("executor_node", policy=policy)
    yield from execute(graph.remote, robot, episodes)

"""The demo's two halves on real nodes: recording by teleoperation, and executing a policy."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import Judge, Operator, Rollout
from bc_policy.errors import InputError
from bc_policy.nodes.onlooker import Onlooker
from bc_policy.nodes.pacing import ticks
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.nodes.remote import Remote
from bc_policy.sim.experts import make_expert
from bc_policy.sim.tasks import TEACHING, TIME_LIMIT_S, episode_rng

_PERIOD_S = 0.02


class Instructor:
    """Runs episodes on whichever nodes are up, with a simulated arm among them."""

    def __init__(self, remote: Remote, robot: Robot) -> None:
        self._remote = remote
        self._onlooker = Onlooker(remote.runtime, robot)

    def teach(self, episodes: int, seed: int) -> Iterator[Rollout]:
        """Let the scripted human expert drive the executor while the recorder runs."""
        for episode in range(episodes):
            yield self._episode(make_expert("human", episode_rng(seed, TEACHING, episode)))

    def examine(self, episodes: int) -> Iterator[Rollout]:
        """Let the executor's policy reach for new goals."""
        for _ in range(episodes):
            yield self._episode(None)

    def _new_goal(self) -> np.ndarray:
        onlooker = self._onlooker
        onlooker.look(time.monotonic())
        onlooker.inputs.goal = None
        self._remote.insist("sim_node/reset")
        deadline = time.monotonic() + 10.0
        while not onlooker.look(time.monotonic()) or onlooker.inputs.goal is None:
            if time.monotonic() > deadline:
                raise InputError("The simulated arm sent no joint states or no goal.")
            time.sleep(_PERIOD_S)
        return onlooker.inputs.goal

    def _episode(self, operator: Operator | None) -> Rollout:
        """Watch until the tip rests at a new goal."""
        remote, robot, inputs = self._remote, self._onlooker.robot, self._onlooker.inputs
        goal = self._new_goal()
        nodes = ["executor_node", "recorder_node"] if operator else ["executor_node"]
        for node in nodes:
            remote.insist(f"{node}/start")
        judge, rows, began = Judge(goal), [], time.monotonic()
        for now in ticks(_PERIOD_S):
            self._onlooker.look(now)
            if operator:
                remote.send_twist(operator(now - began, robot.error_to(goal, 6)).tolist())
            rows.append((now - began, inputs.q, inputs.qd, robot.tip))
            if (success := judge(now, robot, inputs.qd)) or now - began > TIME_LIMIT_S:
                break
        for node in reversed(nodes):
            remote.insist(f"{node}/stop")
        time.sleep(0.15)  # while the stop is repeated, it would pull a reset arm back
        elapsed, q, qd, tip = map(np.array, zip(*rows))
        return Rollout(goal, elapsed, q, qd, tip, qd, success, judge.error)


class Demo:
    def __init__(self, graph: PrivateGraph, robot: Robot, seed: int) -> None:
        self._graph, self._seed = graph, seed
        self._instructor = Instructor(graph.remote, robot)
        graph.start("sim_node", seed=seed)
        graph.start("watchdog_node")

    def record(self, dataset: Path, episodes: int) -> Iterator[Rollout]:
        self._graph.start("executor_node")
        self._graph.start("recorder_node", dataset=dataset)
        yield from self._instructor.teach(episodes, self._seed)
        self._graph.end("executor_node", "recorder_node")

    def execute(self, policy: Path, episodes: int) -> Iterator[Rollout]:
        self._graph.start("executor_node", policy=policy)
        yield from self._instructor.examine(episodes)

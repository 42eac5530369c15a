"""The demo's two halves on real nodes: recording by teleoperation, and executing a policy."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bc_policy.control.policy_run import FINISHED
from bc_policy.control.rollout import Operator, Rollout, Sight, Trial, Witness
from bc_policy.control.setting import NOTHING
from bc_policy.errors import InputError
from bc_policy.nodes.diagnostics import DiagnosticsReader
from bc_policy.nodes.onlooker import Onlooker
from bc_policy.nodes.pacing import ticks
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.nodes.remote import Remote
from bc_policy.sim.task import TEACHING, Task, episode_rng

_PERIOD_S = 0.02


class Instructor:
    """Runs episodes on whichever nodes are up, with a simulated arm among them."""

    def __init__(self, remote: Remote, task: Task) -> None:
        self._remote, self._task = remote, task
        self._onlooker = Onlooker(remote.runtime, task.robot, gripper=task.gripper)
        self._reports = DiagnosticsReader(remote.runtime)

    def teach(self, episodes: int, seed: int) -> Iterator[Rollout]:
        """Let the scripted human expert drive the executor while the recorder runs."""
        for episode in range(episodes):
            trial, rng = self._new_trial(), episode_rng(seed, TEACHING, episode)
            yield self._episode(trial, self._task.expert("human", trial, rng))

    def examine(self, episodes: int) -> Iterator[Rollout]:
        """Let the executor's policy do new trials."""
        for _ in range(episodes):
            yield self._episode(self._new_trial(), None)

    def _wait_until(self, seen: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 10.0
        while not (self._onlooker.look(time.monotonic()) and seen()):
            if time.monotonic() > deadline:
                raise InputError("The simulated arm sent no joint states, goal or objects.")
            time.sleep(_PERIOD_S)

    def _new_trial(self) -> Trial:
        onlooker, like = self._onlooker, self._task.draw(np.random.default_rng(0))
        onlooker.look(time.monotonic())
        onlooker.inputs.goal = None
        self._remote.insist("sim_node/reset")
        reset = time.monotonic()
        self._wait_until(
            lambda: (
                onlooker.inputs.state_time > reset + 3 * _PERIOD_S
                and (like.goal is None or onlooker.inputs.goal is not None)
                and len(onlooker.objects) == len(like.objects)
            )
        )
        return Trial(np.array(onlooker.inputs.q), onlooker.inputs.goal, onlooker.objects)

    def _episode(self, trial: Trial, operator: Operator | None) -> Rollout:
        remote, onlooker, task = self._remote, self._onlooker, self._task
        witness = Witness(task.judge(trial), task.time_limit)
        nodes = ["executor_node", "recorder_node"] if operator else ["executor_node"]
        for node in nodes:
            remote.insist(f"{node}/start")
        began, run, reason = time.monotonic(), None, ""
        for now in ticks(_PERIOD_S):
            onlooker.look(now)
            inputs = onlooker.inputs
            sight = Sight(now - began, task.robot, inputs.qd, inputs.gripper, onlooker.objects)
            if operator:
                steering = operator(sight)
                remote.send_twist(steering.twist.tolist())
                if steering.grip is not None:
                    remote.send_grip(steering.grip)
                reason = FINISHED * steering.finished
            elif sight.now > 0.5:  # by then, the executor has reported this run
                reason = self._stop_reason(now)
            if run := witness.watch(sight, reason, inputs.qd, inputs.gripper, NOTHING):
                break
        for node in reversed(nodes):
            remote.insist(f"{node}/stop")
        time.sleep(0.15)  # while the stop is repeated, it would pull a reset arm back
        assert run is not None
        return run

    def _stop_reason(self, now: float) -> str:
        report = self._reports.read(now).get(self._remote.runtime.resolve("executor_node"), {})
        return report.get("reason", "")


class Demo:
    def __init__(self, graph: PrivateGraph, task: Task, seed: int) -> None:
        self._graph, self._seed, self._task = graph, seed, task.name
        self._instructor = Instructor(graph.remote, task)
        graph.start("sim_node", task=task.name, seed=seed)
        graph.start("watchdog_node")

    def record(self, dataset: Path, episodes: int, sensors: str = "") -> Iterator[Rollout]:
        self._graph.start("executor_node", task=self._task)
        self._graph.start("recorder_node", task=self._task, dataset=dataset, sensors=sensors)
        yield from self._instructor.teach(episodes, self._seed)
        self._graph.end("executor_node", "recorder_node")

    def execute(self, policy: Path, episodes: int) -> Iterator[Rollout]:
        self._graph.start("executor_node", task=self._task, policy=policy)
        yield from self._instructor.examine(episodes)

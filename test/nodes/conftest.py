import time

import pytest


class Rig:
    """The executor and its watchdog, on a mock arm."""

    def __init__(self, graph, task):
        self.graph, self.task, self.remote, self.arms = graph, task, graph.remote, []

    def start(self, arm=None, run=True, **parameters):
        from live import CommandTap, wait_for
        from mock_arm import MockArm

        self.arm = MockArm(self.graph.namespace, self.task, **arm or {})
        self.arms.append(self.arm)
        controller = f"forward_{self.arm.kind}_controller"
        self.tap = CommandTap(self.remote, f"{controller}/commands")
        self.arm.force = (0, 0, 0)
        self.graph.start("executor_node", controller=controller, **parameters)
        self.graph.start("watchdog_node")
        if run:
            self.remote.insist("executor_node/start")
            if not parameters.get("dry_run") and self.arm.kind != "trajectory":
                self.tap.wait_for_watchdog()
            wait_for(lambda: self.remote.runtime.node.count_subscribers("teleop_twist"))
        return self

    def jog(self, seconds, twist=(0, 0, 0.05, 0, 0, 0)):
        """Send a twist for a while, and return how far the tip moved."""
        before, deadline = self.tip, time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.remote.send_twist(twist)
            time.sleep(0.02)
        return self.tip - before

    def get_moving(self):
        from live import wait_for

        wait_for(lambda: self.jog(0.2)[2] > 0.004)

    @property
    def tip(self):
        return self.task.robot.tips(self.arm.arm_q[None])[0]

    @property
    def log(self):
        return self.graph.log_file("executor_node").read_text()


@pytest.fixture
def rig(graph, task):
    made = Rig(graph, task)
    yield made
    for arm in made.arms:
        arm.close()
        assert arm.lengths <= {len(arm.names)}, "a command had the wrong length, or NaN"

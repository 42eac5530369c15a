"""`viewer_node`: shows the arm and its goal. Its own process keeps drawing out of every loop."""

from contextlib import closing

from bc_policy.nodes.onlooker import Onlooker
from bc_policy.nodes.probes import RobotFinder
from bc_policy.nodes.runtime import Runtime
from bc_policy.sim.viewer import FRAME_PERIOD_S, Viewer


def run(runtime: Runtime) -> None:
    settings = runtime.settings
    finder = RobotFinder(runtime, settings.urdf, settings.tip_link)
    if not any(finder.poll() for _ in runtime.ticks(0.05)):
        return
    robot = finder.build([])
    onlooker = Onlooker(runtime, robot, settings.state_topic)
    with closing(Viewer(robot)) as viewer:
        for now in runtime.ticks(FRAME_PERIOD_S):
            if not viewer.open:
                return
            if onlooker.look(now):
                viewer.show(robot.q, onlooker.inputs.goal)
            runtime.serve(now)

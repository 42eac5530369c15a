"""`viewer_node`: shows the arm, its goal and objects. Its process keeps drawing out of loops."""

from contextlib import closing

from bc_policy.nodes.onlooker import Onlooker
from bc_policy.nodes.probes import RobotFinder
from bc_policy.nodes.runtime import Runtime
from bc_policy.sim.drawing import Moment
from bc_policy.sim.tasks import make_task
from bc_policy.sim.viewer import FRAME_PERIOD_S, Viewer


def run(runtime: Runtime) -> None:
    settings = runtime.settings
    finder = RobotFinder(runtime, settings.urdf, settings.tip_link)
    if not any(finder.poll() for _ in runtime.ticks(0.05)):
        return
    robot = finder.build([])
    task = make_task(settings.task, robot.urdf, robot.tip_link) if settings.task else None
    onlooker = Onlooker(runtime, robot, settings.state_topic, task.gripper if task else None)
    with closing(Viewer(robot, task)) as viewer:
        for now in runtime.ticks(FRAME_PERIOD_S):
            if not viewer.open:
                return
            if onlooker.look(now):
                inputs = onlooker.inputs
                viewer.show(Moment(robot.q, inputs.goal, onlooker.objects, inputs.gripper))
            runtime.serve(now)

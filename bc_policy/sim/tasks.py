"""The simulated tasks, by name."""

from bc_policy.errors import check_choice
from bc_policy.sim.pushing import Push
from bc_policy.sim.reaching import Planar, Reach, ReachPose
from bc_policy.sim.routines import PickPlace, Wipe
from bc_policy.sim.soft_tasks import Cable, Cloth
from bc_policy.sim.task import Task

TASKS = {
    task.name: task for task in (Planar, Reach, ReachPose, Push, PickPlace, Wipe, Cable, Cloth)
}


def make_task(name: str, urdf: str = "", tip_link: str = "") -> Task:
    check_choice("task", name, TASKS)
    return TASKS[name](urdf, tip_link)

"""The simulated arm, its tasks and their scripted experts."""

TASK_NAMES = ("planar", "reach", "reach_pose", "push", "pick_place", "wipe", "cable", "cloth")
GRIPPING_TASKS = ("pick_place", "cable", "cloth")

# UFACTORY xArm 6, for xarm6_moveit_realmove.launch.py. Never run on hardware: read
# docs/drivers.md first.
/**:
  ros__parameters:
    # Named after the model: xarm5, xarm6, xarm7, lite6 or uf850.
    controller: xarm6_traj_controller
    # Launch the driver with report_type:=dev for 100 Hz. Its default, 5 Hz, is too slow to move on.
    # joint_states is only a copy. On the Lite 6 and the 850, use ufactory/joint_states.
    state_topic: xarm/joint_states

    # For a driver launched with add_gripper:=true. It ignores a goal's effort.
    # gripper_joint: drive_joint
    # gripper_open: 0.0
    # gripper_closed: 0.85
    # gripper_interface: /xarm_gripper/gripper_action

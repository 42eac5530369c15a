# Kinova Gen3 and Gen3 lite, for kortex_bringup. Never run on hardware: read docs/drivers.md first.
/**:
  ros__parameters:
    # The driver never sends joint velocities to the arm, so a velocity controller cannot move it.
    controller: joint_trajectory_controller
    # Every model has it. The lite also has tool_frame, which makes the customary names ambiguous.
    tip_link: end_effector_link

    # For a Gen3 launched with gripper:=robotiq_2f_85. On the lite, the joint is
    # right_finger_bottom_joint and the action /gen3_lite_2f_gripper_controller/gripper_cmd.
    # gripper_joint: robotiq_85_left_knuckle_joint
    # gripper_open: 0.0
    # gripper_closed: 0.8
    # gripper_interface: /robotiq_gripper_controller/gripper_cmd

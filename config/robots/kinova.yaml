# Kinova Gen3 lite, for kortex_bringup. It is safe but slow on a Gen3, which has kinova_gen3.yaml.
# Never run on hardware: read docs/drivers.md first.
/**:
  ros__parameters:
    # The driver never sends joint velocities to the arm, so a velocity controller cannot move it.
    controller: joint_trajectory_controller
    # Every model has it. The lite also has tool_frame, which makes the customary names ambiguous.
    tip_link: end_effector_link
    # The lowest limit in the lite's MoveIt configuration, that of joint 3.
    max_joint_acceleration: 0.34
    # So that the arm can still brake to rest within a second.
    max_joint_velocity: 0.34

    # The lite's gripper. Read its open and closed positions from joint_states.
    # gripper_joint: right_finger_bottom_joint
    # gripper_interface: /gen3_lite_2f_gripper_controller/gripper_cmd

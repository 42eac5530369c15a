# Franka FR3, for franka_fr3_moveit_config's moveit.launch.py. Never run on hardware: read
# docs/drivers.md first.
/**:
  ros__parameters:
    controller: fr3_arm_controller
    # 1 kHz. joint_states is a 30 Hz copy.
    state_topic: franka/joint_states
    # The lowest limit in the driver's MoveIt configuration, that of joint 2.
    max_joint_acceleration: 1.875
    # The arm adds gravity torque itself. This matters only if you choose an effort controller.
    gravity_compensation: false

    # An estimate that is only as good as the configured load. It is the force BY the tool.
    # wrench_topic: franka_robot_state_broadcaster/external_wrench_in_base_frame
    # wrench_sign: -1.0

    # The hand is launched by default, but its position is not on state_topic. Enable these with
    #   ros2 run topic_tools relay /franka_gripper/joint_states /franka/joint_states
    # gripper_joint: fr3_finger_joint1
    # gripper_open: 0.039  # half the width; a goal beyond the measured maximum is aborted
    # gripper_closed: 0.0
    # gripper_interface: /franka_gripper/gripper_action
    # gripper_effort: 20.0  # the grasping force in N

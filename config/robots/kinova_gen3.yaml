# Kinova Gen3, for kortex_bringup's gen3.launch.py. Too fast for the lite, which has kinova.yaml.
# Never run on hardware: read docs/drivers.md first.
/**:
  ros__parameters:
    # The driver never sends joint velocities to the arm, so a velocity controller cannot move it.
    controller: joint_trajectory_controller
    tip_link: end_effector_link

    # For a driver launched with gripper:=robotiq_2f_85.
    # gripper_joint: robotiq_85_left_knuckle_joint
    # gripper_open: 0.0
    # gripper_closed: 0.8
    # gripper_interface: /robotiq_gripper_controller/gripper_cmd

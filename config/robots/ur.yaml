# Universal Robots, for ur_control.launch.py. Never run on hardware: read docs/drivers.md first.
/**:
  ros__parameters:
    # Active by default on Humble, Jazzy and Kilted. Driver 7.0 has joint_trajectory_controller.
    controller: scaled_joint_trajectory_controller
    # The speed slider, in percent. The controller alone would not slow a stream of targets.
    speed_scaling_topic: speed_scaling_state_broadcaster/speed_scaling

    # The driver stamps the wrench with tool0_controller, which is not a URDF link. tool0 has its
    # axes if the pendant's TCP has no rotation. Zero the sensor and check the sign first.
    # wrench_topic: force_torque_sensor_broadcaster/wrench
    # wrench_frame: tool0

# SO-101, for so101_bringup's follower.launch.py. Launch with namespace:=follower, as the driver
# does. Never run on hardware: read docs/drivers.md first.
/**:
  ros__parameters:
    # Active by default. It takes positions for the five arm joints and the gripper.
    controller: forward_controller
    tip_link: gripper_frame_link
    # Under load, these servos stand still up to 0.1 rad short of their target.
    max_lead: 0.2
    # For sim:=true, with the arm's urdf.
    servos: so101
    # The driver's leader.launch.py has a namespace of its own.
    leader_topic: /leader/joint_states

    # The joint's whole range, as `import` takes it. The arm's controller drives the gripper too.
    gripper_joint: gripper
    gripper_open: 1.74533
    gripper_closed: -0.174533

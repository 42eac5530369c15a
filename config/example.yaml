# A parameter file for both launch files: pass it as config:=FILE. Launch arguments override it.
# This one makes a first run on a new arm slow. docs/reference.md lists every parameter.
/**:
  ros__parameters:
    max_tip_speed: 0.05
    max_joint_velocity: 0.25

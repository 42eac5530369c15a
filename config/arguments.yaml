# Made by `make reference` from the declarations in the source. Do not edit.
controller: 'The ros2_control controller that drives the arm. Default: forward_velocity_controller.'
joints: 'The controller''s joints, in its order. Empty: ask it.'
command_kind: 'What the controller takes. Empty: ask it. One of: velocity, position, effort, trajectory.'
state_topic: 'The arm''s JointState topic. Default: joint_states.'
urdf: 'A URDF file. Empty: use robot_description.'
tip_link: 'The link that is steered. Empty: the policy''s, the dataset''s or the usual one.'
rate: 'Commands a second, and the most frames a second in an episode. From 10 to 5000. Default: 500.0.'
policy: 'A policy file. Empty: teleoperation only.'
autostart: 'Start once, as soon as nothing is missing. Default: false.'
max_tip_speed: 'Of the tool point, in m/s. From 0.001 to 5. Default: 0.25.'
max_joint_velocity: 'In rad/s; the URDF''s limits apply too. From 0.001 to 20. Default: 1.0.'
max_joint_acceleration: 'In rad/s². From 0.01 to 1000. Default: 4.0.'
max_novelty: 'How far from its demonstrations a policy may go, in margins. It slows from 70% of this.
  From 0.01 to 1000000000. Default: 1.0.'
max_lead: 'How far a position target may lead the arm, in rad. 0: the policy''s own, or else 0.05. From
  0 to 0.5.'
speed_scaling_topic: 'A Float64 topic with the percentage of its speed that the arm may use, where published.
  Default: speed_scaling_state_broadcaster/speed_scaling.'
tip_offset: The tool point, as x,y,z in m in the tip link's frame.
workspace: 'A box for the tool point: least x,y,z, then greatest, in m. Empty: a policy''s own.'
wrench_topic: A WrenchStamped topic, for the force limit.
wrench_frame: 'The wrench''s frame. Empty: the one in its header.'
wrench_sign: '1 if it is the force on the tool, -1 if by the tool. From -1 to 1. Default: 1.0.'
max_force: 'In N. Above it, motion into the contact is blocked. From 0.1 to 10000. Default: 30.0.'
gravity_compensation: 'Add gravity to torques. False for an arm that adds it itself. Default: true.'
dry_run: 'Publish commands on executor_node/dry_run, and none to the arm. Default: false.'
priority: 'The loop''s SCHED_FIFO priority, where permitted. 0: none. From 0 to 98.'
cpu: 'The core to pin the loop to. -1: any. From -1 to 4095. Default: -1.'
teleop: 'How demonstrations are given. With hand and passive, no executor is launched. One of: twist,
  gamepad, leader, hand, passive. Default: twist.'
teleop_frame: 'The axes of twists that name none: base, tool, or a link. Default: base.'
leader_topic: 'The leader arm''s JointState topic, for teleop:=leader. Default: leader/joint_states.'
gripper_joint: 'The gripper''s joint in the joint states. Empty: no gripper.'
gripper_open: That joint's position when open. From -1000000 to 1000000.
gripper_closed: That joint's position when closed. From -1000000 to 1000000.
gripper_interface: 'The gripper''s action or position topic. Empty: the arm''s own controller.'
gripper_effort: 'The effort in a gripper action''s goal. 0: 20, or a parallel gripper controller''s
  own. From 0 to 10000.'
action_space: 'Empty: the dataset''s; for a new one, torques on an effort controller, positions with
  teleop:=passive on a position or trajectory controller, else velocities. One of: joint_velocity, joint_position,
  joint_torque, twist.'
dataset: 'The dataset folder to make or to add to. Default: demos.'
sensors: 'Topics of poses, images, clouds or any numbers for the policy to see; or none. Empty: the
  dataset''s; for a new one, object and keypoints if they are published.'
task: 'The simulated task. Empty: reach. One of: planar, reach, reach_pose, push, pick_place, wipe,
  cable, cloth.'
state_rate: 'Simulated joint states a second. From 20 to 5000. Default: 500.0.'
servos: 'How the simulated joints follow position targets. One of: industrial, ideal, so101. Default:
  industrial.'
trials: 'Which simulated trials to draw. execute.launch.py takes those that no recording has. One of:
  teaching, evaluation. Default: teaching.'
seed: Seeds the simulated starts and goals. From 0 to 2147483648.

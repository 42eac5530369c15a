<?xml version="1.0"?>
<!-- Six joints with the link lengths of a UR5e. Inertias are rough; there are no shapes. -->
<robot name="six_joint_arm">
  <link name="base_link"/>
  <link name="shoulder_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="3.8"/>
      <inertia ixx="0.01267" iyy="0.01267" izz="0.01267" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.2125 0 0.11"/>
      <mass value="8.1"/>
      <inertia ixx="0.11907" iyy="0.11907" izz="0.11907" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="forearm_link">
    <inertial>
      <origin xyz="-0.24 0 0.02"/>
      <mass value="2.8"/>
      <inertia ixx="0.03549" iyy="0.03549" izz="0.03549" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="1.4"/>
      <inertia ixx="0.00229" iyy="0.00229" izz="0.00229" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="1.3"/>
      <inertia ixx="0.00212" iyy="0.00212" izz="0.00212" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="wrist_3_link">
    <inertial>
      <origin xyz="0 0 -0.02"/>
      <mass value="0.4"/>
      <inertia ixx="0.00027" iyy="0.00027" izz="0.00027" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="tool0"/>
  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.1625" rpy="0 0 3.141592654"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2832" upper="6.2832" velocity="3.1416" effort="150"/>
  </joint>
  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.570796327 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2832" upper="6.2832" velocity="3.1416" effort="150"/>
  </joint>
  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.1416" upper="3.1416" velocity="3.1416" effort="150"/>
  </joint>
  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="-0.3922 0 0.1333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2832" upper="6.2832" velocity="3.1416" effort="28"/>
  </joint>
  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 -0.0997 0" rpy="1.570796327 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2832" upper="6.2832" velocity="3.1416" effort="28"/>
  </joint>
  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0.0996 0" rpy="-1.570796327 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2832" upper="6.2832" velocity="3.1416" effort="28"/>
  </joint>
  <joint name="tool0_joint" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
</robot>

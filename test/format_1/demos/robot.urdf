<?xml version="1.0"?>
<!-- Two joints in the horizontal plane. -->
<robot name="planar_arm">
  <link name="base_link"/>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="2"/>
      <inertia ixx="0.02667" iyy="0.02667" izz="0.02667" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="forearm_link">
    <inertial>
      <origin xyz="0.15 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.0075" iyy="0.0075" izz="0.0075" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="tool0"/>
  <joint name="shoulder_joint" type="revolute">
    <parent link="base_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.1416" upper="3.1416" velocity="3.1416" effort="50"/>
  </joint>
  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="0.4 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" velocity="3.1416" effort="30"/>
  </joint>
  <joint name="tool0_joint" type="fixed">
    <parent link="forearm_link"/>
    <child link="tool0"/>
    <origin xyz="0.3 0 0" rpy="0 0 0"/>
  </joint>
</robot>

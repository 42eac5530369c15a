"""The terminal console, and the two things that it can work: ROS nodes, or a simulated arm."""

"""The control step and all that it needs. Free of ROS; time is an argument."""

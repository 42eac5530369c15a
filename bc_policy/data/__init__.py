"""Demonstrations: logs, bags, aligned episodes and datasets. Free of ROS."""

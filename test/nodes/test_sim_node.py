import math
import time

import pytest

live = pytest.importorskip("live")


def test_it_has_ros2_controls_quirks(graph):
    from sensor_msgs.msg import JointState
    from std_msgs.msg import Float64MultiArray

    from bc_policy.nodes.inlets import MatchingInlet

    graph.start("sim_node", task="planar")
    runtime = graph.remote.runtime
    commands = runtime.node.create_publisher(
        Float64MultiArray, "forward_velocity_controller/commands", 1
    )
    states = MatchingInlet(runtime, "joint_states", [JointState])
    live.wait_for(states.match)
    live.wait_for(commands.get_subscription_count)

    def state_after(*command):
        for _ in range(5):
            commands.publish(Float64MultiArray(data=command))
            time.sleep(0.02)
        time.sleep(0.2)
        return live.wait_for(states.newest)

    state = state_after(0.1, 0.0)
    assert state.name == ["elbow_joint", "shoulder_joint"] and math.isnan(state.effort[0])
    for held in (state, state_after(), state_after(math.nan, 0.0)):
        assert list(held.velocity) == pytest.approx([0.0, 0.1], abs=0.005)
    for deactivated in (state_after(0.1), state_after(0.1, 0.1)):
        assert list(deactivated.velocity) == pytest.approx([0.0, 0.0], abs=0.005)

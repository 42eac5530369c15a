"""The fast codecs, against `rosbags` and against rclpy."""

import bags
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bc_policy import InputError
from bc_policy.data import messages

texts = st.text("abcdé_", max_size=9)
names = st.lists(texts, min_size=1, max_size=8, unique=True)


@given(names, texts, st.booleans(), st.booleans(), st.booleans())
def test_decodes_any_joint_state(names, frame, has_velocity, has_effort, little_endian):
    q = [index + 0.5 for index in range(len(names))]
    sent = {
        "position": q,
        "velocity": [-x for x in q] * has_velocity,
        "effort": q[::-1] * has_effort,
    }
    _, data = bags.joint_state(names, *sent.values(), 7.25, frame, little_endian)
    layout = messages.JointLayouts().of(data)
    values = layout.values.unpack_from(data)
    assert (layout.names, layout.frame_id, values[:2]) == (names, frame, (7, 250_000_000))
    assert {f: [values[c] for c in layout.columns[f].values()] for f in sent} == sent


@given(names, texts)
def test_encodes_what_rosbags_does(names, frame):
    q = [index + 0.5 for index in range(len(names))]
    encoded = messages.JointStateEncoder(names, frame)(7_250_000_000, q, q[::-1], q)
    assert encoded == bags.joint_state(names, q, q[::-1], q, 7.25, frame)[1]
    assert messages.encode_floats(q) == bags.floats(q)[1]
    assert [list(messages.decode_floats(bags.floats(q, label)[1])) for label in (None, "x")] == [
        q,
        q,
    ]


def test_reordered_joints_of_the_same_size_get_their_own_layout():
    layouts = messages.JointLayouts()
    for order in ("ab", "ba", "ab"):
        assert layouts.of(bags.joint_state(order, [1, 2])[1]).names == list(order)


def test_rclpy_reads_and_writes_the_same():
    serialization = pytest.importorskip("rclpy.serialization")
    from sensor_msgs.msg import JointState

    data = messages.JointStateEncoder(["a", "bcd"], "f")(5, [1, 2], [3, 4], [5, 6])
    message = serialization.deserialize_message(data, JointState)
    assert (message.name, list(message.effort)) == (["a", "bcd"], [5.0, 6.0])
    message.velocity = []
    data = serialization.serialize_message(message)
    assert messages.JointLayouts().of(data).values.unpack_from(data) == (0, 5, 1, 2, 5, 6)


@given(st.integers(0, 60))
def test_a_cut_message_is_refused(size):
    with pytest.raises(InputError, match="damaged"):
        messages.JointLayouts().of(bags.joint_state("ab", [1, 2], [3, 4])[1][:size])

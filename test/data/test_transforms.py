import numpy as np
import pytest
from bags import fixed_frame

from bc_policy.data.messages import TRANSFORMS, decode, make, typestore
from bc_policy.data.transforms import Transform, TransformTree, decode_transforms, find_route

EPOCH = 1.8e9
QUARTER = 0, 0, 0.5**0.5, 0.5**0.5


@pytest.mark.parametrize("little_endian", [True, False])
def test_decoding_agrees_with_rosbags_and_drops_what_is_no_pose(little_endian):
    frames = [("p" * size, "/" + "c" * (9 - size), (size, 2, 3), QUARTER) for size in range(1, 9)]
    broken = [("a", "b", (np.nan, 0, 0), QUARTER), ("a", "b", (0, 0, 0), (0, 0, 0, 0))]
    links = [decode(fixed_frame(*each)[1], TRANSFORMS).transforms[0] for each in broken + frames]
    data = typestore().serialize_cdr(
        make(TRANSFORMS, links), TRANSFORMS, little_endian=little_endian
    )
    assert list(decode_transforms(bytes(data))) == [
        (parent, child[1:], 0, (*shift, *turn)) for parent, child, shift, turn in frames
    ]


def test_a_frame_beside_the_arm_is_placed_through_their_common_ancestor():
    tree = TransformTree()
    tree.add_fixed(Transform("world", "cart", 0, (1, 0, 0, *QUARTER)))
    tree.add_fixed(Transform("cart", "base", 0, (1, 0, 0, *QUARTER)))
    tree.add_fixed(Transform("world", "table", 0, (0, 3, 0, *QUARTER)))
    tree.add_fixed(Transform("table", "tray", 0, (1, 0, 0.5, 0, 0, 0, 1)))
    route = find_route("tray", ["tool", "base"], tree.parents)
    assert route.link == "base"
    assert tree.matrix(route)[:3] == pytest.approx(
        np.array([[0, 1, 0, 1], [-1, 0, 0, -3], [0, 0, 1, 0.5]])
    )
    assert find_route("a", ["base"], {"a": "b", "b": "a"}) is None


@pytest.mark.parametrize(
    ("period", "stamp", "alive_for"),
    [
        (0.01, lambda sent: sent, 0.5),
        (0.5, lambda sent: sent, 1.5),
        (2.0, lambda sent: sent, 3.0),
        (0.5, lambda sent: 0.0, 1.5),
        (0.5, lambda sent: sent - EPOCH, 1.5),
    ],
)
def test_a_frame_dies_after_three_missed_transforms(period, stamp, alive_for):
    tree = TransformTree()
    for came in np.arange(-10, 1) * period:
        sent = EPOCH + 100 + came
        tree.add_moving(Transform("base", "tray", stamp(sent), (0, 0, 0, *QUARTER)), came, sent)
    route = find_route("tray", ["base"], tree.parents)
    assert tree.silent(route, alive_for - 0.01) == []
    assert tree.silent(route, alive_for + 0.01) == ["tray"]


@pytest.mark.parametrize("stamp", [lambda came: 5.0, lambda came: EPOCH + came - 14])
def test_repeated_and_old_stamps_keep_no_frame_alive(stamp):
    tree = TransformTree()
    tree.add_moving(Transform("base", "tray", 5.0, (0, 0, 0, *QUARTER)), 0.0, EPOCH)
    for came in np.arange(0.1, 2, 0.1):
        tree.add_moving(
            Transform("base", "tray", stamp(came), (0, 0, 0, *QUARTER)), came, EPOCH + came
        )
    assert tree.silent(find_route("tray", ["base"], tree.parents), 2.0) == ["tray"]

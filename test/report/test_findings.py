"""Each fault is planted in one episode of a dataset that has no findings."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bc_policy
from bc_policy.control.setting import Gripper
from bc_policy.control.spaces import SPACES
from bc_policy.data.checks.findings import findings
from bc_policy.data.checks.thinning import rows_of
from bc_policy.data.episode import Dataset, Episode, Matrices
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("expert", ["clean", "human"])
@pytest.mark.parametrize("name", ["planar", "reach", "reach_pose"])
def test_scripted_demonstrations_raise_nothing(name, expert, space):
    task = make_task(name)
    assert findings(as_dataset(task, demonstrate(task, expert, 6, 0, space), space)) == []


def planted(dataset, change):
    episodes = list(dataset.episodes)
    episodes[2] = change(episodes[2])
    return findings(replace(dataset, episodes=episodes))


def with_value(table, where, value):
    table = table.copy()
    table[where] = value
    return table


def waiting(episode):
    held = rows_of(episode, np.r_[[0] * 400, : len(episode.time)])
    return replace(held, time=0.01 * np.arange(len(held.time)))


def delayed(table, rows):
    return table[(np.arange(len(table)) - rows).clip(0, len(table) - 1)]


def clipped(episode):
    limit = 0.3 * np.abs(episode.action).max()
    return replace(episode, action=episode.action.clip(-limit, limit))


def stretched_out(episode):
    return replace(episode, q=episode.q - np.eye(6)[2] * episode.q[150, 2])


FAULTS = {
    "the longest 0.51 s at 1.0 s (1 in all)": lambda e: rows_of(e, np.r_[:100, 150 : len(e.time)]),
    "slow, 5 Hz": lambda e: rows_of(e, slice(None, None, 20)),
    "slow, 25 Hz where": lambda e: rows_of(e, slice(None, None, 4)),
    "10 frames lack": lambda e: replace(e, q=with_value(e.q, np.s_[50:60, 1], np.nan)),
    "never moves": lambda e: replace(e, q=0 * e.q),
    "has no action": lambda e: replace(e, action=np.nan * e.action),
    "idle from 0.0 s to 4.": waiting,
    ".velocity saturates at": clipped,
    "saturates at its position limit": lambda e: replace(
        e, q=with_value(e.q, np.s_[99:, 2], np.pi)
    ),
    "copy the measured velocities": lambda e: replace(e, action=e.qd),
    "copy the joint positions": lambda e: replace(e, action=e.q),
    "lags the commands by 0.3": lambda e: replace(e, action=delayed(e.action, -30)),
    "come after the motion": lambda e: replace(e, action=delayed(e.action, 30)),
    "outside the URDF's": lambda e: replace(e, q=np.degrees(e.q)),
    "velocities are 5": lambda e: replace(e, qd=np.degrees(e.qd)),
    "actions are 5": lambda e: replace(e, action=np.degrees(e.action)),
    "must be metres": lambda e: replace(e, goal=1000 * e.goal),
    "near a singular pose": stretched_out,
    "0.34 m from its goal": lambda e: replace(e, goal=e.goal + 0.2),
    "shoulder_lift_joint jumps by": lambda e: replace(e, q=with_value(e.q, (120, 1), 0.0)),
    "is 30 at 1.20 s": lambda e: replace(e, action=with_value(e.action, (120, 1), 30.0)),
    "and the usual episode": lambda e: replace(e, time=8 * e.time),
    "from where the other episodes": lambda e: replace(e, q=e.q + 4.5 * np.eye(6)[0]),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_planted_fault_is_found_in_its_episode_alone(demos, words):
    found = planted(demos, FAULTS[words])
    assert any(words in finding for finding in found), found
    assert all(finding.startswith("Episode 000003: ") and ". " in finding for finding in found)


@pytest.mark.parametrize("space", SPACES)
def test_lag_is_found_in_every_action_space(task, space):
    def early(episode):
        wanted = delayed(episode.qd, -30)
        if space == "joint_position":
            return replace(episode, action=delayed(episode.q, -40))
        action = SPACES[space].of_velocities(task.robot, episode.q, episode.qd, wanted)
        return replace(episode, action=action)

    (finding,) = planted(as_dataset(task, demonstrate(task, "human", 3, 0, space), space), early)
    assert f"lags the commands by {0.4 if space == 'joint_position' else 0.3:.2f} s" in finding


def in_all(dataset, change, **changes):
    return findings(replace(dataset, episodes=list(map(change, dataset.episodes)), **changes))


def test_targets_that_are_the_next_state_are_told_once_for_all_episodes(demos):
    (finding,) = in_all(
        demos, lambda e: replace(e, action=delayed(e.q, -1)), action_space="joint_position"
    )
    assert finding.startswith("Episodes 000001, 000002, 000003, 000004, 000005, 000006: ")
    assert "only copy the positions that come next" in finding


@pytest.mark.parametrize(("scale", "words"), [(57.3, "degrees"), (652.0, "ticks")])
def test_units_are_guessed_without_a_urdf(demos, scale, words):
    (finding,) = in_all(
        demos,
        lambda e: replace(e, q=scale * e.q, qd=scale * e.qd, action=scale * e.action),
        urdf="",
    )
    assert words in finding


def test_columns_that_never_change(demos):
    def frozen(e):
        q, action = with_value(e.q, np.s_[:, 5], 0.1), with_value(e.action, np.s_[:, 3], 0.0)
        return replace(e, q=q, action=action, gripper=np.zeros((len(q), 2)))

    position, action, gripper = in_all(demos, frozen, gripper=Gripper("finger", 0.04, 0.0))
    assert "Every episode: the position of wrist_3_joint never changes" in position
    assert "wrist_1_joint never changes, though" in action and "gripper never changes" in gripper


def through(name, *corners, rows=300):
    """Smoothly through some corners, with commands that lead the motion a little."""
    time = 0.01 * np.arange(rows)
    place = (len(corners) - 1) * (1 - np.cos(np.pi * time / time[-1])) / 2
    q = np.column_stack([np.interp(place, range(len(corners)), c) for c in np.transpose(corners)])
    qd = np.gradient(q, time, axis=0)
    return Episode.of_motion(name, time, q, qd, delayed(qd, -2))


@pytest.mark.parametrize(
    ("usual", "odd", "words"),
    [
        ([(0, 0), (1, 1)], [(1, 1), (0, 0)], "doing the opposite"),
        ([(0, 0), (0.5, 0.4), (1, 0)], [(0, 0), (0.5, -0.4), (1, 0)], "taking another way"),
    ],
)
def test_the_episode_that_contradicts_the_others_is_named(usual, odd, words):
    episodes = [through("a", *usual), through("b", *usual), through("odd", *odd)]
    (finding,) = findings(Dataset(["x", "y"], episodes))
    assert finding.startswith("Episode odd: it contradicts episode") and words in finding


def test_going_out_and_back_or_to_other_goals_is_no_contradiction():
    laps = [through(name, (0, 0), (1, 1), (0, 0)) for name in "abc"]
    assert findings(Dataset(["x", "y"], laps)) == []
    out, back = through("out", (0, 0), (1, 1)), through("back", (1, 1), (0, 0))
    out.goal[:, :3], back.goal[:, :3] = 0.5, 0.0
    assert findings(Dataset(["x", "y"], [out, back])) == []


def test_positions_that_come_in_stairs_are_not_in_wrong_units():
    episode = through("1", (0, 0), (1, 1), rows=1500)
    stairs = replace(episode, q=episode.q[np.arange(1500) // 80 * 80])
    assert findings(Dataset(["x", "y"], [stairs])) == []


@given(st.floats(-np.pi, np.pi), st.integers(100, 900))
def test_readings_that_wrap_raise_nothing(start, rows):
    episode = through("1", (start, 0), (start + 3, 1), rows=rows)
    wrapped = replace(episode, q=(episode.q + np.pi) % (2 * np.pi) - np.pi)
    assert findings(Dataset(["x", "y"], [wrapped])) == []


@given(st.integers(1, 40), st.integers(0, 99), st.floats(0, 1), st.sampled_from(list(SPACES)))
def test_any_short_or_patchy_episode_can_be_checked(demos, rows, seed, lost, space):
    rng = np.random.default_rng(seed)
    tables = np.where(rng.random((3, rows, 1)) < lost, np.nan, rng.normal(size=(3, rows, 6)))
    time = np.cumsum(rng.choice([0, 0.01, 0.5], rows)) * (seed > 9)
    episodes = [Episode.of_motion(name, time, *tables) for name in "abcd"]
    found = findings(replace(demos, episodes=episodes, action_space=space))
    assert all(finding.startswith(("Episode", "Every episode")) for finding in found)


def test_a_long_recording_is_never_copied_and_one_bad_frame_is_found():
    time = 0.001 * np.arange(1_000_000)
    phase = time[:, None] * np.linspace(0.5, 1.5, 7)
    q, qd = np.sin(phase), np.cos(phase) * np.linspace(0.5, 1.5, 7)
    q[750_001, 4] += 1.0
    dataset = Dataset(list("abcdefg"), [Episode.of_motion("1", time, q, qd, 1.01 * qd)])
    tracemalloc.start()
    found, peak = findings(dataset), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 1 and "e jumps by" in found[0] and "750.00 s" in found[0]
    assert peak < q.nbytes


def test_faults_in_plain_matrices():
    states = np.random.default_rng(0).normal(size=(400, 4))
    actions, ends = states[:, :2] + states[:, 2:], np.array([100, 200, 300, 400])
    assert findings(Matrices(states, actions, ends)) == []
    seldom_on = with_value(states, np.s_[:, 3], np.arange(400) == 7)
    assert findings(Matrices(seldom_on, actions, ends)) == []
    faults = {
        "state[3] never changes": (with_value(states, np.s_[:, 3], 2.0), actions),
        "action[1] is state[2]": (states, with_value(actions, np.s_[:, 1], states[:, 2])),
        "action[0] is the next state[0]": (states, delayed(states[:, :2], -1)),
        "saturates at 0.5": (states, actions.clip(-0.5, 0.5)),
        "Episode 2: an outlier: state[1] is 900": (with_value(states, (150, 1), 900), actions),
        "Episode 4: it contradicts": (
            np.tile(states[:100], (4, 1)),
            np.kron([[1], [1], [1], [-1]], actions[:100]),
        ),
    }
    for words, tables in faults.items():
        (finding,) = findings(Matrices(*tables, ends))
        assert words in finding


@pytest.mark.parametrize(
    ("bag", "expected"),
    [
        ("controller_manager_mock_arm.mcap", []),
        (
            "ur3e_toolpath",
            ["idle from 3.5 s", "copy the measured velocities", "wrist_2_joint never"],
        ),
    ],
)
def test_real_bags_raise_only_what_is_so(samples, bag, expected):
    found = findings(bc_policy.load_dataset(samples / "bags" / bag))
    assert len(found) == len(expected) and all(map(str.__contains__, found, expected)), found


def test_timed_matrices_are_checked_by_their_own_names():
    lap = through("", (0, 0), (40, 90), (80, 10), rows=600)
    names, ends = ["pan.pos", "lift.pos"], np.array([600])
    targets = [f"action.{name}" for name in names]
    data = Matrices(lap.q, delayed(lap.q, -10), ends, names, targets, lap.time, ["first"])
    assert findings(data) == []
    faults = {
        "gaps in": replace(data, time=lap.time + (lap.time > 2)),
        "lags the commands by 0.40 s": replace(data, actions=delayed(lap.q, -40)),
        "idle from 0.0 s": replace(data, states=delayed(lap.q, 350), actions=delayed(lap.q, 340)),
    }
    for words, faulty in faults.items():
        assert any(f.startswith("Episode first: ") and words in f for f in findings(faulty))
